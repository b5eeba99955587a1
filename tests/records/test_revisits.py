"""What later runs read from the records: metadata, validators and changes."""

import json

import pytest

from frontierbolt.parse.page import Page
from frontierbolt.parse.revisits import Revisits
from frontierbolt.records.ancestry import Origins
from frontierbolt.records.changes import find_changes
from frontierbolt.records.index import RecordIndex

A, B, CDN = "http://a.test/", "http://b.test/", "http://cdn.test/"


def record(url, referrer=None, depth=0, **fields):
    usual = {"status": "FETCHED", "http_status": 200, "fetched_at": "1"}
    return {"url": url, "referrer": referrer, "depth": depth} | usual | fields


def write(folder, *records):
    (folder / "1.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))
    return folder


def test_scope_and_permission_are_those_that_the_seed_gave(tmp_path):
    write(
        tmp_path,
        record(A, status="REDIRECTION", redirect_to=B),
        record(B, A),
        record(CDN + "map", B),
        record(B + "page", CDN + "map", 1),
        record(CDN + "orphan", CDN + "missing", 3),
        record("http://10.0.0.1/", status="ERROR", http_status=None, error="private address: no"),
    )
    with RecordIndex.open(tmp_path) as index:
        metadata_of = {row.url: Origins(index).metadata_of(row) for row in index.rows()}.get
    given = {"frontierbolt.scope": ["a.test", "b.test"], "frontierbolt.private": ["a.test"]}
    assert metadata_of(B) == given | {"isSeed": ["true"], "depth": ["0"], "url.path": [A]}
    sitemap = {"isSitemap": ["true"], "depth": ["0"], "url.path": [B]}
    assert metadata_of(CDN + "map") == given | sitemap
    assert metadata_of(B + "page") == given | {"depth": ["1"], "url.path": [CDN + "map"]}
    assert "frontierbolt.private" not in metadata_of(CDN + "orphan")
    assert "frontierbolt.private" not in metadata_of("http://10.0.0.1/")


VISITS = {
    "one": {"content_hash": "1", "text": "one"},
    "two": {"content_hash": "2", "text": "two"},
    "released": {"text": "one"},
    "304": {"http_status": 304},
    "short": {"unchanged": True, "content_hash": None},
    "404": {"status": "ERROR", "http_status": 404},
    "500": {"status": "ERROR", "http_status": 500},
    "moved": {"status": "REDIRECTION", "http_status": 301, "redirect_to": B},
}


@pytest.mark.parametrize(
    ("earlier", "latest", "change"),
    [
        ("", "one", "new"),
        ("", "404", None),
        ("one", "", None),
        ("one 304", "two 304", "changed"),
        ("one", "short", None),
        ("one", "two one", None),
        ("one", "404", "gone"),
        ("one 404", "404", None),
        ("one 404", "one", "new"),
        ("one", "500", None),
        ("one 500", "one", None),
        ("one", "moved", "changed"),
        ("released", "one", None),
        ("released", "two", "changed"),
    ],
)
def test_a_change_is_measured_from_the_start_of_the_run(tmp_path, earlier, latest, change):
    names = earlier.split() + latest.split()
    write(tmp_path, *(record(A, fetched_at=str(n), **VISITS[v]) for n, v in enumerate(names)))
    with RecordIndex.open(tmp_path) as index:
        assert find_changes(index, since=str(len(earlier.split()))).get(A) == change


@pytest.mark.parametrize(
    ("conf", "is_conditional"),
    [
        ({"frontierbolt.markdown": False, "fetcher.server.delay": 3}, True),
        ({"frontierbolt.markdown": True}, False),
        ({"frontierbolt.warc": True}, False),
        ({"frontierbolt.fields": ["price=.price"]}, False),
        ({"frontierbolt.crawl.parser": "mine:Parser"}, False),
        ({"frontierbolt.max.depth": 4}, False),
    ],
)
def test_validators_are_used_only_under_the_settings_of_their_record(conf, is_conditional):
    page = Page(A, b"", {"protocol.etag": ['"1"']}, record(A))
    Revisits({}).finish_record(page)
    metadata = Revisits(conf).metadata_for(page.record, conditional=True)
    assert metadata == ({"protocol.etag": ['"1"']} if is_conditional else {})
