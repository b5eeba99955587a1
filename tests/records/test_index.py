"""The index stays true to the files, whatever happens to them or to it."""

import gzip
import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from frontierbolt.records.index import RecordIndex, update
from frontierbolt.records.reading import latest_records
from frontierbolt.status.outcome import Cause
from support.commands import json_lines, make_folder, record, run, running

SITE = "http://a.test/"
LATER = "2031-01-01T00:00:00.000Z"


def lines(*names, **fields):
    return "".join(json.dumps(record(f"{SITE}{name}", **fields)) + "\n" for name in names)


def titles(pages):
    return {each["url"].removeprefix(SITE): each["title"] for each in latest_records(pages)}


@pytest.fixture
def pages(tmp_path):
    """A folder that has been indexed."""
    pages = make_folder(tmp_path / "crawl") / "pages"
    (pages / "1.jsonl").write_text(lines("a", "b", title="1"))
    (pages / "2.jsonl").write_text(lines("b", title="2", fetched_at=LATER))
    assert titles(pages) == {"a": "1", "b": "2"}
    return pages


def test_rows_say_what_a_plan_needs_without_a_file(pages):
    validators = {"etag": "1"}
    (pages / "3.jsonl").write_text(
        lines("c", validators=validators)
        + lines("c", http_status=304, fetched_at=LATER)
        + lines("d", status="ERROR", http_status=None, cause="timeout")
        + lines("e", status="REDIRECTION", redirect_to=f"{SITE}f")
        + lines("f", status="REDIRECTION", redirect_to=f"{SITE}e")
        + json.dumps(record("http://B.test:81/"))
        + "\n"
    )
    (pages / "checks").mkdir()
    (pages / "checks/1.jsonl").write_text(lines("a", "image", status="ERROR"))
    with RecordIndex.open(pages) as index:
        shutil.rmtree(pages)
        row = index.row(f"{SITE}c")
        assert (row.summary["validators"], row.fetched_at) == (validators, LATER)
        causes = [row.cause for row in index.rows(errors_only=True)]
        assert causes == [Cause.TIMEOUT, Cause.REDIRECT_LOOP, Cause.REDIRECT_LOOP]
        assert index.host_counts() == {"a.test": 6, "b.test": 1}
        assert (index.count(checks=True), index.has(f"{SITE}image")) == (2, False)


def test_a_loop_ends_when_one_of_its_urls_is_fetched(pages):
    for name, target in "ef", "fe":
        (pages / f"{name}.jsonl").write_text(
            lines(name, status="REDIRECTION", redirect_to=SITE + target)
        )
    assert [each["status"] for each in latest_records(pages)][2:] == ["ERROR", "ERROR"]
    (pages / "g.jsonl").write_text(lines("f", fetched_at=LATER))
    assert [each["status"] for each in latest_records(pages)][2:] == ["REDIRECTION", "FETCHED"]


def test_only_new_lines_are_read(pages, monkeypatch):
    read, decode = [], update.decode_record
    monkeypatch.setattr(update, "decode_record", lambda line: read.append(line) or decode(line))
    with (pages / "1.jsonl").open("a") as file:
        file.write(lines("c"))
    assert (list(titles(pages)), read) == (["a", "c", "b"], [lines("c").encode()])


def test_files_may_be_removed_replaced_rewritten_or_copied_in(pages):
    (pages / "2.jsonl").unlink()
    assert titles(pages) == {"a": "1", "b": "1"}
    (pages / "new").write_text(lines("a", title="replaced"))
    (pages / "new").replace(pages / "1.jsonl")
    assert titles(pages) == {"a": "replaced"}
    (pages / "1.jsonl").write_text(lines("x", "y", title="longer, in the same inode"))
    assert list(titles(pages)) == ["x", "y"]
    before = (pages / "1.jsonl").stat()
    time.sleep(0.02)  # file times are coarse
    (pages / "1.jsonl").write_text(lines("v", "w", title="longer, in the same inode"))
    os.utime(pages / "1.jsonl", ns=(before.st_atime_ns, before.st_mtime_ns))  # as `cp -p` does
    (pages / "0.jsonl").write_text("\ufeff" + lines("z"), newline="\r\n")
    assert list(titles(pages)) == ["z", "v", "w"]


def test_gzipped_files_and_subfolders_are_read(pages, caplog):
    (pages / "old").mkdir()
    (pages / "old/loop").symlink_to(pages)
    (pages / "2.jsonl").rename(pages / "old/2.jsonl")
    (pages / "1.jsonl.gz").write_bytes(gzip.compress((pages / "1.jsonl").read_bytes()))
    (pages / "1.jsonl").unlink()
    (pages / "._1.jsonl").write_bytes(b"\0\5 left by macOS\n")
    assert (titles(pages), caplog.text) == ({"a": "1", "b": "2"}, "")


def test_a_file_that_cannot_be_decompressed_is_reported(pages, caplog):
    (pages / "3.jsonl.gz").write_bytes(gzip.compress(lines(*range(2000)).encode())[:-500])
    (pages / "4.jsonl.zst").write_bytes(b"\x28\xb5\x2f\xfd")
    count = len(titles(pages)) - 2
    assert 1000 < count < 2000
    assert f"3.jsonl.gz is damaged: skipped line {count + 1}, and all after it" in caplog.text
    assert "only gzip is supported" in caplog.text


@pytest.mark.parametrize("line", [b"{oops", b"[1]", b'{"url": 1}', b'{"url": "\xff"}', b"[" * 9999])
def test_a_damaged_line_is_skipped_and_reported_every_time(pages, line, caplog):
    (pages / "3.jsonl").write_bytes(lines("c").encode() + line + b"\n" + lines("d").encode())
    for _ in range(2):
        assert list(titles(pages)) == ["a", "b", "c", "d"]
    assert caplog.text.count("3.jsonl is damaged: skipped line 2,") == 2


@pytest.mark.parametrize("command", [["export"], ["status", f"{SITE}a"]])
def test_commands_go_on_after_a_damaged_line(pages, command):
    (pages / "0.jsonl").write_text("{oops\n")
    result = run(*command, "--dir", pages.parent)
    assert f"{SITE}a" in result.stdout
    assert result.stderr.count("0.jsonl is damaged: skipped line 1,") == 1


def test_damage_anywhere_in_the_index_is_mended(pages):
    [path] = pages.glob(".index/*.db")
    good = path.read_bytes()
    holes = [
        good[:start] + b"x" * 4096 + good[start + 4096 :] for start in range(0, len(good), 4096)
    ]
    for damaged in b"", good[: len(good) // 2], *holes:
        path.write_bytes(damaged)
        assert titles(pages) == {"a": "1", "b": "2"}


def test_a_reader_keeps_its_snapshot_and_delays_no_other(pages):
    with RecordIndex.open(pages) as index:
        (pages / "3.jsonl").write_text(lines("c"))
        assert list(titles(pages)) == ["a", "b", "c"]
        assert [each["title"] for each in index.records()] == ["1", "2"]


def test_a_reader_finds_records_that_move_under_it(pages):
    with RecordIndex.open(pages) as index:
        (pages / "1.jsonl").write_text(lines("b", "a", title="reparsed"))
        (pages / "2.jsonl").rename(pages / "merged.jsonl")
        assert [each["title"] for each in index.records()] == ["reparsed", "2"]


def test_a_kill_during_an_update_leaves_the_index_as_it_was(pages):
    (pages / "2.jsonl").unlink()
    (pages / "3.jsonl").write_text(lines("c"))
    script = (
        "import os, pathlib, sys; from frontierbolt.records.index import RecordIndex, update;"
        "update._mark_loops = lambda database: os._exit(9);"
        "RecordIndex.open(pathlib.Path(sys.argv[1])).__enter__()"
    )
    assert subprocess.run([sys.executable, "-c", script, pages]).returncode == 9
    assert titles(pages) == {"a": "1", "b": "1", "c": None}


def test_two_commands_may_build_the_index_at_once(tmp_path):
    records = [record(f"{SITE}{number}") for number in range(5000)]
    options = "export", "--dir", make_folder(tmp_path, records)
    with running(*options) as first, running(*options) as second:
        # The first stalls on its pipe meanwhile.
        assert [json_lines(each.communicate()[0]) for each in (second, first)] == [records] * 2
