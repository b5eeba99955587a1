"""Compacting changes no export, whenever it is killed and whatever runs beside it."""

import gzip
import json
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frontierbolt.records.ancestry import Origins
from frontierbolt.records.compaction import compact
from frontierbolt.records.disk import DiskStore
from frontierbolt.records.following import RecordFollower
from frontierbolt.records.index import RecordIndex
from frontierbolt.records.reading import latest_records
from frontierbolt.records.selection import Selection
from support.commands import make_folder, record, run
from support.crawls import until
from support.stored import all_records

SITE = "http://a.test/"
RESULTS = [
    {"text": "one", "content_hash": "1", "outlinks": [f"{SITE}a", f"{SITE}b"]},
    {"text": "two", "content_hash": "2", "price": 2},
    {"http_status": 304},
    {"status": "ERROR", "http_status": 404, "error": "HTTP 404"},
    {"status": "ERROR", "http_status": 500, "error": "HTTP 500"},
    {"status": "REDIRECTION", "http_status": 301, "redirect_to": f"{SITE}a"},
]


def time_of(number):
    return f"2030-01-01T00:00:00.{number:03}Z"


def line(name, number, **fields):
    return (json.dumps(record(SITE + name, fetched_at=time_of(number), **fields)) + "\n").encode()


def exports(pages, since):
    options = [{}, {"last_good": True}, {"changed": True, "since": since}, {"unique": True}]
    with RecordIndex.open(pages) as index:
        selections = [Selection(index, **each) for each in [*options, {"broken": True}]]
        return [(each.columns(), list(each)) for each in selections]


def times(pages):
    return [int(each["fetched_at"][-4:-1]) for each in all_records(pages)]


class KilledError(Exception):
    pass


visits = st.tuples(st.sampled_from("ab"), st.sampled_from(RESULTS), st.integers(0, 2))


@settings(max_examples=150, deadline=None)
@given(st.lists(st.lists(visits, max_size=8), min_size=1, max_size=3), st.booleans(), st.data())
@pytest.mark.slow
def test_exports_stay_as_in_a_folder_that_was_never_compacted(runs, has_run_file, data):
    clock = count()
    with tempfile.TemporaryDirectory() as root, pytest.MonkeyPatch.context() as patch:
        whole, compacted = Path(root, "whole"), Path(root, "compacted")
        for number, run_visits in enumerate(runs):
            since = time_of(next(clock)) if has_run_file else None
            for name, result, task in run_visits:
                text = line(name, next(clock), **result)
                for folder in whole, compacted:
                    folder.mkdir(exist_ok=True)
                    with (folder / f"{number}-{task}.jsonl").open("ab") as file:
                        file.write(text)
            if not whole.exists():
                continue
            deletions = iter(range(data.draw(st.integers(0, 5), label="deletions before a kill")))

            def delete(store, names, deletions=deletions):
                for name in names:
                    if next(deletions, None) is None:
                        raise KilledError
                    Path(store.place, name).unlink()

            patch.setattr(DiskStore, "delete", delete)
            with suppress(KilledError):
                compact(compacted, 1, since=lambda since=since: since)
            assert exports(compacted, since) == exports(whole, since)


@pytest.fixture
def pages(tmp_path):
    """Ten visits to one URL, each in its own file."""
    pages = make_folder(tmp_path / "crawl") / "pages"
    for number in range(10):
        (pages / f"{number}.jsonl").write_bytes(line("a", number, text=str(number)))
    return pages


def test_the_command_keeps_the_last_visits_in_one_file(pages):
    (pages / ".1.jsonl.1.frontierbolt-draft").write_text("left by a kill")
    shown = run("compact", "--dir", pages.parent, "--keep", 3).stdout
    assert "Dropped 7 old visits" in shown and "in 10 files" in shown
    [merged] = (path for path in pages.iterdir() if path.is_file())
    assert times(pages) == [7, 8, 9]
    assert compact(pages, 3).dropped == 0 and merged.exists()
    assert "--keep" in run("compact", "--dir", pages.parent, "--keep", 0, code=2).stderr


def test_a_file_that_is_being_written_is_left_alone(pages):
    files = DiskStore(pages).appender("1", 10**6, 3600)
    for number in range(10, 16):
        files.add(line("a", number))
        files.sync()
        assert compact(pages, 1).in_use == 1
    assert times(pages) == list(range(10, 16))
    files.close()
    compact(pages, 1)
    assert times(pages) == [14, 15]  # `--changed` compares these two


def test_a_file_closes_when_it_is_old_with_no_further_write(tmp_path):
    store = DiskStore(tmp_path)
    files = store.appender("1", 10**6, 0.05)
    files.add(line("a", 1))
    files.sync()
    until(lambda: not list(tmp_path.glob("*.open")), "the file to close", seconds=30)
    files.add(line("a", 2))
    files.sync()
    first, _ = store.files()
    assert store.is_closed(first.name) and times(tmp_path) == [1, 2]


def test_a_follower_gets_each_record_once(pages):
    position = pages.parent / "reader.json"
    follower, seen = RecordFollower(pages, position), []
    follower.save()
    for number in range(10, 30):
        (pages / f"x{number}.jsonl").write_bytes(line("a", number))
        counts = compact(pages, 1, reader_position=position)
        assert counts.unread == number % 5 + 1
        if number % 5 == 4:
            seen += [each["fetched_at"] for each in follower.read()]
            follower.save()
    assert seen == [time_of(number) for number in range(10, 30)]
    assert times(pages) == list(range(25, 30))


def test_an_export_that_has_begun_is_completed(pages):
    for name in "bcd":
        (pages / f"{name}.jsonl").write_bytes(line(name, 1))
    expected, records = list(latest_records(pages)), latest_records(pages)
    first = next(records)
    compact(pages, 1)
    assert [first, *records] == expected


def test_damaged_lines_checks_and_gzip_stay_what_they_were(pages):
    (pages / "3.jsonl").write_bytes(b"{oops\n")
    (pages / "checks").mkdir()
    (pages / "checks/1.jsonl").write_bytes(b"".join(line("image", n) for n in range(4)))
    (pages / "z.jsonl.gz").write_bytes(gzip.compress(b"".join(line("z", n) for n in range(4))))
    (pages / "zz.jsonl.gz").write_bytes(gzip.compress(line("cut", 1))[:-9])
    compact(pages, 2)
    [merged], [checks] = pages.glob("*.jsonl"), pages.glob("checks/*")
    assert merged.read_bytes().startswith(b"{oops\n")
    assert checks.read_bytes() == line("image", 2) + line("image", 3)
    [zipped] = pages.glob("z.*.gz")
    assert gzip.decompress(zipped.read_bytes()) == line("z", 2) + line("z", 3)
    assert (pages / "zz.jsonl.gz").exists()


def test_an_older_record_keeps_the_first_visit_if_its_origin_is_traced_from_it(tmp_path):
    refused = {"status": "ERROR", "http_status": None, "error": "private address: not seeded"}
    later = [line("", number) for number in range(1, 5)]
    (tmp_path / "1.jsonl").write_bytes(b"".join([line("", 0, **refused), *later]))
    compact(tmp_path, 1)
    with RecordIndex.open(tmp_path) as index:
        assert "frontierbolt.private" not in Origins(index).metadata_of(index.row(SITE))
    assert times(tmp_path) == [0, 3, 4]
