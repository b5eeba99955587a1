"""Crawls on real Storm that meet a death, an outage or a disk that takes no more."""

import json
import shutil
import subprocess
import threading
import time
from contextlib import suppress

import psutil
import pytest
from benchmarks.ports import reserved_port

from frontierbolt.embedded import EmbeddedFrontier
from support.crawls import Command, lines_written, records, run
from support.sites import GrowingTree, Tree, serve

pytestmark = pytest.mark.storm

TUPLE_SECONDS = 4
SHORT_TIMEOUTS = (
    *("--set", f"topology.message.timeout.secs={TUPLE_SECONDS}"),
    *("--set", "topology.subprocess.timeout.secs=20"),
    *("--set", "max.fetch.errors=1"),  # so that one fault wrongly put down to a page would show
)


def assert_complete(folder, tree, site):
    found = records(folder)
    assert {record["status"] for record in found} == {"FETCHED"}
    assert {record["url"] for record in found} == tree.urls(site)


def advance(crawl, folder, pages=10):
    target = lines_written(folder) + pages
    crawl.until(lambda: lines_written(folder) >= target, f"{target} pages")


@pytest.mark.slow
def test_a_dead_frontier_and_a_dead_bolt_busy_or_idle_are_restarted(tmp_path):
    tree, folder = GrowingTree(150), tmp_path / "crawl"
    answering, held = threading.Event(), []
    answering.set()

    def answer(path, headers):
        if not answering.is_set():
            held.append(path)
            answering.wait(120)
        return tree(path, headers)

    with (
        serve(answer) as site,
        Command("crawl", f"{site.url}/0", "--delay", 0.02, cwd=tmp_path) as crawl,
    ):
        for victim, notice in ("frontier", "frontier died"), ("StatusUpdaterBolt", "topology died"):
            advance(crawl, folder)
            crawl.find(victim).kill()
            # Until then, the old topology may still be writing pages.
            crawl.until(lambda notice=notice: notice in crawl.err, notice)
        advance(crawl, folder)
        answering.clear()
        crawl.until(lambda: held, "a request to hold")
        tree.stop_growing()
        time.sleep(1)  # for the earlier pages to be written
        crawl.find("StatusUpdaterBolt").kill()
        crawl.until(lambda: crawl.err.count("The topology died") == 2, "the second death")
        assert len(held) == 1  # so no timeout had sent a tuple to the dead bolt
        answering.set()
        crawl.finish()

    assert "The frontier died" in crawl.err
    assert "The topology died, and is being restarted" in crawl.err
    assert "'updater'" in crawl.err
    assert_complete(folder, tree, site)


@pytest.mark.slow
def test_a_frontier_killed_while_it_restarts_is_restarted_again(tmp_path):
    tree, folder = GrowingTree(150), tmp_path / "crawl"
    with (
        serve(tree) as site,
        Command("crawl", f"{site.url}/0", "--delay", 0.02, cwd=tmp_path) as crawl,
    ):
        advance(crawl, folder)
        first = crawl.find("frontier")
        first.kill()
        crawl.until(lambda: crawl.find("frontier") not in (first, None), "its restart", poll=0.002)
        crawl.find("frontier").kill()
        crawl.until(lambda: crawl.err.count("The frontier died") == 2, "the second death")
        tree.stop_growing()
        crawl.finish()

    assert crawl.err.count("The frontier died, and is being restarted") == 2
    assert "Starting again" not in crawl.err
    assert_complete(folder, tree, site)


@pytest.mark.slow
def test_no_page_is_marked_fetched_while_records_cannot_be_written(tmp_path):
    tree, folder = Tree(100_000), tmp_path / "crawl"
    with serve(tree) as site:
        folder.mkdir()
        (folder / "pages").touch()  # unlike a read-only folder, this stops root too
        result = run("crawl", f"{site.url}/0", cwd=tmp_path, code=1)
    assert f"cannot write records to {folder / 'pages'}" in result.err.splitlines()[-1]
    stats = json.loads(run("stats", "--json", cwd=tmp_path).out)
    assert (stats["completed"], stats["scheduled"]) == (0, 1)


def in_a_mount_namespace(script, *arguments):
    """A prefix for a command, which `script` runs as "$@" after its own arguments."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    probe = [*unshare, "mount", "-t", "tmpfs", "none", arguments[0]]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs a mount namespace of its own")
    return [*unshare, "sh", "-c", script, *map(str, arguments)]


def test_a_read_only_folder_is_a_clear_error(tmp_path):
    prefix = in_a_mount_namespace('mount -t tmpfs -o ro none "$0" && exec "$@"', tmp_path)
    with serve(Tree(1)) as site:
        result = run("crawl", f"{site.url}/0", "--dir", tmp_path, prefix=prefix, code=1)
    assert result.err == f"frontierbolt: cannot write to {tmp_path}: Read-only file system\n"


@pytest.mark.slow
def test_a_full_disk_stops_the_crawl_and_it_resumes_where_there_is_room(tmp_path):
    tree, small, roomy = Tree(400, padding=20_000), tmp_path / "small", tmp_path / "roomy"
    small.mkdir()
    script = """to=$1; shift; mount -t tmpfs -o size=4m none "$0" || exit 99
        "$@"; code=$?; cp -r "$0" "$to"; exit $code"""
    prefix = in_a_mount_namespace(script, small, roomy)
    with serve(tree) as site:
        result = run("crawl", f"{site.url}/0", "--delay", 0, "--dir", small, prefix=prefix, code=1)
        last_line = result.err.splitlines()[-1]
        assert "No space left" in last_line or "disk is full" in last_line
        assert 0 < len(records(roomy)) < tree.pages
        run("crawl", "--dir", roomy)
    assert_complete(roomy, tree, site)


CRASHING = """
import os
from frontierbolt.bolts import ParserBolt

class Broken(ParserBolt):
    def initialize(self, conf, context):
        os.environ["NO_SUCH_DATABASE"]
"""


@pytest.mark.slow
def test_a_topology_that_keeps_dying_is_given_up_with_its_python_error(tmp_path):
    (tmp_path / "mine.py").write_text(CRASHING)
    with serve(Tree(5)) as site:
        result = run("crawl", f"{site.url}/0", "--parser", "mine:Broken", cwd=tmp_path, code=1)
    assert "the topology died 3 times in a row" in result.err
    assert 'mine.py", line 7, in initialize' in result.err
    assert result.err.rstrip().endswith("KeyError: 'NO_SUCH_DATABASE'")


@pytest.mark.slow
def test_an_outage_of_many_tuple_timeouts_causes_no_error(tmp_path):
    tree, folder = GrowingTree(200), tmp_path / "crawl"
    with (
        serve(tree) as site,
        reserved_port() as port,
        EmbeddedFrontier(tmp_path / "other.db", port=port, queue_delay=0) as frontier,
    ):
        flags = "--frontier", frontier.address, "--delay", 0.03, *SHORT_TIMEOUTS
        patience = "--set", "frontierbolt.crawl.patience.secs=10"  # an outage does not use it up
        with Command("crawl", f"{site.url}/0", *flags, *patience, cwd=tmp_path) as crawl:
            advance(crawl, folder)
            frontier.stop()
            tree.stop_growing()
            time.sleep(8 * TUPLE_SECONDS)
            crawl.until(lambda: "waiting: the frontier is down" in crawl.err, "the explanation")
            frontier.start()
            crawl.finish()
    assert "died" not in crawl.err
    assert_complete(folder, tree, site)


@pytest.mark.slow
@pytest.mark.parametrize("asleep", ["everything", "frontier"])
def test_a_sleep_causes_no_error(tmp_path, asleep):
    tree, folder = GrowingTree(200), tmp_path / "crawl"

    def unhurried(path, headers):  # so that a request is in flight when the sleep comes
        time.sleep(0.03)
        return tree(path, headers)

    with (
        serve(unhurried) as site,
        Command("crawl", f"{site.url}/0", "--delay", 0, *SHORT_TIMEOUTS, cwd=tmp_path) as crawl,
    ):
        advance(crawl, folder)
        sleepers = [crawl.find("frontier")]
        if asleep == "everything":
            sleepers = [crawl.process, *crawl.descendants()]
        try:
            for process in sleepers:
                process.suspend()
            tree.stop_growing()
            time.sleep(8 * TUPLE_SECONDS)
        finally:
            for process in sleepers:
                with suppress(psutil.NoSuchProcess):
                    process.resume()
        crawl.finish()
    assert_complete(folder, tree, site)
