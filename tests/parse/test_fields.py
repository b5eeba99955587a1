"""What a record says about its content: fields, Markdown, text files and the content's hash."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from frontierbolt.errors import SettingsError
from frontierbolt.parse import pdf
from frontierbolt.records.explain import explain_record
from frontierbolt.settings.content import ContentSettings
from support.parsing import SITE, anchors, read

MARKDOWN = {"frontierbolt.markdown": True}
PRODUCT = """<title>Shop</title><h1> Blue\n<i>tea</i>pot </h1><a>none</a><a HREF="/x?a=1">x</a>
<ul><li>one<li>two<script>hidden()</script></ul><input disabled><svg viewBox="0 1"></svg>
<script type="application/ld+json">{"a":  1}</script>
<div><template shadowrootmode=open><em>shadow</em></template></div>"""


def record(*args, **kwargs):
    return read(*args, **kwargs).page.record


def fields(*definitions):
    return {"frontierbolt.fields": list(definitions)}


@pytest.mark.parametrize(
    ("definition", "value"),
    [
        ("x=h1", "Blue teapot"),
        (" x = h1::text ", "Blue"),
        ("x=ul", "one two"),
        ("x=title", "Shop"),
        ("x=a::attr(href)", "/x?a=1"),
        ("x=a[href='/x?a=1']::attr('HREF')", "/x?a=1"),
        ("x=body ::attr(href)", "/x?a=1"),
        ("x=svg::attr(viewBox)", "0 1"),
        ("x=input::attr(disabled)", ""),
        ("x=script[type*=json]::text", '{"a":  1}'),
        ("x=em", "shadow"),
        ("x=.missing", None),
        ("x=h1::attr(missing)", None),
        ("x[]=.missing", []),
        ("x[]=li, ul > li", ["one", "two"]),
        ("x[]=li::text, i::text", ["tea", "one", "two"]),
    ],
)
def test_a_field(definition, value):
    assert record(PRODUCT, conf=fields(definition))["x"] == value


def test_the_table_of_selectors_in_the_docs():
    doc = (Path(__file__).parents[2] / "docs" / "scraping.md").read_text(encoding="utf-8")
    markup = re.search(r"Matches in `(.*?)`", doc)[1]
    rows = re.findall(r"(?m)^\| `(p.*?)` \| `(\[.*?)` \|", doc)
    assert len(rows) == 10
    for selector, matches in rows:
        found = record(markup, url="https://example.org/", conf=fields(f"x[]={selector}"))
        assert found["x"] == json.loads(matches)
    rows = re.findall(r"(?m)^\| (`.*`) \| `([-\d.]+|null)` \|$", doc)
    assert len(rows) == 6
    for texts, number in rows:
        for text in re.findall("`(.*?)`", texts):
            assert record(text, conf=fields("x=body::number"))["x"] == json.loads(number)


@pytest.mark.parametrize(
    ("definitions", "phrase"),
    [
        (["h1"], "NAME=SELECTOR"),
        (["x="], "NAME=SELECTOR"),
        (["a[href=x]"], "NAME=SELECTOR"),
        (["x=p >"], "'p >' is not one"),
        (["x=//div"], "CSS selector"),
        (["x=a::attr()"], "CSS selector"),
        (["x=a::text b"], "CSS selector"),
        (["title=h1"], "already have"),
        (["content_hash[]=h1"], "already have"),
        (["x=h1", "x[]=h2"], "'x' is given twice"),
    ],
)
def test_a_bad_field_is_refused(definitions, phrase):
    with pytest.raises(SettingsError, match=re.escape(phrase)):
        ContentSettings.read(fields(*definitions))


@pytest.mark.parametrize("kind", ["text/html", "text/plain", "image/png"])
def test_a_noindex_page_keeps_no_content(kind):
    noindex = {"protocol.x-robots-tag": ["noindex"]}
    found = record(PRODUCT, kind=kind, metadata=noindex, conf=fields("x=h1") | MARKDOWN)
    assert (found["text"], found["markdown"], found["x"]) == (None, None, None)


def test_canonical_language_and_markdown_use_what_the_page_declares():
    head = '<html lang=" de-CH"><base href="/shop/"><link rel=Canonical href=a#b>'
    found = record(f"{head}<nav>Menu</nav><main><h1>Tee</h1>{anchors('b')}</main>", conf=MARKDOWN)
    assert (found["canonical"], found["language"]) == (f"{SITE}/shop/a", "de-CH")
    assert found["markdown"] == f"# Tee\n\n[link]({SITE}/shop/b)"
    found = record(
        "<meta http-equiv=Content-Language content=fr><link rel=canonical href=mailto:a>"
    )
    assert (found["canonical"], found["language"]) == (None, "fr")


def test_the_hash_ignores_tokens_but_not_content():
    def page(token, body, title="T"):
        markup = f"""<title>{title}</title><meta name=csrf content={token}><form>
            <script nonce={token}>t = {token}</script><input type=hidden value={token}></form>"""
        return record(markup + body, url=f"{SITE}/{token}")["content_hash"]

    bodies = ["one", "two", "<img src=1.png>", "<img src=2.png>", "<a href=/x></a>", ""]
    assert [page(1, body) for body in bodies] == [page(2, body) for body in bodies]
    assert len({page(1, "one", "Other"), *(page(1, body) for body in bodies)}) == 7
    assert len({record(body, kind="image/png")["content_hash"] for body in "aab"}) == 2


@pytest.mark.parametrize(
    "name", ["language", "canonical", "markdown", "incomplete", "content_hash"]
)
def test_extract_may_use_the_name_of_a_newer_field(name):
    found = record("<html lang=en>text", extract=lambda page: {name: True})
    assert (found[name], explain_record(found)) == (True, "Fetched.")


@pytest.mark.parametrize(
    ("kind", "name", "encoding"),
    [
        ("text/plain", "a", "utf-8-sig"),
        ("text/plain", "a", "utf-16"),
        ("text/markdown; charset=latin1", "a", "latin1"),
        ("application/octet-stream", "README.MD?raw", "utf-8"),
    ],
)
def test_a_text_file(kind, name, encoding):
    text = "# Café\n\n    <b>code</b>\n"
    found = record(text.encode(encoding), url=f"{SITE}/{name}", kind=kind, conf=MARKDOWN)
    assert (found["text"], found["markdown"]) == ("# Café <b>code</b>", text)


def test_a_binary_file_has_no_text():
    assert record(b"\x7fELF\0\0", kind="text/plain")["text"] is None


PDF = b"""%PDF-1.4
1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 200 200] /Contents 4 0 R>> endobj
4 0 obj <</Length 33>> stream
BT /F 9 Tf 9 9 Td (Tide) Tj ET
endstream endobj
trailer <</Root 1 0 R>>"""


def test_a_pdf_has_text_or_says_why_not(monkeypatch):
    assert record(PDF, kind="application/octet-stream")["text"] == "Tide"
    damaged = read(PDF[:20], kind="application/pdf")
    assert (damaged.status, damaged.counts()["incomplete"]) == ("FETCHED", 1)
    monkeypatch.setattr(pdf, "can_read_pdf", lambda: False)
    skipped = read(PDF, kind="application/pdf")
    assert skipped.counts()["pdfs_skipped"] == 1
    assert 'pip install ".[pdf]"' in explain_record(skipped.page.record)


def test_a_page_that_cannot_be_converted_keeps_its_links():
    result = read("<div>a" * 1500 + anchors("next"), conf=MARKDOWN)
    assert (result.page.record["markdown"], list(result.followed)) == (None, [f"{SITE}/next"])
    assert "Markdown" in result.page.record["incomplete"][0]


def test_a_plain_crawl_imports_none_of_the_converters():
    probe = "import sys, frontierbolt.runner.topology, frontierbolt.cli.export; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert not {"html_to_markdown", "trafilatura", "pypdfium2", "pyarrow"} & set(modules)


def test_a_list_of_nested_matches_ends_at_a_limit_and_says_so():
    markup = "<h1>Kept</h1>" + "<div>" * 1000 + "x" * 100_000
    record = read(markup, conf={"frontierbolt.fields": ["x[]=div", "name=h1"]}).page.record
    assert (len(record["x"]), record["name"]) == (10, "Kept")
    assert record["incomplete"] == [
        "the field x has only its first 10 values: all would be over 1,000,000 characters"
    ]
