"""The bolt as a real process."""

import os
import re
import resource
import signal
import time
from pathlib import Path

import pytest

from frontierbolt.bolts import ParserBolt
from frontierbolt.crashes import guard
from frontierbolt.metrics import read_metrics
from frontierbolt.records import worker
from frontierbolt.testing import BoltHost, WorkerDied
from support.parsing import FIELDS, SITE, anchors, fetch, urlset
from support.stored import all_records


class Ledger:
    """A sink that a test controls through files beside its own."""

    def __init__(self, path):
        self.path, self.buffer = path, []

    def write(self, page):
        if page.record["title"] == "refuse":
            raise ValueError("no such title")
        self.buffer.append(f"{page.record['status']} {page.url}\n")

    def sync(self):
        lines, self.buffer = self.buffer, []
        while self.path.with_name("hold").exists():
            self.path.with_name("held").touch()
            time.sleep(0.01)
        if self.path.with_name("down").exists():
            raise RuntimeError("the store is down")
        with self.path.open("a") as file:
            file.writelines(lines)

    def close(self):
        self.path.with_name("closed").touch()


class Customised(ParserBolt):
    def initialize(self, conf, context):
        self.ledger = Path(conf["ledger"])

    def open_sinks(self):
        return [*super().open_sinks(), Ledger(self.ledger)]

    def extract(self, page):
        print("a hook may print")
        if page.record["title"] == "raise":
            raise RuntimeError("\x1b[2J\nforged line")
        return {"extra": object() if page.record["title"] == "object" else 1}


class SmallDisk(ParserBolt):
    def initialize(self, conf, context):
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))


class Stuck(ParserBolt):
    def run(self):
        guard._MIN_TIMEOUT_SECONDS = worker.CLOSE_SECONDS = 0
        super().run()

    def extract(self, page):
        time.sleep(3600)


class StuckOpening(Stuck):
    def open_sinks(self):
        time.sleep(3600)


def start(folder, bolt=ParserBolt, fields=FIELDS, **conf):
    usual = {"frontierbolt.pages.dir": str(folder / "pages"), "ledger": str(folder / "ledger")}
    return BoltHost(bolt, fields, config=usual | conf)


def records(folder):
    return list(all_records(folder / "pages"))


def test_a_page_becomes_a_record_a_page_tuple_and_counts(tmp_path):
    conf = {"frontierbolt.metrics.dir": str(tmp_path), "frontierbolt.metrics.interval.secs": 0.1}
    with start(tmp_path, **conf) as host:
        page = host.send(fetch(anchors("a", "http://b.test/"), metadata={"fetch.sitemaps": "/m"}))
        retry = host.send(fetch(url=f"{SITE}/later", status="FETCH_ERROR"))
        nameless = host.send(fetch(url=None))
        assert [host.outcome(each) for each in (page, retry, nameless)] == ["ack"] * 3
        host.wait(lambda: read_metrics(tmp_path).get("parser", {}).get("tuple_success") == 2)

    first, second = host.emitted
    url, _, status, outlinks = first.values
    assert (url, status, list(first.anchors)) == (f"{SITE}/page", "FETCHED", [page])
    sitemap = {"depth": ["1"], "frontierbolt.hops": ["1"], "isSitemap": ["true"]}
    assert outlinks == [[f"{SITE}/m", sitemap], f"{SITE}/a"]
    assert second.values[2] == "FETCH_ERROR"
    assert [record["url"] for record in records(tmp_path)] == [f"{SITE}/page"]
    counts = {"records_fetched": 1, "dropped_scope": 1, "outlink_kept": 2, "rejected": 1}
    assert counts.items() <= read_metrics(tmp_path)["parser"].items()


def test_a_fetcher_that_sends_no_status_means_fetched(tmp_path):
    with start(tmp_path, fields=FIELDS[:3]) as host:
        host.outcome(host.send(fetch("words")[:3]))
    assert records(tmp_path)[0]["text"] == "words"


def test_nothing_is_emitted_before_the_sync_and_a_backlog_shares_syncs(tmp_path):
    (tmp_path / "hold").touch()
    conf = {"frontierbolt.metrics.dir": str(tmp_path)}
    with start(tmp_path, Customised, **conf) as host:
        for number in range(600):
            host.send(fetch("x" * 2000, url=f"{SITE}/{number}"))
        host.wait((tmp_path / "held").exists)
        host.run_for(0.5)
        assert not host.emitted and not host.acked
        assert host.backlog, "the bolt must stop reading while it is full"
        (tmp_path / "hold").unlink()
        host.wait(lambda: len(host.acked) == 600)
    assert len(records(tmp_path)) == 600
    assert read_metrics(tmp_path)["parser"]["groups"] < 300
    assert (tmp_path / "closed").exists()


def test_intake_resumes_when_a_full_bolt_fails_its_tuples(tmp_path):
    (tmp_path / "hold").touch()
    (tmp_path / "down").touch()
    with start(tmp_path, Customised) as host:
        for number in range(600):
            host.send(fetch("x" * 2000, url=f"{SITE}/{number}"))
            host.send(fetch(url=None))
        host.wait((tmp_path / "held").exists)
        (tmp_path / "hold").unlink()
        host.wait(lambda: len(host.failed) == len(host.acked) == 600)


def test_a_pages_own_fault_is_its_error_and_harms_no_other(tmp_path):
    titles = ["fine", "raise", "object", "refuse", "\ud800"]
    with start(tmp_path, Customised) as host:
        for title in titles:
            markup = f"<title>{title}</title>{anchors(title)}".encode(errors="surrogatepass")
            host.send(fetch(markup, url=f"{SITE}/{title}", metadata={"note": [title]}))
        host.wait(lambda: len(host.acked) == len(titles))

    expected = ["FETCHED", "ERROR", "ERROR", "ERROR", "FETCHED"]
    assert [emission.values[2] for emission in host.emitted] == expected
    assert list({r["url"]: r["status"] for r in records(tmp_path)}.values()) == expected
    trace = next(log for log in host.logs if "RuntimeError" in log)
    assert "in extract" in trace and "\x1b" not in trace and "\nforged" not in trace


def test_a_sinks_outage_is_no_pages_error(tmp_path):
    (tmp_path / "down").touch()
    with start(tmp_path, Customised) as host:
        assert host.outcome(host.send(fetch())) == "fail"
        assert not host.emitted
        host.wait(lambda: any("the store is down" in log for log in host.logs))
        (tmp_path / "down").unlink()
        assert host.outcome(host.send(fetch())) == "ack"
    assert (tmp_path / "ledger").read_text() == f"FETCHED {SITE}/page\n"


def test_a_full_disk_marks_no_page_fetched_and_leaves_no_half_line(tmp_path):
    with start(tmp_path, SmallDisk) as host:
        assert host.outcome(host.send(fetch("small"))) == "ack"
        assert host.outcome(host.send(fetch("large " * 10_000))) == "fail"
        host.wait(lambda: host.errors)
    assert len(host.emitted) == 1
    assert re.match(r"frontierbolt alert: cannot write records to .*: File too l", host.errors[0])
    (path,) = tmp_path.glob("pages/*.jsonl")
    assert path.read_bytes().endswith(b"}\n") and len(records(tmp_path)) == 1


def test_a_folder_that_cannot_be_written_stops_pages_until_it_is_fixed(tmp_path):
    (tmp_path / "pages").touch()  # permissions would not stop root
    with start(tmp_path) as host:
        assert host.outcome(host.send(fetch())) == "fail"
        host.wait(lambda: any("frontierbolt.pages.dir" in error for error in host.errors))
        (tmp_path / "pages").unlink()
        assert host.outcome(host.send(fetch())) == "ack"


def test_the_next_start_repairs_what_a_killed_task_left(tmp_path):
    with pytest.raises(WorkerDied), start(tmp_path) as host:
        host.outcome(host.send(fetch()))
        os.kill(host.pid, signal.SIGKILL)
        host.run_for(30)
    (path,) = tmp_path.glob("pages/*.jsonl")
    whole = path.read_bytes()
    path.write_bytes(whole + whole[:20])
    with start(tmp_path) as host:
        host.outcome(host.send(fetch()))
    assert path.read_bytes() == whole and len(records(tmp_path)) == 2


def test_a_sitemap_of_50000_urls_and_its_warc_record(tmp_path):
    urls = [f"{SITE}/{number}" for number in range(50_000)]
    metadata = {"isSitemap": "true", "protocol._response.headers_": "HTTP/1.1 200 OK\r\n\r\n"}
    with start(tmp_path, **{"frontierbolt.warc": "true"}) as host:
        assert host.outcome(host.send(fetch(urlset(*urls), metadata=metadata))) == "ack"
    _, metadata, _, outlinks = host.emitted[0].values
    assert outlinks == urls and "protocol._response.headers_" not in metadata
    assert len(list(tmp_path.glob("pages/*.warc.gz"))) == 1


@pytest.mark.parametrize(
    ("bolt", "place"),
    [
        (Stuck, f"stuck for 2 s on '{SITE}/page'"),
        (StuckOpening, "open_sinks has been stuck for 2 s"),
    ],
)
def test_a_hook_that_never_returns_stops_the_task_and_says_where(tmp_path, bolt, place):
    with (
        pytest.raises(WorkerDied, match=place),
        start(tmp_path, bolt, **{"topology.message.timeout.secs": 1}) as host,
    ):
        host.outcome(host.send(fetch()))


def test_a_bad_setting_stops_the_start(tmp_path):
    with pytest.raises(WorkerDied, match=r"frontierbolt\.scope is 'site'.*host, domain, any"):
        start(tmp_path, **{"frontierbolt.scope": "site"})
