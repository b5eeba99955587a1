"""What `crawl` settles or refuses before it starts Storm."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from frontierbolt import Status
from frontierbolt.embedded import EmbeddedFrontier
from frontierbolt.errors import SettingsError
from frontierbolt.runner.demo import prepare_demo
from frontierbolt.runner.demo_site import DemoSite
from frontierbolt.runner.folder import FORMAT, CrawlFolder
from frontierbolt.runner.settings import changes, to_save, topology_settings
from frontierbolt.settings.layers import checked_layer
from frontierbolt.status.rules import StatusRules
from support.commands import dead_address, run
from support.crawls import Command
from support.frontiers import connect

SEED = "http://127.0.0.1:9/"  # never fetched: each of these commands ends before Storm starts


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "there is no crawl in crawl to resume"),
        ([SEED, "--demo"], "--demo has its own seed"),
        (["--demo", "--frontier", "127.0.0.1:9"], "--demo has a frontier of its own"),
        ([SEED, "--delay", "soon"], "--delay: fetcher.server.delay"),
        ([SEED, "--include", "("], "--include: frontierbolt.include"),
        ([SEED, "--parser", "absent:Parser"], "No module named 'absent'"),
        ([SEED, "--parser", "json:JSONDecoder"], "no subclass of frontierbolt.bolts.ParserBolt"),
        (["--seeds", "absent.txt"], "cannot read absent.txt"),
    ],
)
def test_wrong_usage_makes_no_folder(tmp_path, arguments, complaint):
    assert complaint in run("crawl", *arguments, cwd=tmp_path, code=2).stderr
    assert list(tmp_path.iterdir()) == []


def test_a_folder_of_a_newer_format_is_refused_untouched(tmp_path):
    manifest = tmp_path / "crawl.json"
    manifest.write_text(text := json.dumps({"format": FORMAT + 1, "shape": "unknown"}))
    assert "upgrade frontierbolt" in run("crawl", SEED, "--dir", tmp_path, code=1).stderr
    assert (list(tmp_path.iterdir()), manifest.read_text()) == ([manifest], text)


def test_a_mistyped_frontier_is_one_line_and_is_not_remembered(tmp_path):
    with dead_address() as address:
        result = run("crawl", SEED, "--dir", tmp_path, "--frontier", address, code=1)
    assert result.stderr.count("\n") == 1
    assert address in result.stderr
    assert CrawlFolder(tmp_path).saved_settings() == {}


def test_a_folder_with_other_things_in_it_is_not_taken_over(tmp_path):
    (precious := tmp_path / "metrics" / "sales.csv").parent.mkdir()
    precious.write_text("1,2,3")
    assert "is not a crawl folder" in run("crawl", SEED, "--dir", tmp_path, code=1).stderr
    assert list(tmp_path.rglob("*")) == [precious.parent, precious]


def test_the_live_address_ends_with_the_claim(tmp_path):
    with CrawlFolder.claim(tmp_path) as folder:
        folder.announce_frontier("127.0.0.1:1234")
        assert CrawlFolder.open(tmp_path).live_frontier() == "127.0.0.1:1234"
    assert CrawlFolder.open(tmp_path).live_frontier() is None


def test_a_password_is_neither_saved_nor_shown():
    chosen = {"urlfrontier.tls.client.private.key.password": "secret", "frontierbolt.warc": True}
    assert to_save(chosen) == {"frontierbolt.warc": True}
    assert list(changes({}, chosen)) == ["Changed frontierbolt.warc from the default to true"]


@pytest.mark.parametrize("continuous", [False, True])
def test_each_default_is_a_setting_with_a_right_value(tmp_path, continuous):
    conf = topology_settings({"frontierbolt.crawl.continuous": continuous}, CrawlFolder(tmp_path))
    assert checked_layer("defaults", conf).values == conf


@pytest.mark.parametrize(
    ("chosen", "seeds", "feeds"),
    [
        ({}, 60, 60),
        ({"fetchInterval.default": -1}, 60, 60),
        ({"fetchInterval.default": 5}, 5, 5),
        ({"fetchInterval.isSeed=true": 2}, None, 60),
    ],
)
def test_the_interval_of_sources_gives_way_to_the_users(tmp_path, chosen, seeds, feeds):
    conf = topology_settings(
        chosen | {"frontierbolt.crawl.continuous": True}, CrawlFolder(tmp_path)
    )
    assert conf.get("fetchInterval.FETCHED.isSeed=true") == seeds
    assert conf.get("fetchInterval.FETCHED.isFeed=true") == feeds


def prepare(folder, *, wanted=False, seeded=False):
    with ExitStack() as stack:
        site = prepare_demo(folder, stack, print, wanted=wanted, seeded=seeded)
        return site and site.url


def leave_demo(path, *, due, other_url=None):
    """A folder in which the demo has run, and the address of its site."""
    folder = CrawlFolder(path)
    url = prepare(folder, wanted=True)
    folder.pages.mkdir()
    with EmbeddedFrontier(folder.database) as server, connect(server.address, "DEFAULT") as client:
        client.update(url, due)
        client.discover(*filter(None, [other_url]))
    return folder, url


@pytest.mark.parametrize("wanted", [True, False])
def test_an_interrupted_demo_resumes_at_the_same_address(tmp_path, wanted):
    folder, url = leave_demo(tmp_path, due=5)
    assert prepare(folder, wanted=wanted) == url
    assert folder.pages.exists()


def test_a_demo_starts_afresh_if_it_is_finished_or_its_port_is_taken(tmp_path):
    folder, url = leave_demo(tmp_path, due=0)
    assert prepare(folder) is None
    assert folder.pages.exists()
    assert prepare(folder, wanted=True)
    assert not folder.pages.exists()

    (tmp_path / "other").mkdir()
    folder, url = leave_demo(tmp_path / "other", due=5)
    with DemoSite(urlsplit(url).port):
        assert prepare(folder) not in (None, url)
    assert not folder.database.exists()


def test_the_demo_gives_way_to_a_real_crawl(tmp_path):
    folder, _ = leave_demo(tmp_path, due=5)
    folder.save_settings({"fetcher.server.delay": 0})
    assert prepare(folder, seeded=True) is None
    assert not folder.database.exists()
    assert folder.saved_settings() == {}


def test_the_demo_never_replaces_real_urls(tmp_path):
    folder, _ = leave_demo(tmp_path, due=0, other_url="http://real.test/")
    with pytest.raises(SettingsError, match="holds a crawl"):
        prepare(folder, wanted=True)
    assert prepare(folder, seeded=True) is None
    assert folder.pages.exists()


def test_the_demo_gives_way_to_a_crawl_of_another_frontier(tmp_path, embedded_frontier):
    folder, _ = leave_demo(tmp_path, due=5)
    result = run("crawl", "--dir", tmp_path, "--frontier", embedded_frontier.address, code=1)
    assert "has no URLs" in result.stderr
    assert not (tmp_path / "demo.url").exists()
    assert folder.saved_settings() == {}  # nor is a frontier remembered that had nothing to crawl


def test_seeds_go_in_even_if_nobody_reads_the_complaints(embedded_frontier):
    read_end, closed_pipe = os.pipe()
    os.close(read_end)
    target = "--frontier", embedded_frontier.address, "--crawl-id", embedded_frontier.crawl_id
    command = [sys.executable, "-m", "frontierbolt", "inject", "-", *target]
    lines = "http://a.test/1\nnot a URL\nhttp://a.test/2\n"
    subprocess.run(command, input=lines, text=True, stderr=closed_pipe, check=True)
    os.close(closed_pipe)
    assert embedded_frontier.records().keys() == {"http://a.test/1", "http://a.test/2"}


@pytest.mark.parametrize(("metadata", "minutes"), [({"isFeed": ["true"]}, 60), ({}, None)])
def test_a_continuous_crawl_returns_to_a_source_that_failed(tmp_path, metadata, minutes):
    conf = topology_settings({"frontierbolt.crawl.continuous": True}, CrawlFolder(tmp_path))
    date = StatusRules(conf, print).next_fetch(Status.ERROR, metadata, now=0)
    assert (date and date.timestamp() / 60) == minutes


@pytest.mark.parametrize("when", ["starting", "serving"])
def test_a_frontier_that_is_killed_before_storm_starts_is_started_again(tmp_path, when):
    with (
        CrawlFolder.claim(tmp_path) as folder,
        EmbeddedFrontier(folder.database) as server,
        connect(server.address, "DEFAULT") as client,
    ):
        client.update(SEED, 0)
    seeds = tmp_path / "seeds.txt"
    seeds.write_text(f"{SEED}\n" * 20_000)  # all done already, but they take a moment
    with Command("crawl", "--seeds", seeds, "--dir", tmp_path) as command:
        frontier = command.until(lambda: command.find("frontier"), "the frontier", poll=0.005)
        if when == "serving":
            command.until(lambda: "Resuming" in command.err, "the injection", poll=0.005)
        frontier.kill()
        command.finish()
    assert "Starting again" in command.err
    assert "Finished" in command.out
