"""Whole crawls on real Storm, by the real command."""

import ipaddress
import json
import signal
import threading
from collections import Counter

import psutil
import pytest
from warcio.archiveiterator import ArchiveIterator

from frontierbolt.runner.demo_site import LAST
from support.commands import dead_address, on_a_terminal
from support.crawls import Command, is_alive, lines_written, records, run, until
from support.sites import Tree, serve, serve_manual, wget_reaches

pytestmark = pytest.mark.storm


def statuses(folder):
    return Counter(record["status"] for record in records(folder))


def test_the_demo_on_a_terminal(tmp_path):
    folder = tmp_path / "my crawl"
    screen = on_a_terminal("crawl", "--demo", "--dir", folder)

    assert statuses(folder) == {"FETCHED": LAST + 1, "REDIRECTION": 1, "ERROR": 2}
    assert f"{LAST + 1} pages fetched, 1 redirect, 2 errors" in screen
    for shown in "Storm is starting", "pages/s", "busiest":
        assert shown in screen
    assert {"frontier.db", "pages", "logs", "metrics"} <= {path.name for path in folder.iterdir()}

    log = (folder / "logs" / "storm.log").read_text()
    assert "Nothing is left" in run("crawl", "--dir", folder).err
    assert (folder / "logs" / "storm.log").read_text() == log, "Storm had no reason to start"


@pytest.mark.slow
def test_a_manual_gives_the_pages_that_wget_reaches_each_once(tmp_path):
    with serve_manual("postgresql-doc-15") as site:
        expected = wget_reaches(site, "/index.html", "--follow-tags=a,area,frame,iframe")
        result = run("crawl", f"{site.url}/index.html", "--delay", 0, cwd=tmp_path)

    assert len(expected) > 1000
    assert site.visits() == dict.fromkeys(expected, 1)
    found = [(record["url"], record["http_status"]) for record in records(tmp_path / "crawl")]
    assert sorted(found) == sorted(expected.items())
    assert result.out.startswith("Finished")
    assert "\x1b" not in result.out + result.err


@pytest.mark.slow
def test_ctrl_c_drains_and_the_crawl_resumes_with_its_settings(tmp_path):
    tree, asked, answer = Tree(60), threading.Event(), threading.Event()

    def slow_once(path, headers):
        if path == "/9":
            asked.set()
            answer.wait()
        return tree(path, headers)

    with serve(slow_once) as site:
        flags = "--delay", 0.02, "--exclude", "/59$"
        with Command("crawl", f"{site.url}/0", *flags, cwd=tmp_path) as first:
            first.until(asked.is_set, "a request that is in flight")
            first.process.send_signal(signal.SIGINT)
            metrics = tmp_path / "crawl" / "metrics"
            first.until(lambda: has_gauge(metrics, "spout_draining"), "the drain")
            answer.set()
            first.finish(130)
        done = {record["url"] for record in records(tmp_path / "crawl")}
        assert f"{site.url}/9" in done
        assert len(done) < 59
        assert "to go on: frontierbolt crawl" in first.out

        second = run("crawl", "--delay", 0, cwd=tmp_path)

    assert "Changed fetcher.server.delay from 0.02 to 0" in second.err
    assert site.visits() == dict.fromkeys(tree.urls(site) - {f"{site.url}/59"}, 1)


def has_gauge(folder, name):
    lines = [line for path in folder.glob("*.prom") for line in path.read_text().splitlines()]
    return any(
        line.startswith(f"frontierbolt_{name}{{") and line.endswith(" 1.0") for line in lines
    )


PARSER = """
from frontierbolt.bolts import ParserBolt

class Shouting(ParserBolt):
    def extract(self, page):
        return {"shout": page.record["title"].upper()}
"""


@pytest.mark.slow
def test_two_side_by_side_on_loopback_and_nothing_left_after_a_kill(tmp_path):
    (tmp_path / "mine.py").write_text(PARSER)
    (tmp_path / "queue.py").write_text("raise SystemExit('a file that shadows a library')")
    with serve(Tree(100_000)) as endless, serve(Tree(100)) as site:
        flags = "--delay", 0, "--max-pages", 25, "--warc", "--parser", "mine:Shouting"
        with (
            Command("crawl", f"{endless.url}/0", "--dir", "a", cwd=tmp_path) as victim,
            Command("crawl", f"{site.url}/0", "--dir", "b", *flags, cwd=tmp_path) as limited,
        ):
            victim.until(lambda: lines_written(tmp_path / "a"), "its first page")
            family = victim.descendants()
            addresses = [
                ipaddress.ip_address(connection.laddr.ip)
                for process in [victim.process, *family]
                for connection in process.net_connections()
                if connection.status in (psutil.CONN_LISTEN, psutil.CONN_NONE)
            ]
            assert len(addresses) == 2  # the frontier and ZooKeeper
            assert all((getattr(a, "ipv4_mapped", None) or a).is_loopback for a in addresses)
            assert "is in use by process" in run("crawl", "--dir", "a", cwd=tmp_path, code=1).err
            assert json.loads(run("stats", "--dir", "a", "--json", cwd=tmp_path).out)["scheduled"]

            victim.process.kill()
            until(lambda: not any(map(is_alive, family)), "the end of its processes", 30)
            limited.finish()

    assert limited.out.startswith("Stopped at --max-pages")
    assert len(site.visits()) == site.visits().total() == 25
    assert [r["shout"] for r in records(tmp_path / "b") if r["depth"] == 0] == ["PAGE 0"]
    (warc,) = (tmp_path / "b" / "pages").glob("*.warc*")
    with warc.open("rb") as file:
        assert [each.rec_type for each in ArchiveIterator(file)].count("response") == 25


@pytest.mark.slow
def test_a_crawl_that_can_fetch_nothing_says_why_and_fails(tmp_path):
    with dead_address() as address:
        patience = "frontierbolt.crawl.patience.secs=6"
        result = run("crawl", f"http://{address}/", "--set", patience, cwd=tmp_path, code=1)
    assert "nothing could be fetched" in result.err
    assert "refused" in result.err
    assert "1 URL; to go on" in result.out
    assert records(tmp_path / "crawl") == []


@pytest.mark.slow
def test_a_crawl_ends_while_the_retry_of_a_silent_host_is_in_flight(tmp_path):
    attempts, released = [], threading.Event()

    def silent(path, headers):
        if path != "/robots.txt":
            attempts.append(path)
            released.wait(60)

    with serve(Tree(5)) as site, serve(silent, host="127.0.0.2") as stuck:
        settings = "--set", "frontierbolt.crawl.patience.secs=17", "--set", "http.timeout=10000"
        result = run("crawl", f"{site.url}/0", stuck.url, "--delay", 0, *settings, cwd=tmp_path)
        released.set()
    assert result.out.startswith("Stopped waiting")
    assert "127.0.0.2 (1): " in result.out
    assert statuses(tmp_path / "crawl") == {"FETCHED": 5}
    assert len(attempts) < 3


@pytest.mark.slow
def test_a_news_crawl_revisits_its_seed_and_fetches_articles_once(tmp_path):
    articles = ["/first"]

    def news(path, headers):
        if path != "/":
            return "<title>An article</title>" if path in articles else None
        etag = f'"{len(articles)}"'
        if headers["If-None-Match"] == etag:
            return 304, {}, ""
        return 200, {"ETag": etag}, "".join(f'<a href="{each}">read</a>' for each in articles)

    settings = [
        *("--set", "fetchInterval.default=-1"),
        *("--set", "frontierbolt.crawl.sources.interval=0.02"),
    ]
    with (
        serve(news) as site,
        Command("crawl", site.url, "--continuous", "--delay", 0, *settings, cwd=tmp_path) as crawl,
    ):

        def unchanged():
            return [request.status for request in site.requests].count(304)

        crawl.until(lambda: unchanged() >= 2, "two revisits, so the validator outlived a 304")
        articles.append("/second")
        crawl.until(lambda: site.visits()[f"{site.url}/second"], "the new article")
        crawl.process.terminate()
        crawl.finish(130)
    assert [site.visits()[site.url + path] for path in articles] == [1, 1]


@pytest.mark.slow
def test_a_crawl_on_another_frontier_keeps_to_its_own_crawl_id(tmp_path, frontier):
    tree = Tree(30)
    with serve(tree) as site:
        flags = "--frontier", frontier.address, "--crawl-id", frontier.crawl_id, "--delay", 0
        with Command("crawl", f"{site.url}/0", *flags, cwd=tmp_path) as crawl:
            crawl.until(lambda: crawl.find("jvm"), "Storm's start")
            assert crawl.find("frontier") is None
            crawl.finish()

    assert site.visits() == dict.fromkeys(tree.urls(site), 1)
    assert frontier.stats().counts["completed"] == tree.pages
    assert not (tmp_path / "crawl" / "frontier.db").exists()
    assert json.loads(run("stats", "--json", cwd=tmp_path).out)["completed"] == tree.pages


@pytest.mark.slow
def test_each_run_fetches_max_pages_more(tmp_path):
    tree = Tree(25)
    with serve(tree) as site:
        run("crawl", f"{site.url}/0", "--delay", 0, "--max-pages", 10, cwd=tmp_path)
        assert site.visits().total() == 10
        run("crawl", cwd=tmp_path)
        assert site.visits().total() == 20
        assert run("crawl", cwd=tmp_path).out.startswith("Finished")
    assert site.visits() == dict.fromkeys(tree.urls(site), 1)


@pytest.mark.slow
def test_seeds_from_a_spreadsheet_to_a_limited_depth(tmp_path):
    with serve(Tree(100)) as site, serve(lambda *_: None, host="127.0.0.2") as empty:
        rows = ["Name;URL", f"Tree;{site.url}/0", "Slip;not a url", f"Gone;{empty.url}/"]
        (tmp_path / "seeds.csv").write_text("\r\n".join(rows), encoding="utf-16")
        result = run("crawl", "--seeds", "seeds.csv", "--max-depth", 2, "--delay", 0, cwd=tmp_path)
    assert "2 new, 0 already known, 1 rejected" in result.err
    assert statuses(tmp_path / "crawl") == {"FETCHED": 1 + 4 + 16, "ERROR": 1}


@pytest.mark.slow
def test_a_forbidden_seed_fails_with_the_reason_on_every_run(tmp_path):
    with serve(lambda *_: (200, {}, "User-agent: *\nDisallow: /")) as site:
        for _ in range(2):
            assert f"{site.url}/: robots.txt" in run("crawl", site.url, cwd=tmp_path, code=1).err


@pytest.mark.slow
def test_a_host_that_asks_for_an_hour_is_left_for_the_next_run(tmp_path):
    def overloaded(path, headers):
        return None if path == "/robots.txt" else (429, {"Retry-After": "3600"}, "")

    with serve(Tree(5)) as site, serve(overloaded, host="127.0.0.2") as busy:
        patience = "--set", "frontierbolt.crawl.patience.secs=1000"  # which it need not wait out
        result = run("crawl", f"{site.url}/0", busy.url, "--delay", 0, *patience, cwd=tmp_path)
    assert "127.0.0.2 (1): HTTP 429" in result.out
    assert statuses(tmp_path / "crawl") == {"FETCHED": 5}
    assert busy.visits().total() == 1


@pytest.mark.slow
def test_a_long_crawl_delay_is_waited_out_whatever_the_patience(tmp_path):
    tree = Tree(3)

    def slow(path, headers):
        robots = 200, {"Content-Type": "text/plain"}, "User-agent: *\nCrawl-delay: 31"
        return robots if path == "/robots.txt" else tree(path, headers)

    with serve(slow) as site:
        patience = "--set", "frontierbolt.crawl.patience.secs=3"
        result = run("crawl", f"{site.url}/0", *patience, cwd=tmp_path)
    assert result.out.startswith("Finished")
    assert site.visits() == dict.fromkeys(tree.urls(site), 1)


@pytest.mark.slow
def test_the_adaptive_scheduler_visits_a_changing_page_more_often(tmp_path):
    def pages(path, headers):
        changing = f"<p>Edition {len(site.requests)}"
        return {"/": '<a href="/news">n</a><a href="/law">l</a>', "/news": changing}.get(path, "=")

    settings = {
        "scheduler.class": "AdaptiveScheduler",
        "fetchInterval.default": 0.05,
        "scheduler.adaptive.fetchInterval.min": 0.02,
        "scheduler.adaptive.fetchInterval.rate.incr": 9,
    }
    (tmp_path / "conf.yaml").write_text(json.dumps({"config": settings}))
    flags = "--continuous", "--delay", 0, "--config", "conf.yaml"
    with serve(pages) as site, Command("crawl", site.url, *flags, cwd=tmp_path) as crawl:
        crawl.until(lambda: site.visits()[f"{site.url}/news"] >= 8, "eight editions")
    assert 2 <= site.visits()[f"{site.url}/law"] <= 3
