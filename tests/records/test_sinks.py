import gzip
import json
import os
import subprocess
import sys

import pytest
from warcio import ArchiveIterator

from frontierbolt.errors import SettingsError
from frontierbolt.records.files import DiskError
from frontierbolt.records.folder import open_folder, repair_folder
from frontierbolt.records.lines import LinesSink
from frontierbolt.records.reading import latest_records
from frontierbolt.records.warc import WarcSink
from frontierbolt.settings.parser import ParserSettings
from support.parsing import SITE, read
from support.stored import all_records, latest_record

HEADS = {
    "protocol._request.headers_": ["GET /page HTTP/1.1\r\nHost: site.test\r\n\r\n"],
    "protocol._response.headers_": [
        "HTTP/1.1 200 Très bien\r\nContent-Encoding: gzip\r\ntransfer-encoding: chunked\r\n"
        "Content-Length: 3\r\nX-Name: é\r\n\r\n"
    ],
}


def files_in(folder):
    return [path for path in folder.iterdir() if path.suffix != ".open"]


def store(sink, *pages):
    for page in pages:
        sink.write(page)
    sink.sync()


def page(name, content="text", **metadata):
    return read(content, url=f"{SITE}/{name}", metadata=HEADS | metadata).page


def names(folder):
    return [record["url"].removeprefix(f"{SITE}/") for record in all_records(folder)]


def test_files_rotate_at_their_size_even_within_one_group(tmp_path):
    store(LinesSink(tmp_path, "1", 1000), *(page(n) for n in range(20)))
    assert names(tmp_path) == [str(n) for n in range(20)]
    *full, _ = sorted(tmp_path.glob("*.jsonl"))
    assert len(full) >= 3
    for lines in (path.read_bytes().splitlines(keepends=True) for path in full):
        assert sum(map(len, lines[:-1])) < 1000 <= sum(map(len, lines))


def test_each_start_has_its_own_file_and_an_idle_one_has_none(tmp_path):
    for pages in [page("a")], [], [page("b")]:
        store(LinesSink(tmp_path, "1", 10**6), *pages)
    assert len(files_in(tmp_path)) == 2


def test_a_group_is_synced_once_after_all_of_it_is_written(tmp_path, monkeypatch):
    sink = LinesSink(tmp_path, "1", 10**6)
    store(sink, page("a"))
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(names(tmp_path)))
    store(sink, page("b"), page("c"))
    assert synced == [["a", "b", "c"]]


def test_a_failed_sync_leaves_nothing_of_its_group(tmp_path, monkeypatch):
    def refuse(descriptor):
        raise OSError(5, "Input/output error")

    sink = LinesSink(tmp_path, "1", 10**6)
    store(sink, page("a"))
    with monkeypatch.context() as patch, pytest.raises(DiskError, match="Input/output error"):
        patch.setattr(os, "fsync", refuse)
        store(sink, page("b"))
    store(sink, page("c"))
    assert names(tmp_path) == ["a", "c"]


def test_records_do_not_follow_a_deleted_file(tmp_path):
    sink = LinesSink(tmp_path, "1", 10**6)
    store(sink, page("a"))
    files_in(tmp_path)[0].unlink()
    store(sink, page("b"))
    assert names(tmp_path) == ["b"]


def test_a_partial_line_is_repaired_only_once_its_writer_is_gone(tmp_path):
    sink = LinesSink(tmp_path, "1", 10**6)
    store(sink, page("a"))
    (path,) = files_in(tmp_path)
    whole = path.read_bytes()
    with path.open("ab") as file:
        file.write(b'{"url":"http://si')
    repair_folder(tmp_path)
    assert path.read_bytes() != whole and names(tmp_path) == ["a"]
    sink.close()
    repair_folder(tmp_path)
    assert path.read_bytes() == whole


def test_files_that_somebody_else_put_there_are_not_repaired(tmp_path):
    (tmp_path / "notes.jsonl").write_text("{}")
    (tmp_path / "old.warc.gz").write_text("something else")
    repair_folder(tmp_path)
    assert all(path.stat().st_size for path in files_in(tmp_path))


def test_a_lone_surrogate_is_replaced(tmp_path):
    store(LinesSink(tmp_path, "1", 10**6), read(extract=lambda page: {"note": "a\ud800"}).page)
    assert next(all_records(tmp_path))["note"] == "a\ufffd"


def visit(name, time, content="", code=200):
    metadata = {"fetch.time": [str(time)], "fetch.statusCode": [str(code)]}
    status = "FETCHED" if code < 400 else "ERROR"
    return read(content, url=f"{SITE}/{name}", status=status, metadata=metadata).page


def test_the_latest_record_goes_by_time_and_a_304_is_replaced_by_the_last_content(tmp_path):
    store(LinesSink(tmp_path, "1", 10**6), visit("a", 2, "new"), visit("b", 3, code=304))
    store(
        LinesSink(tmp_path, "2", 10**6),
        *(visit("a", 1, "old"), visit("b", 1, "same"), visit("b", 2, code=500)),
        *(visit("c", 1, "gone"), visit("c", 2, code=404), visit("d", 1, code=304)),
    )
    found = {r["url"][-1]: (r["http_status"], r["text"]) for r in latest_records(tmp_path)}
    assert found == {"a": (200, "new"), "b": (200, "same"), "c": (404, None), "d": (304, None)}
    assert latest_record(tmp_path, f"{SITE}/b")["fetched_at"] == "1970-01-01T00:00:03.000Z"
    assert latest_record(tmp_path, f"{SITE}/e") is None


def test_a_damaged_line_is_skipped_and_named(tmp_path, caplog):
    (tmp_path / "a.jsonl").write_text(json.dumps(page("a").record) + "\nnonsense\n")
    assert names(tmp_path) == ["a"]
    assert "a.jsonl is damaged: skipped line 2" in caplog.text


def archived(path):
    with path.open("rb") as file:
        return [
            (record.rec_headers, record.http_headers, record.content_stream().read())
            for record in ArchiveIterator(file, check_digests="raise")
        ]


def test_warc_headers_describe_the_body_as_it_is_stored(tmp_path):
    cut = page("a", "decoded", **{"protocol.http.trimmed": ["true"]})
    store(WarcSink(tmp_path, "1", 10**6), cut, read(status="ERROR").page)
    (path,) = files_in(tmp_path)
    (info, _, _), (response, head, body), (request, _, _) = archived(path)
    assert info["WARC-Filename"] == path.name
    assert (response["WARC-Target-URI"], response["WARC-Truncated"]) == (f"{SITE}/a", "length")
    assert response["WARC-Date"] == cut.record["fetched_at"]
    assert request["WARC-Concurrent-To"] == response["WARC-Record-ID"]
    assert (body, head["Content-Length"], head["X-Name"]) == (b"decoded", "7", "%E9")
    assert (head["Content-Encoding"], head["X-Crawler-Content-Encoding"]) == (None, "gzip")


def test_a_fetcher_that_gives_no_headers_is_reported_once(tmp_path, caplog):
    store(WarcSink(tmp_path, "1", 10**6), read("a").page, read("b").page)
    assert caplog.text.count("set frontierbolt.warc for the fetcher too") == 1


def test_warcio_accepts_rotated_files(tmp_path):
    store(WarcSink(tmp_path, "1", 2000), *(page(n, "x" * n) for n in range(10)))
    paths = sorted(files_in(tmp_path))
    command = [sys.executable, "-m", "warcio.cli", "check", "-v", *paths]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert len(paths) > 2 and report.count("digest pass") == 20 + len(paths)


def test_a_warc_cut_anywhere_is_repaired_to_whole_records(tmp_path):
    sink = WarcSink(tmp_path, "1", 10**6)
    store(sink, page("a"), page("b", gzip.compress(os.urandom(300))))
    sink.close()
    (path,) = files_in(tmp_path)
    whole, kept = path.read_bytes(), []
    for length in [*range(1, len(whole), 23), len(whole)]:
        path.write_bytes(whole[:length])
        repair_folder(tmp_path)
        assert gzip.decompress(whole).startswith(gzip.decompress(path.read_bytes()))
        kept.append(len(archived(path)))
    assert kept == sorted(kept) and set(kept) == {0, 1, 2, 3, 4, 5}


@pytest.mark.parametrize("place", ["pages", "../pages", "{here}/pages"])
def test_a_folder_that_storm_will_delete_is_refused(tmp_path, monkeypatch, place):
    here = tmp_path / "supervisor/stormdist/crawl-1-1/resources"
    here.mkdir(parents=True)
    monkeypatch.chdir(here)
    with pytest.raises(SettingsError, match="which Storm deletes"):
        open_folder(ParserSettings(pages_dir=place.format(here=here)), "1")
    monkeypatch.chdir(tmp_path)
    assert open_folder(ParserSettings(), "1")


@pytest.mark.parametrize("kind", [LinesSink, WarcSink])
def test_only_an_open_file_has_a_marker(tmp_path, kind):
    sink = kind(tmp_path, "1", 10**6)
    sink.write(page(1))
    sink.sync()
    path, marker = sorted(tmp_path.iterdir())
    repair_folder(tmp_path)
    assert marker.name == f"{path.name}.open" and marker.exists()
    sink.close()
    assert not marker.exists()
    marker.touch()  # as after a kill
    repair_folder(tmp_path)
    assert list(tmp_path.iterdir()) == [path]
