"""Chromium's process: when it is missing, when it dies, and when the bolt dies."""

import asyncio
import gc
import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from warcio.archiveiterator import ArchiveIterator

from frontierbolt.fetch.browser.scratch import scratch_folder
from frontierbolt.testing import BoltHost, WorkerDied
from support.crawls import Command, is_alive, records, until
from support.servers import ROBOTS, Fetching, Site, gaps, held_until, reply

pytestmark = pytest.mark.slow

RENDER = {"frontierbolt.render": True, "frontierbolt.private.allow": "127.0.0.1"}
APP = reply(
    body="""<title>App</title><noscript>You need to enable JavaScript</noscript><main></main>
    <script>fetch('/data' + location.pathname).then(response => response.text())
        .then(html => document.querySelector('main').innerHTML = html)</script>"""
)
MARKS = {
    "renderer": "--type=renderer",
    "browser": "--remote-debugging-pipe",
    "driver": "run-driver",
}


@pytest.fixture
def temporary():
    """A folder with a short path, as Chromium's socket needs."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


@pytest.fixture
def driver_may_die():
    """Playwright logs an unread future if its driver is killed. Let that happen within the test."""
    yield
    gc.collect()


def started_by(pid, role):
    """The descendants of `pid` that have this role."""
    found = []
    for process in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.Error):
            command = " ".join(process.cmdline())
            if MARKS[role] in command and (role == "renderer" or "--type=" not in command):
                found.append(process)
    return found


@pytest.mark.parametrize("role", ["browser", "renderer", "driver"])
def test_a_page_that_is_open_during_a_crash_is_fetched_again(role, driver_may_die):
    release = threading.Event()
    routes = {"/a": APP, "/data/a": held_until(release, reply(body="Rendered"))}
    with Site(routes) as site, Fetching(RENDER) as fetcher:
        fetch = fetcher.start(f"{site.url}/a")
        until(lambda: "/data/a" in site.paths, "the page's request", 60)
        killed = started_by(os.getpid(), role)
        for process in killed:
            process.kill()
        release.set()
        assert b"<main>Rendered</main>" in fetch.result(60).body
        assert (site.paths.count("/a"), fetcher.figure("render.crashes")) == (2, 1)
    until(lambda: not started_by(os.getpid(), "browser"), "Chromium to exit", 60)


def test_a_page_that_always_crashes_gets_the_error():
    def crash():
        for process in started_by(os.getpid(), "renderer"):
            process.kill()
        return reply()

    routes = {"/bad": APP, "/data/bad": crash, "/a": APP, "/data/a": reply(body="Rendered")}
    with Site(routes) as site, Fetching(RENDER) as fetcher:
        bad, good = fetcher.get_all([f"{site.url}/bad", f"{site.url}/a"])
    assert (bad.status, bad.metadata["fetch.exception"]) == ("FETCH_ERROR", ["Render crash"])
    assert site.paths.count("/bad") == 3
    assert b"<main>Rendered</main>" in good.body


def test_a_browser_that_cannot_start_postpones_the_page(tmp_path):
    broken = tmp_path / "chromium"
    broken.write_text("#!/bin/sh\necho libnss3.so is missing >&2; exit 1")
    broken.chmod(0o755)
    config = RENDER | {"frontierbolt.browser.path": str(broken)}
    with Site({"/a": APP}) as site, Fetching(config) as fetcher:
        metadata = fetcher.get(f"{site.url}/a").metadata
    assert "Chromium did not start: libnss3.so is missing" in metadata["frontierbolt.postponed"][0]


@pytest.mark.parametrize("how", ["killed", "closed"])
def test_no_process_or_file_outlives_the_bolt(how, temporary, monkeypatch):
    for variable in "TMPDIR", "HOME":
        monkeypatch.setenv(variable, str(temporary))
    release = threading.Event()
    routes = {"/a": APP, "/data/a": held_until(release, reply())}
    config = RENDER | {"fetcher.server.delay": 0}
    with (
        Site(routes) as site,
        suppress(WorkerDied),
        BoltHost("frontierbolt.bolts.FetcherBolt", ["url"], config=config) as host,
    ):
        host.send([f"{site.url}/a"])
        host.wait(lambda: "/data/a" in site.paths)
        processes = psutil.Process(host.pid).children(recursive=True)
        assert list(temporary.glob("frontierbolt-browser-*/playwright_chromium*"))
        if how == "killed":  # the driver too, as when Storm's process group is killed
            for pid in [*(driver.pid for driver in started_by(host.pid, "driver")), host.pid]:
                os.kill(pid, signal.SIGKILL)
    assert len(processes) > 2
    until(lambda: not any(map(is_alive, processes)), "the browser to exit", 60)
    release.set()
    assert list(temporary.iterdir()) == []


def test_a_folder_whose_processes_were_all_killed_is_removed_by_the_next(temporary, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    (orphan := temporary / "frontierbolt-browser-old").mkdir()

    async def open_two():
        async with scratch_folder() as first:
            for folder in orphan, first:
                os.utime(folder, (0, 0))
            async with scratch_folder() as second:
                return {first, second}, set(map(str, temporary.iterdir()))

    opened, present = asyncio.run(open_two())
    assert (present, list(temporary.iterdir())) == (opened, [])


def test_the_sandbox_can_be_turned_off_where_there_is_none(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    chromium = tmp_path / "chromium"
    chromium.write_text(
        '#!/bin/sh\ncase "$*" in *--no-sandbox*) echo started ;; *) echo No usable sandbox! ;; '
        "esac >&2; exit 1"
    )
    chromium.chmod(0o755)
    config = RENDER | {"frontierbolt.browser.path": str(chromium)}
    for sandbox, end in (True, "frontierbolt.browser.sandbox=false"), (False, "started"):
        settings = config | {"frontierbolt.browser.sandbox": sandbox}
        with Site({"/a": APP}) as site, Fetching(settings) as fetcher:
            assert fetcher.get(f"{site.url}/a").metadata["frontierbolt.postponed"][0].endswith(end)


@pytest.mark.parametrize(
    ("setup", "advice"),
    [
        ("sys.modules['playwright'] = None", 'pip install ".[browser]"'),
        ("os.environ['PATH'] = ''", "apt install chromium"),
    ],
)
def test_crawl_says_what_to_install_before_it_starts(tmp_path, setup, advice):
    code = f"import os, sys; {setup}; from frontierbolt.cli.main import main; main()"
    with Site() as site:
        command = [sys.executable, "-c", code, "crawl", "--render", site.url]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, list(tmp_path.iterdir()), site.paths) == (2, [], [])
    assert advice in result.stderr


@pytest.mark.storm
def test_crawl_follows_the_links_of_a_single_page_app(tmp_path):
    routes = dict.fromkeys(["/", "/a", "/b", "/no"], APP) | {
        ROBOTS: reply(body="User-agent: *\nDisallow: /no"),
        "/old": reply(body="<script>location = '/b'</script>"),
        "/data/": reply(body="<a href=/a>A</a> <a href=/old>B</a> <a href=/no>C</a>"),
        "/data/a": reply(body="Page A"),
        "/data/b": reply(body="Page B"),
    }
    with Site(routes) as site:
        with Command("crawl", "--render", "--warc", "--dir", tmp_path, site.url) as command:
            command.finish()
        site.requests = [visit for visit in site.requests if not visit.path.startswith("/data/")]
    found = {r["url"].removeprefix(site.url): (r["status"], r["text"]) for r in records(tmp_path)}
    assert found == {
        "/": ("FETCHED", "A B C"),
        "/a": ("FETCHED", "Page A"),
        "/b": ("FETCHED", "Page B"),
        "/old": ("REDIRECTION", None),
        "/no": ("ERROR", None),
    }
    assert min(gaps(site)) >= 1
    with next(tmp_path.rglob("*.warc.gz")).open("rb") as file:
        archived = [r.content_stream().read() for r in ArchiveIterator(file, check_digests="raise")]
    assert any(b"<main>Page A</main>" in body for body in archived)
