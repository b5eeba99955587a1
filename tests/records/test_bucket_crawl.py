"""A parser, and a whole crawl, that store their records in a bucket."""

import json
import os
import shutil
import signal
import threading

import pytest
from benchmarks.s3_server import KEY_ID, SECRET

import frontierbolt
from frontierbolt.bolts import ParserBolt
from frontierbolt.metrics import read_metrics
from frontierbolt.records.places import open_store
from frontierbolt.records.reading import latest_records
from frontierbolt.testing import BoltHost, WorkerDied
from support import commands
from support.crawls import Command, run
from support.parsing import FIELDS, SITE, fetch
from support.sites import Tree, serve


def start(bucket, metrics, upload_seconds):
    config = {
        "frontierbolt.pages.dir": bucket.url,
        "frontierbolt.pages.upload.secs": upload_seconds,
        "frontierbolt.metrics.dir": str(metrics),
        "frontierbolt.metrics.interval.secs": 0.1,
    }
    return BoltHost(ParserBolt, FIELDS, config=config)


def test_no_page_is_passed_on_before_its_upload(bucket, tmp_path):
    with pytest.raises(WorkerDied), start(bucket, tmp_path, upload_seconds=20) as host:
        assert host.outcome(host.send(fetch(url=f"{SITE}/first"))) == "ack"
        later = [host.send(fetch(url=f"{SITE}/{number}")) for number in range(5)]
        host.run_for(0.5)
        assert (host.pending, len(host.emitted)) == (later, 1)
        os.kill(host.pid, signal.SIGKILL)
        host.run_for(30)
    assert [each["url"] for each in latest_records(bucket.url)] == [f"{SITE}/first"]


def test_an_outage_is_reported_from_the_start_and_is_no_pages_error(bucket, tmp_path):
    def store_up():
        return read_metrics(tmp_path).get("parser", {}).get("store_up")

    bucket.server.kill()
    with start(bucket, tmp_path, upload_seconds=0.2) as host:
        try:
            assert host.outcome(host.send(fetch())) == "fail"
            host.wait(lambda: host.errors and store_up() == 0)
        finally:
            bucket.server.start()
        assert f"alert: cannot write to {bucket.url}" in host.errors[0] and not host.emitted
        assert host.outcome(host.send(fetch())) == "ack"
        host.wait(lambda: store_up() == 1)
    assert [each["status"] for each in latest_records(bucket.url)] == ["FETCHED"]


@pytest.mark.storm
@pytest.mark.slow
def test_a_crawl_moves_to_a_bucket_outlasts_an_outage_and_is_read_from_anywhere(bucket, tmp_path):
    tree, folder = Tree(150, branches=12), tmp_path / "crawl"
    killed = threading.Event()

    def answer(path, headers):
        # /13 is found on /1, and so is asked for only after this crawl has uploaded that page.
        if path == "/13" and not killed.is_set():
            bucket.server.kill()
            killed.set()
        return tree(path, headers)

    def failures():
        return read_metrics(folder / "metrics").get("parser", {}).get("bucket_failures")

    with serve(answer) as site:
        common = "crawl", "--dir", folder, "--warc", "--delay=0", "--max-pages-per-host=500"
        run(*common, f"{site.url}/0", "--max-pages=1")
        patience = "--set=frontierbolt.crawl.patience.secs=3"
        with Command(*common, "--pages", bucket.url, "--max-pages=-1", patience) as crawl:
            try:
                crawl.until(lambda: killed.is_set() and failures(), "an upload to fail")
            finally:
                if killed.is_set():
                    bucket.server.start()
            crawl.finish()
    assert "Copied 2 files" in crawl.err and bucket.url in crawl.out + crawl.err
    assert len(bucket.names()) < 40
    for path in filter(os.path.isfile, folder.rglob("*")):
        assert not any(each.encode() in path.read_bytes() for each in (KEY_ID, SECRET)), path

    shutil.rmtree(folder / "pages")
    shutil.rmtree(open_store(bucket.url).cache)
    assert "Joined" in commands.run("compact", "--dir", folder).stdout
    assert len(bucket.names("*.jsonl.gz")) == 1
    commands.run("reparse", "--dir", folder, "--field", "name=title")
    pages = list(frontierbolt.read_pages(folder))
    assert {each["url"] for each in pages if each["status"] == "FETCHED"} == tree.urls(site)
    assert all(each["name"] == each["title"] for each in pages)
    exported = commands.run("export", f"--set=frontierbolt.pages.dir={bucket.url}").stdout
    assert commands.json_lines(exported) == pages
    status = commands.run("status", "--dir", folder, "--json", f"{site.url}/7").stdout
    assert json.loads(status)["record"]["title"] == "Page 7"
    assert "150" in commands.run("requeue", "--dir", folder, "--all").stdout
