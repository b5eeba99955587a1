import asyncio
import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from frontierbolt.parse.body import decode_body, encode_body
from frontierbolt.parse.hooks import PageHooks
from frontierbolt.parse.mime import mime_type
from frontierbolt.parse.reader import MAX_METADATA_BYTES, PageReader
from frontierbolt.updater.wire import make_item
from support.parsing import SITE, anchors, read

TIMEOUT = {"fetch.statusCode": None, "fetch.exception": ["Timeout"], "error.message": ["no reply"]}


def test_a_record():
    metadata = {"url.path": [f"{SITE}/", f"{SITE}/from"], "fetch.time": ["86400.25"]}
    result = read("<title>T</title>" + anchors("a"), metadata=metadata, kind="Text/HTML; x=y")
    assert result.page.record == {
        "url": f"{SITE}/page",
        "status": "FETCHED",
        "http_status": 200,
        "content_type": "text/html",
        "title": "T",
        "text": "link",
        "outlinks": [f"{SITE}/a"],
        "depth": 1,
        "referrer": f"{SITE}/from",
        "fetched_at": "1970-01-02T00:00:00.250Z",
        "canonical": None,
        "language": None,
        "content_hash": hashlib.sha256(b"T\nlink").hexdigest()[:32],
        "frontierbolt.origin": {"scope": ["site.test"]},
    }


@pytest.mark.parametrize(
    ("headers", "essence", "charset"),
    [
        (["text/html, text/html"], "text/html", None),
        (["text/html", "TEXT/HTML; Charset=gbk"], "text/html", "gbk"),
        (["text/plain;charset=gbk, text/html"], "text/html", None),
        (["text/html;charset=gbk;a=b", "text/html;x=y"], "text/html", "gbk"),
        (["text/html;charset=gbk", "x/x", "text/html;x=y"], "text/html", None),
        (["text/html;charset=gbk", "text/html;charset=big5", "text/html"], "text/html", "gbk"),
        (["text/html", "cannot-parse", "*/*", ""], "text/html", None),
        (['text/html;x="a, text/plain;charset=big5";charset="g\\bk"'], "text/html", "gbk"),
        (['text/html;x="', "text/plain"], "text/html", None),
        (["text/html ;charset=;charset=gbk;charset=big5"], "text/html", "gbk"),
        (["html", "text /html", "*/*"], None, None),
    ],
)
def test_the_content_type_follows_the_fetch_standard(headers, essence, charset):
    metadata = {"protocol.content-type": headers}
    assert mime_type(metadata) == (essence, charset)
    record = read("<p>words", metadata=metadata).page.record
    assert (record["content_type"], record["text"]) == (essence, "words")


def test_only_the_last_failed_attempt_is_recorded():
    def attempt(earlier, **more):
        metadata = TIMEOUT | {"fetch.error.count": [str(earlier)]} | more
        return read(status="FETCH_ERROR", metadata=metadata)

    assert [attempt(earlier).final for earlier in range(3)] == [False, False, True]
    last = attempt(2)
    assert last.status == "FETCH_ERROR"  # the updater does the counting
    assert (last.page.record["status"], last.page.record["error"]) == ("ERROR", "Timeout: no reply")
    assert not attempt(2, **{"status.store.as.is.with.nextfetchdate": ["2030-01-01"]}).final


def test_an_error_page_is_not_parsed():
    metadata = {"fetch.statusCode": ["404"], "error.cause": ["HTTP 404"]}
    result = read(anchors("a"), status="ERROR", metadata=metadata)
    assert (result.page.record["error"], result.followed) == ("HTTP 404", {})


def test_signatures_show_a_change():
    before = read("one").page.metadata
    same, changed = (read(text, metadata=before).page.metadata for text in ("one", "two"))
    assert "signatureOld" not in before
    assert same["signature"] == same["signatureOld"] == changed["signatureOld"]
    assert changed["signature"] != changed["signatureOld"]


def test_a_304_loses_no_metadata():
    kept = {"fetch.statusCode": ["304"], "signature": ["s"], "isFeed": ["true"], "mine": ["x"]}
    result = read(metadata=kept)
    assert result.status == "FETCHED" and result.page.record["text"] is None
    assert kept.items() <= result.page.metadata.items()


@pytest.mark.parametrize(
    ("status", "content"),
    [
        ("ERROR", ""),
        ("FETCH_ERROR", ""),
        ("REDIRECTION", ""),
        ("FETCHED", "<meta name=robots content=nofollow>" + anchors("/map")),
        ("FETCHED", "<div>" * 3000),
    ],
    ids=["error", "retry", "redirect", "nofollow", "unparsable"],
)
def test_the_sitemaps_of_robots_txt_are_followed_whatever_becomes_of_the_page(status, content):
    metadata = {"fetch.sitemaps": [f"{SITE}/map", "http://b.test/map"]}
    result = read(content, status=status, metadata=metadata)
    assert list(result.followed) == [f"{SITE}/map", "http://b.test/map"]
    assert result.followed[f"{SITE}/map"]["isSitemap"] == ["true"]


def test_extract_sees_the_untouched_tree_and_may_replace_the_text():
    def extract(page):
        return {"data": page.html.css_first("script").text(), "text": page.record["text"].upper()}

    record = read("<script>{}</script>words", extract=extract).page.record
    assert (record["data"], record["text"]) == ("{}", "WORDS")


def test_extract_sees_other_files_but_nothing_marked_noindex():
    def extract(page):
        return {"size": len(page.content), "headings": len(page.html.css("h1"))}

    record = read("<h1>", kind="text/plain", extract=extract).page.record
    assert (record["size"], record["headings"]) == (4, 0)
    assert "size" not in read("<meta name=robots content=noindex>", extract=extract).page.record


def spoil_metadata(page):
    page.metadata["mine"] = {"not": "text"}
    return {}


@pytest.mark.parametrize(
    ("hooks", "error"),
    [
        ({"extract": lambda page: 1 / 0}, "ZeroDivisionError: division by zero"),
        ({"follow": lambda url, page: {}[url]}, "KeyError"),
        ({"extract": lambda page: {"status": "fine"}}, "extract returned 'status'"),
        ({"extract": lambda page: None}, "TypeError"),
        ({"extract": lambda page: page.metadata.update({1: ["a"]}) or {}}, "TypeError"),
        ({"extract": spoil_metadata}, "metadata 'mine'"),
    ],
)
def test_a_hooks_fault_is_the_pages_error(hooks, error):
    result = read(anchors("a"), metadata={"protocol.etag": ["v1"]}, **hooks)
    record, metadata = result.page.record, result.page.metadata
    assert result.status == record["status"] == "ERROR"
    assert error in record["error"] and metadata["error.cause"] == [record["error"]]
    assert not result.followed
    assert not metadata.keys() & {"protocol.etag", "mine"}


def test_metadata_too_large_to_store_is_the_pages_error():
    def with_note(size, conf):
        return read(metadata={"note": ["é" * (size // 2)]}, conf=conf)

    stored = {"metadata.persist": ["note"]}
    result = with_note(MAX_METADATA_BYTES, stored)
    assert result.status == result.page.record["status"] == "ERROR"
    assert "'note' is too large" in result.page.record["error"]
    assert "note" not in result.page.metadata and "frontierbolt.scope" in result.page.metadata
    assert with_note(MAX_METADATA_BYTES, {}).status == "FETCHED"

    largest = with_note(MAX_METADATA_BYTES - 1000, stored)
    assert largest.status == "FETCHED"
    assert make_item(largest.page.url, "site.test", "DEFAULT", largest.page.metadata, 0)


@pytest.mark.parametrize(
    "fields",
    [
        (f"{SITE}/", "<html>not base64</html>", {}, "FETCHED"),
        (f"{SITE}/", "", "not metadata", "FETCHED"),
        (f"{SITE}/", "", {}, "UNHEARD_OF"),
        ("not a URL", "", {}, "FETCHED"),
    ],
)
def test_a_malformed_tuple_is_its_urls_error(fields):
    result = PageReader({}, PageHooks()).read(*fields)
    assert result.status == result.page.record["status"] == "ERROR"


@pytest.mark.parametrize("words", [1, 1000])
def test_a_packed_body_reads_the_same(words):
    body = b"<p>" + b"word " * words
    content = encode_body(body, pack=True)
    assert content.startswith("br:") == (words == 1000)
    assert decode_body(content) == decode_body(encode_body(body)) == body


@pytest.mark.parametrize(
    ("body", "kind", "text"),
    [
        (b"<meta", "text/html", ""),
        (b"<p>Un caf\xc3\xa9</p><META", "text/html", "Un café"),
        (b"It starts with <meta", "text/plain", "It starts with <meta"),
    ],
)
def test_a_page_that_ends_in_the_name_of_a_meta_tag_has_its_text(body, kind, text):
    record = read(body, kind=kind).page.record
    assert (record["status"], record["text"]) == ("FETCHED", text)


class Panic(BaseException):
    """Like pyo3's PanicException, it is not an Exception."""


@pytest.mark.parametrize("hook", ["follow", "extract"])
@pytest.mark.parametrize(
    "kind",
    [Panic, SystemExit, KeyboardInterrupt, asyncio.CancelledError, RecursionError, MemoryError],
)
def test_whatever_a_hook_raises_on_the_worker_thread_is_the_error_of_its_page(hook, kind):
    def fail(*_):
        raise kind("no")

    with ThreadPoolExecutor(1) as worker:
        reading = worker.submit(read, anchors("/next"), **{hook: fail})
    assert reading.exception() is None
    record = reading.result().page.record
    assert (record["status"], record["error"]) == ("ERROR", f"{kind.__name__}: no")


def test_ctrl_c_is_not_the_error_of_a_page():
    def interrupt(page):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        read("text", extract=interrupt)
