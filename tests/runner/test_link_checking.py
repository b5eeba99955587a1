"""Link checking: the fetcher, parser and report together, and the manual's job on Storm."""

import base64
import re
import shlex
import socket
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from frontierbolt.parse.hooks import PageHooks
from frontierbolt.parse.links.references import References
from frontierbolt.parse.links.scope import seed_metadata
from frontierbolt.parse.reader import PageReader
from frontierbolt.records.index import RecordIndex
from frontierbolt.records.lines import LinesSink
from frontierbolt.records.link_report import LinkReport
from frontierbolt.records.reading import latest_records
from frontierbolt.runner.plan.records import Records
from frontierbolt.settings.link_check import LinkCheckSettings
from frontierbolt.settings.status import MetadataSettings
from frontierbolt.status.checks import as_check
from frontierbolt.status.metadata import AS_IS_DATE, Status
from frontierbolt.status.transfer import MetadataRules
from support import commands, crawls
from support.parsing import anchors, read, store
from support.servers import Fetching
from support.sites import serve

MANUAL = (Path(__file__).parents[2] / "docs" / "link-checking.md").read_text()
CHECKING = {"frontierbolt.check.links": True}
OUTSIDE = {"frontierbolt.scope": ["site.test"]}


def check(seed, folder, conf=()):
    """Crawl without Storm, trying each URL once. Return the report."""
    conf = CHECKING | {"frontierbolt.private.allow": [], "max.fetch.errors": 1} | dict(conf)
    reader = PageReader(conf, PageHooks())
    rules, sink = MetadataRules(MetadataSettings.read(conf)), LinesSink(folder, "1", 2**30)
    queue, seen = [(seed, seed_metadata(seed))], {seed}
    with Fetching(conf) as fetcher:
        for url, metadata in queue:
            fetched = fetcher.get(url, metadata)
            body = base64.b64encode(fetched.body).decode()
            result = reader.read(url, body, fetched.metadata, fetched.status)
            assert result.final, fetched.metadata
            assert store([result], [sink]) is None
            for link, own in result.followed.items():
                if link not in seen:
                    seen.add(link)
                    queue.append((link, rules.inherited(url, metadata) | (own or {})))
    sink.close()
    with RecordIndex.open(folder) as index:
        return LinkReport(index, settings=LinkCheckSettings.read(conf))


def site(pages, host="127.0.0.1"):
    return serve(lambda path, headers: pages.get(path), host=host)


def moved(target, **headers):
    return 302, {"Location": target} | headers, ""


def errors(rows):
    return {row["url"]: row["error"] for row in rows}


def closed_port(stack, host):
    reserved = stack.enter_context(socket.socket())
    reserved.bind((host, 0))
    return reserved, "http://{}:{}".format(*reserved.getsockname())


def test_external_links_are_requested_once_without_secrets_and_lead_no_further(tmp_path):
    other = {
        "/robots.txt": "User-agent: *\nDisallow: /no\nSitemap: /sitemap.xml",
        "/ok": anchors("/further"),
        "/gzip": (200, {"Content-Encoding": "gzip"}, "not read"),
        "/moved": moved("/gone"),
        "/fault": (500, {}, ""),
        "/cookie": moved("/cookie", **{"Set-Cookie": "a=b"}),
        "/loop": moved("/pool"),
        "/pool": moved("/loop"),
    }
    paths = ["/ok", "/gzip", "/moved", "/fault", "/cookie", "/loop"]
    with site(other, "127.0.0.2") as far:
        links = anchors(*(far.url + path for path in [*paths, "/ok#any", "/no", "/skipped"]))
        with site({"/": links + anchors("/two"), "/two": links}) as home:
            conf = {
                "frontierbolt.exclude": ["skipped"],
                "sitemap.discovery": True,
                "http.use.cookies": True,
                "http.custom.headers": ["X-Token: secret"],
                "frontierbolt.login.origins": ["*"],
            }
            report = check(f"{home.url}/", tmp_path, conf)

    assert far.visits() == {far.url + path: 1 for path in [*paths, "/gone", "/pool"]}
    assert not any({"X-Token", "Cookie"} & request.headers.keys() for request in far.requests)
    assert errors(report.broken) == {
        f"{far.url}/moved": f"HTTP 404, after a redirect to {far.url}/gone",
        f"{far.url}/fault": "HTTP 500",
        f"{far.url}/loop": "a redirect loop of 2 URLs",
    }
    pages = [f"{home.url}/", f"{home.url}/two"]
    assert [row["linked_from"] for row in report.broken] == [pages] * 3
    assert list(errors(report.unchecked)) == [f"{far.url}/cookie", f"{far.url}/no"]
    assert [record["url"] for record in latest_records(tmp_path)] == pages


@pytest.mark.parametrize(
    ("errors_only", "paths"), [(True, ["/gone"]), (False, ["/gone", "/moved", "/ok"])]
)
def test_a_later_run_checks_links_again_and_does_not_crawl_them(tmp_path, errors_only, paths):
    with (
        site({"/ok": "fine", "/moved": moved("/gone")}, "127.0.0.2") as far,
        site({"/": anchors(f"{far.url}/ok", f"{far.url}/moved")}) as home,
    ):
        check(f"{home.url}/", tmp_path)

    conf = CHECKING | {"frontierbolt.pages.dir": str(tmp_path)}
    with closing(Records(conf, None)) as records:
        found = [each for each in records.all(errors_only=errors_only) if far.url in each.url]
    scopes = {each.url: each.origin["frontierbolt.scope"] for each in found}
    assert scopes == {as_check(far.url + path): ["127.0.0.1"] for path in paths}


def test_anchors_resources_and_links_that_are_not_followed(tmp_path):
    good = ["#", "#top", "#here", "#:~:text=x", "/a#caf%C3%A9", "/a#old:~:text=x", "/to-a#old"]
    good += ["/file#page=2", "/to-old#any", "/a#/route"]
    pages = {
        "/": '<p id=here><img src=/lost.png srcset="/file 1x, /a,b.png 2x"><script src=/lost.js>'
        "</script><link rel=stylesheet href=/lost.css><a rel=nofollow href=/shy>shy</a>"
        + anchors(*good, "#nowhere", "/to-a#lost", "http://bad:port/"),
        "/a": '<meta charset=utf-8><p id="café"><a name=old></a>'
        + anchors("/deep#no", "/deep#yes"),
        "/deep": "<p id=yes>" + anchors("/too-deep"),
        "/to-a": moved("/a"),
        "/to-old": moved("/a#old"),
        "/file": (200, {"Content-Type": "image/png"}, "x"),
    }
    with site(pages) as home:
        report = check(f"{home.url}/", tmp_path, {"frontierbolt.max.depth": 1})

    missing = ["/lost.png", "/a,b.png", "/lost.js", "/lost.css", "/shy"]
    assert errors(report.broken) == {
        **{home.url + path: "HTTP 404" for path in missing},
        **{home.url + path: "missing anchor" for path in ["/#nowhere", "/to-a#lost", "/deep#no"]},
        "http://bad:port/": "malformed URL",
    }
    assert all(row["linked_from"] for row in report.broken)


def test_escaped_anchors_local_files_and_what_redirects_add(tmp_path):
    local = ["file:///C:/notes.txt", "FILE://server/share", r"C:\notes.txt"]
    fine = ["#café", "#a b", "mailto:a@site.test", "slack://open", "/src#2-3", "/to-src#7"]
    pages = {
        "/": '<meta charset=utf-8><p id="caf%C3%A9"><p id="a%20b"><img src="file:///a.png">'
        + anchors(*local, *fine, "/src#lost", "/to-lost", "/to-file", "/gone#1"),
        "/src": "<p id=a>",
        "/to-src": moved("/src"),
        "/to-lost": moved("/src#gone"),
        "/to-file": moved("file:///notes.txt"),
    }
    with site(pages) as home:
        conf = {"frontierbolt.check.ignore.anchors": r"#\d+(-\d+)?$"}
        report = check(f"{home.url}/", tmp_path, conf)

    own = [home.url + path for path in ("/src#lost", "/to-lost", "/to-file", "/gone")]
    assert errors(report.broken).keys() == {*local, "file:///a.png", *own}
    assert all(row["linked_from"] == [f"{home.url}/"] for row in report.broken)


@pytest.mark.parametrize(
    ("accept", "broken", "unchecked"),
    [
        ([], ["/403", "/500", "/to-403"], ["/999", "/challenge", "/waf"]),
        (["403,999", "500-599"], [], ["/waf"]),
    ],
)
def test_refusals_are_not_checked_and_statuses_can_be_accepted(tmp_path, accept, broken, unchecked):
    pages = {f"/{status}": (status, {}, "") for status in (403, 500, 999)} | {
        "/to-403": moved("/403"),
        "/challenge": (403, {"Cf-Mitigated": "challenge"}, "Just a moment"),
        "/waf": (202, {"X-Amzn-Waf-Action": "challenge"}, ""),
    }
    with site(pages, "127.0.0.2") as far:
        links = anchors(*pages, *(far.url + path for path in pages))
        with site(pages | {"/": links}) as home:
            report = check(f"{home.url}/", tmp_path, {"frontierbolt.check.accept": accept})

    for rows, paths in (report.broken, broken), (report.unchecked, unchecked):
        assert list(errors(rows)) == [each.url + path for each in (home, far) for path in paths]


@pytest.mark.parametrize("accept", ["4xx", "40", "599-500", ""])
def test_a_status_that_cannot_be_read_is_refused(tmp_path, accept):
    result = commands.run("crawl", "--demo", "--accept", accept, "--dir", tmp_path, code=2)
    assert "HTTP statuses such as 403" in result.stderr


@pytest.mark.parametrize("tag", ["<img src={}>", "<a href={}></a>"])
@pytest.mark.parametrize(
    ("folder", "limit", "checks"),
    [("a" * 16_000, -1, 1047), ("a", 50, 50)],
    ids=["length", "number"],
)
def test_checks_keep_to_the_limits_on_links(tag, folder, limit, checks):
    markup = f"<base href=http://far.test/{folder}/>" + "".join(map(tag.format, range(2000)))
    result = read(markup, conf=CHECKING | {"parser.emitOutlinks.max.per.page": limit})
    assert len(result.followed) == checks
    assert f"left {2000 - checks:,} links unchecked" in result.page.record["incomplete"][0]


def test_a_page_over_the_limit_is_named(tmp_path):
    with site({"/": "<img src=/a><img src=/b>", "/a": "x"}) as home:
        report = check(f"{home.url}/", tmp_path, {"parser.emitOutlinks.max.per.page": 1})
    assert (report.broken, report.pages_over_limit) == ([], [f"{home.url}/"])


def test_sites_that_are_down_are_broken_and_a_busy_one_is_not(tmp_path):
    with ExitStack() as stack:
        silent, silent_url = closed_port(stack, "127.0.0.3")
        silent.listen()
        down = [silent_url, "http://unknown.test"]
        down += [closed_port(stack, host)[1] for host in ("127.0.0.1", "127.0.0.2")]
        limited = {f"/{n}": (429, {"Retry-After": "3600"}, "") for n in range(20)}
        busy = stack.enter_context(site(limited, "127.0.0.4"))
        links = [f"{url}/{n}" for url in [*down, busy.url] for n in range(20)]
        home = stack.enter_context(site({"/": anchors(*links)}))
        report = check(f"{home.url}/", tmp_path, {"frontierbolt.check.timeout.secs": 2})

    assert errors(report.broken).keys() == set(links[:-20])
    assert all(row["linked_from"] == [f"{home.url}/"] for row in report.broken)
    assert errors(report.unchecked).keys() == set(links[-20:])
    assert busy.visits().total() == 1


def test_a_dead_proxy_and_the_crawled_site_are_waited_for():
    with ExitStack() as stack:
        _, dead = closed_port(stack, "127.0.0.1")
        with Fetching(CHECKING | {"http.proxy": dead}) as fetcher:
            assert AS_IS_DATE in fetcher.get(as_check("http://far.test/"), OUTSIDE).metadata
        with Fetching(CHECKING) as fetcher:
            assert AS_IS_DATE in fetcher.get(f"{dead}/b", {"url.path": [f"{dead}/a"]}).metadata


def test_a_public_page_cannot_have_loopback_checked_and_no_external_body_is_kept():
    with site({"/": "x" * 2**20}, "127.0.0.2") as far:
        url = as_check(f"{far.url}/")
        assert read(anchors(far.url), conf=CHECKING).followed == {url: None}
        with Fetching({"frontierbolt.private.allow": []}) as fetcher:
            assert fetcher.get(url, OUTSIDE).metadata["error.cause"] == ["private address"]
        assert not far.requests
        with Fetching() as fetcher:
            result = fetcher.get(url, OUTSIDE)
    assert (result.status, result.body) == (Status.FETCHED, b"")


def test_srcset_candidates_may_hold_commas():
    markup = '<img srcset="a.png, b,c.png 2x,d.png 100w , data:image/png;base64,AA 3x">'
    assert References(markup).resources == ["a.png", "b,c.png", "d.png", "data:image/png;base64,AA"]


def test_nothing_is_checked_by_default():
    result = read("<img src=/a.png>" + anchors("http://far.test/"))
    assert not result.followed
    assert "link_check" not in result.page.record


@pytest.mark.slow
@pytest.mark.storm
@pytest.mark.timeout(600)
def test_the_manuals_job(tmp_path):
    with ExitStack() as stack:
        _, dead = closed_port(stack, "127.0.0.3")
        other = {"/robots.txt": "User-agent: *\nDisallow: /no", "/ok": "fine"}
        far = stack.enter_context(site(other, "127.0.0.2"))
        broken = [f"{dead}/{n}" for n in range(50)]
        links = anchors(f"{far.url}/ok", f"{far.url}/no", "#lost", *broken)
        home = stack.enter_context(site({"/": links}))
        job = MANUAL.replace("http://localhost:8000", home.url)
        crawl, export = map(shlex.split, re.findall(r"^\$ frontierbolt (.*)", job, re.MULTILINE))
        assert "1 page fetched" in crawls.run(*crawl, cwd=tmp_path).out

    report = commands.run(*export, cwd=tmp_path, code=1)
    rows = [line.split(",")[0] for line in report.stdout.splitlines()[1:]]
    assert rows == sorted([f"{home.url}/#lost", *broken])
    assert f"Not checked: {far.url}/no (robots.txt" in report.stderr
    assert len(commands.run("export", "--dir", "links", cwd=tmp_path).stdout.splitlines()) == 1

    passing = [*export, "--match", "/no$"]
    commands.run(*passing, cwd=tmp_path)
    commands.run("inject", "-", "--dir", "links", stdin=f"{home.url}/more", cwd=tmp_path)
    assert "has not finished" in commands.run(*passing, cwd=tmp_path, code=1).stderr
