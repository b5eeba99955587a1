"""Finding one URL in a folder that is too large to read whole."""

import json

import pytest

from frontierbolt.records import explain
from frontierbolt.records.index import RecordIndex, update
from frontierbolt.records.reading import latest_records
from support.commands import make_folder, record, run

SITE = "http://a.test/"
LATER = "2031-01-01T00:00:00.000Z"
ODD = f'{SITE}é"'
RECORDS = [
    record(SITE, title="full", outlinks=[f"{SITE}target"]),
    record(f"{SITE}stale", outlinks=[f"{SITE}target"]),
    *(record(f"{SITE}{n}", text="word " * 50) for n in range(20)),
    record(SITE, http_status=304, fetched_at=LATER),
    record(f"{SITE}stale", fetched_at=LATER),
    record(f"{SITE}a", "REDIRECTION", redirect_to=f"{SITE}b"),
    record(f"{SITE}b", "REDIRECTION", redirect_to=f"{SITE}a"),
    record(f"{SITE}referrer", outlinks=[f"{SITE}target", "http://away.test/"]),
    record(f"{SITE}target", referrer=f"{SITE}referrer"),
    record(ODD),
    {"title": "the URL is not first"} | record(f"{SITE}reordered"),
]


def look_up(pages, url):
    with RecordIndex.open(pages) as index:
        return index.record(url), explain.find_inlinks(index, url)


@pytest.fixture
def pages(tmp_path, monkeypatch):
    monkeypatch.setattr(explain, "_LARGE_BYTES", 1000)
    monkeypatch.setattr(explain, "_SEARCHED_PAGES", 5)
    return make_folder(tmp_path, RECORDS) / "pages"


@pytest.mark.parametrize("can_save", [True, False])
def test_each_url_gets_the_record_that_export_gives(pages, can_save):
    if not can_save:
        (pages / ".index").touch()  # permissions would not stop root
    exported = {each["url"]: each for each in latest_records(pages)}
    assert len(exported) == len(RECORDS) - 2
    for url in [*(each["url"] for each in RECORDS), f"{SITE}missing"]:
        assert look_up(pages, url)[0] == exported.get(url)


def test_an_indexed_file_is_not_read_again(pages, monkeypatch):
    look_up(pages, SITE)
    monkeypatch.delattr(update, "decode_record")
    assert look_up(pages, f"{SITE}19")[0] == RECORDS[21]


def test_the_index_follows_a_crawl_that_is_writing(pages):
    line = json.dumps(record(SITE, title="new", fetched_at="2032")) + "\n"
    with (pages / "1.jsonl").open("a") as file:
        for part, title in ("", "full"), (line[:40], "full"), (line[40:], "new"):
            print(part, end="", file=file, flush=True)
            assert look_up(pages, SITE)[0]["title"] == title
    (pages / "2.jsonl").write_text(line.replace("new", "newer"))
    assert look_up(pages, SITE)[0]["title"] == "newer"


def test_a_url_with_a_record_gets_its_referrer_and_some_other_links(pages):
    inlinks = look_up(pages, f"{SITE}target")[1]
    assert (sorted(inlinks.examples), inlinks.complete) == ([SITE, f"{SITE}referrer"], False)


def test_a_url_without_a_record_gets_every_link(pages):
    inlinks = look_up(pages, "http://away.test/")[1]
    assert (inlinks.examples, inlinks.complete) == ([f"{SITE}referrer"], True)


def test_status_says_that_it_shows_only_some_links(tmp_path):
    folder = make_folder(tmp_path, [*RECORDS, record(f"{SITE}long", text="x" * 17_000_000)])
    shown = " ".join(run("status", f"{SITE}target", "--dir", folder).stdout.split())
    assert f"linked from {SITE}referrer" in shown
    assert "other pages may link to it" in shown


def test_status_uses_the_records_of_a_folder_that_it_cannot_lock(tmp_path):
    folder = make_folder(tmp_path, RECORDS)
    (folder / "crawl.lock").unlink()
    (folder / "crawl.lock").mkdir()  # permissions would not stop root
    result = run("status", SITE, "--dir", folder)
    assert "Fetched." in result.stdout
    assert "using only the records" in result.stderr
