"""The title and text of PDFs."""

import zlib

import pytest

from frontierbolt.parse.errors import PageError
from frontierbolt.parse.pdf import MAX_PDF_BYTES, PdfText, can_read_pdf, read_pdf
from support.parsing import read


def lines(*texts):
    return b"BT /F 12 Tf 14 TL 50 700 Td %s ET" % b" ".join(b"(%s) '" % text for text in texts)


def pdf(*pages, title=b"()", trailer=b""):
    """Return a PDF with the given content streams. A page that is None is missing from the file."""
    kids = b" ".join(b"%d 0 R" % (4 + 2 * index) for index in range(len(pages)))
    font = b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Count %d/Kids[%s]/Resources<</Font<</F%s>>>>>>" % (len(pages), kids, font),
        b"<</Title%s>>" % title,
    ]
    for content in pages:
        page = b"<</Type/Page/Parent 2 0 R/Contents %d 0 R>>" % (len(objects) + 2)
        data = zlib.compress(content or b"", 1)
        objects.append(page if content is not None else b"null")
        objects.append(
            b"<</Length %d/Filter/FlateDecode>>stream\n%s\nendstream" % (len(data), data)
        )
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % item for item in enumerate(objects, 1))
    return b"%%PDF-1.4\n%strailer<</Root 1 0 R/Info 3 0 R%s>>\n%%%%EOF" % (body, trailer)


def test_title_and_text():
    content = pdf(lines(b"Caf\xe9 by the", b"ca-", b"nal"), lines(b"Two"), title=b"( A  guide )")

    assert can_read_pdf()
    assert read_pdf(content) == PdfText("A guide", "Café by the canal Two", truncated=False)


def test_a_pdf_without_text_or_title():
    assert read_pdf(pdf(b"")) == PdfText(None, "", truncated=False)


def test_a_damaged_title_does_not_lose_the_text():
    assert read_pdf(pdf(lines(b"One"), title=b"<FEFFD800>")).text == "One"


@pytest.mark.parametrize(
    ("limit", "text", "truncated"),
    [
        ({"max_characters": 7}, "One Two", False),
        ({"max_characters": 6}, "One Tw", True),
        ({"max_characters": 2}, "On", True),
    ],
)
def test_text_past_the_limit_is_truncated(limit, text, truncated):
    assert read_pdf(pdf(lines(b"One"), lines(b"Two")), **limit) == PdfText(None, text, truncated)


def test_pages_past_the_time_limit_are_left_out():
    result = read_pdf(pdf(*[lines(b"One") + b" q Q" * 50_000] * 1000), seconds=0.2)

    assert result.truncated
    assert result.text.startswith("One")


def test_a_damaged_page_is_left_out():
    assert read_pdf(pdf(lines(b"One"), None, lines(b"Two"))) == PdfText(None, "One Two", True)


def test_a_page_that_takes_too_long_is_an_error_and_the_next_pdf_is_read():
    with pytest.raises(PageError, match=r"reading the PDF takes more than 0\.1 s"):
        read_pdf(pdf(b"q Q " * 20_000_000), seconds=0.05)
    assert read_pdf(pdf(lines(b"One"))).text == "One"


@pytest.mark.parametrize("content", [b"", b"<html>", pdf(lines(b"One"))[:60]], ids=range(3))
def test_a_file_that_is_not_a_whole_pdf_is_an_error(content):
    with pytest.raises(PageError, match="format error"):
        read_pdf(content)


def test_a_pdf_that_needs_a_password_is_an_error():
    key = b"(%s)" % (b"k" * 32)
    encrypt = b"/Encrypt<</Filter/Standard/V 1/R 2/P -1/O%s/U%s>>" % (key, key)

    with pytest.raises(PageError, match="password"):
        read_pdf(pdf(lines(b"One"), trailer=encrypt))


def test_a_pdf_past_the_size_limit_is_an_error():
    with pytest.raises(PageError, match="larger than 100 MiB"):
        read_pdf(bytes(MAX_PDF_BYTES + 1))


def test_a_pdf_that_was_cut_at_the_limit_names_the_setting():
    cut = {"protocol.http.trimmed": ["true"], "protocol.http.trimmed.reason": ["length"]}
    record = read(pdf(lines(b"One"))[:60], metadata=cut, kind="application/pdf").page.record
    assert "cut at 60 bytes: raise http.content.limit" in str(record["incomplete"])
    assert "format error" not in str(record)
