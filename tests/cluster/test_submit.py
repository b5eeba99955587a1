"""`submit` and `stop` on a real cluster, whose workers have Python and no libraries."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from frontierbolt.embedded.child import FrontierProcess
from frontierbolt.runner.cluster.deployment import Deployment
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.health.probe import check_health
from frontierbolt.runner.target import Target
from frontierbolt.storm.cluster.nimbus import Nimbus
from support.commands import json_lines, run
from support.crawls import until
from support.hosts import ManyHosts
from support.intranet import LOGIN, PAGES, PASSWORD, USER, Intranet
from support.sites import serve

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(600)]

SAMPLE = Path(__file__).parents[2] / "topologies/crawl.py"
DELAY = 0.3
HOOKS = """
from frontierbolt.bolts import ParserBolt

class Parser(ParserBolt):
    def extract(self, page):
        return {{"version": {version}}}
"""
BROKEN = """
from frontierbolt.bolts import ParserBolt

class Parser(ParserBolt):
    def initialize(self, conf, context):
        raise LookupError("no model on this worker")
"""
SCRIPT = """
import sys
import frontierbolt
from frontierbolt.bolts import FetcherBolt

class Clicking(FetcherBolt):
    async def interact(self, page, request):
        await page.click("button")

def discover(page):
    if (number := page.record["data"] + 1) < 4:
        return {f"/{number}": number}

def extract(page):
    from iniconfig import IniConfig  # a library that only this hook needs
    return {"library": IniConfig.__name__}

with frontierbolt.crawl(
    {sys.argv[1]: 0}, discover=discover, extract=extract, fetcher=Clicking, delay=0, max_pages=1,
    render=True, wait_for="button", each="li", field={"price": "b::number"},
) as pages:
    list(pages)
"""
SHELF = """<ul><li><b>$1.50</b></ul>
<button onclick="document.querySelector('ul').innerHTML += '<li><b>2,50 EUR</b>'">More</button>"""


@pytest.fixture
def operator(cluster, tmp_path):
    """Runs a command in the test's folder. `.places` are the flags that name the cluster."""

    def command(*arguments, **options):
        return run(*arguments, cwd=tmp_path, **options)

    until(lambda: Nimbus(cluster.nimbus).slots()[0] >= 2, "two free slots")
    with FrontierProcess(tmp_path / "frontier.db") as frontier:
        # With Nimbus at any other address, a frontier on loopback would be refused.
        command.places = "--nimbus", "127.0.0.1", "--frontier", frontier.address
        command.places += "--pages", tmp_path / "shared"
        yield command
        command("stop")
    until(lambda: not cluster.workers(), "the workers to stop")


def test_a_crawl_is_tried_submitted_replaced_and_stopped(operator, cluster, tmp_path):
    (tmp_path / "hooks.py").write_text(HOOKS.format(version=1))
    with ManyHosts(hosts=6, pages=2000) as site:
        tried = "--max-pages", 12, "--delay", DELAY, "--markdown", "--parser", "hooks:Parser"
        operator("crawl", *site.seeds, *tried)

        (tmp_path / "hooks.py").write_text(HOOKS.format(version=22))
        first = operator("submit", *operator.places, "--workers", 2, "--max-pages", -1)
        assert "on 2 workers" in first.stdout
        until(lambda: len(site.visits) > 60, "the cluster to crawl")

        (tmp_path / "hooks.py").write_text(HOOKS.format(version=333))
        operator("submit")
        so_far = len(site.visits)
        until(lambda: len(site.visits) > so_far + 10, "the second topology to crawl", seconds=240)
        assert "Stopped crawl" in operator("stop").stdout
        assert not Nimbus(cluster.nimbus).names()

    pages = json_lines(operator("export").stdout)
    assert Counter(visit.url for visit in site.visits) == Counter(page["url"] for page in pages)
    assert {page["version"] for page in pages} == {1, 22, 333}
    assert all("Heading" in page["markdown"] for page in pages)
    assert min(site.gaps()) >= DELAY
    done = set(operator("list", "--state", "completed").stdout.split())
    assert done == {page["url"] for page in pages}
    assert set(operator("list").stdout.split()) == {u for page in pages for u in page["outlinks"]}


def test_a_workers_error_is_the_commands_error(operator, cluster, tmp_path):
    def error(*arguments):
        submit = "submit", "http://127.0.0.1:9/", *operator.places, *arguments
        stderr = operator(*submit, code=1, tracebacks=True).stderr
        assert not Nimbus(cluster.nimbus).names()
        assert "org.apache.storm" not in stderr
        return stderr

    assert error("--python", "/no/python").count("the worker has no /no/python") == 1
    (tmp_path / "hooks.py").write_text(BROKEN)
    assert "no model on this worker" in error("--python", "", "--parser", "hooks:Parser")


def test_a_crawl_logs_in_and_says_when_it_no_longer_can(operator, cluster, tmp_path):
    def errors():
        return [
            error.text for error in Deployment.of(folder).running(Nimbus(cluster.nimbus)).errors
        ]

    folder, secrets = CrawlFolder(tmp_path / "crawl"), tmp_path / "secrets.yaml"
    secrets.write_text(f"http.basicauth.user: {USER}\nhttp.basicauth.password: '{PASSWORD}'")
    with Intranet() as site:
        site.ends_session_at = {"/page/4/"}
        login = "--login", site.url + LOGIN, "--set", f"frontierbolt.secrets.file={secrets}"
        operator("submit", site.url, "--delay", 0, *login, *operator.places)
        operator("wait", "--idle", "--timeout", 240)
        assert site.logins == 2

        site.refuses_logins = True
        site.end_sessions()
        operator("requeue", "--all")
        until(lambda: any("was refused" in text for text in errors()), "the alert")
        until(lambda: not check_health(Target(folder.path, [])).is_healthy, "the next report")
        assert "login needed: the login at" in operator("health", code=1).stdout
        assert site.logins == 3

    pages = json_lines(operator("export").stdout)
    assert sum(page["text"] == f"For {USER}" for page in pages) == PAGES


def test_a_scripts_hooks_data_rows_and_browser_carry_on_there(operator, tmp_path):
    with serve(lambda path, headers: None if path == "/robots.txt" else SHELF) as site:
        subprocess.run([sys.executable, "-c", SCRIPT, f"{site.url}/0"], cwd=tmp_path, check=True)
        assert len(site.visits()) == 1
        operator("submit", "--max-pages", -1, *operator.places)
        operator("wait", "--idle", "--timeout", 240)

    rows = json_lines(operator("export", "--explode", "items").stdout)
    assert sorted((row["data"], row["price"], row["library"]) for row in rows) == [
        (number, price, "IniConfig") for number in range(4) for price in (1.5, 2.5)
    ]


def awkward_site(path, headers):
    """It has a page only in its sitemap, one behind a cookie, tracked links and a calendar."""
    origin = f"http://{headers['Host']}"
    if day := re.fullmatch(r"/day/(\d+)", path):
        return f'<p>No events</p><a href="/day/{int(day[1]) + 1}">Next</a>'
    if path == "/members":
        return "<p>Welcome</p>" if "seen=1" in headers.get("Cookie", "") else (403, {}, "")
    links = "".join(f'<a href="{to}">x</a>' for to in ("/members", "/a?utm_source=x", "/day/1"))
    sitemap = f"<url><loc>{origin}/unlinked</loc></url>"
    sitemap = f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{sitemap}</urlset>'
    return {
        "/": (200, {"Set-Cookie": "seen=1"}, links),
        "/robots.txt": (200, {"Content-Type": "text/plain"}, f"Sitemap: {origin}/map.xml"),
        "/map.xml": (200, {"Content-Type": "application/xml"}, sitemap),
        "/unlinked": "<p>Found</p>",
        "/a": "<p>Plain</p>",
    }.get(path)


def test_the_sample_topology_gives_the_laptops_crawl(operator):
    def outcomes(*folder):
        pages = json_lines(operator("export", *folder).stdout)
        return {page["url"].removeprefix(site.url): page["status"] for page in pages}

    with serve(awkward_site) as site:
        operator("crawl", site.url, "--delay", 0, "--dir", "laptop")
        operator("submit", site.url, "--delay", 0, "--topology", SAMPLE, *operator.places)
        operator("wait", "--idle", "--timeout", 240)

    on_the_laptop = outcomes("--dir", "laptop")
    assert [on_the_laptop[path] for path in ("/unlinked", "/members", "/a")] == ["FETCHED"] * 3
    assert outcomes() == on_the_laptop
