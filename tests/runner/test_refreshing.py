"""A crawl's later runs, on real Storm. Each test takes one folder through several of them.

With FRONTIERBOLT_TEST_FRONTIER set, they use that frontier instead of the embedded one.
"""

import itertools
import json
import os
import shutil
import uuid
from pathlib import Path

import pytest

from released import old_site
from support.crawls import Command, records, run
from support.frontiers import NAMED_SERVER
from support.sites import Tree, serve

pytestmark = pytest.mark.storm


@pytest.fixture
def options():
    address = os.environ.get(NAMED_SERVER)
    frontier = ["--frontier", address, "--crawl-id", uuid.uuid4().hex] if address else []
    return ["--delay", 0, *frontier]


def exported(folder, *flags):
    rows = map(json.loads, run("export", *flags, cwd=folder).out.splitlines())
    return {"/" + row["url"].split("/", 3)[3]: row for row in rows}


def changes(folder):
    return {path: row["change"] for path, row in exported(folder, "--changed").items()}


def take_requests(site):
    requests = sorted((r.path, r.status) for r in site.requests if r.path != "/robots.txt")
    site.requests.clear()
    return requests


def links(*paths):
    return "".join(f'<a href="{path}">{path}</a>' for path in paths)


@pytest.mark.slow
def test_a_refresh_is_conditional_and_reports_what_changed(tmp_path, options):
    pages = {"/": links("/same", "/plain", "/edited", "/gone"), "/same": links("/deep")}
    pages |= {"/plain": "no validator", "/edited": "old", "/gone": "soon", "/deep": "deep"}

    def answer(path, headers):
        if path not in pages or path == "/plain":
            return pages.get(path)
        tag = f'"{hash(pages[path])}"'
        same = headers["If-None-Match"] == tag
        return (304, {}, "") if same else (200, {"ETag": tag}, pages[path])

    with serve(answer) as site:
        run("crawl", site.url, *options, cwd=tmp_path)
        before = exported(tmp_path)
        take_requests(site)
        pages |= {"/edited": links("/new"), "/new": "new"}
        del pages["/gone"]
        short = "frontierbolt.pages.short.unchanged=true"
        run("crawl", "--refresh", "--set", short, "--max-pages", 3, cwd=tmp_path)
        run("crawl", "--max-pages", -1, cwd=tmp_path)

    statuses = dict.fromkeys(["/", "/same", "/deep"], 304) | {"/gone": 404}
    assert take_requests(site) == sorted((dict.fromkeys(pages, 200) | statuses).items())
    assert changes(tmp_path) == {"/edited": "changed", "/new": "new", "/gone": "gone"}
    after = exported(tmp_path)
    for path in "/", "/same", "/deep", "/plain":
        assert after[path]["fetched_at"] > before[path]["fetched_at"]
        assert after[path] | {"fetched_at": ""} == before[path] | {"fetched_at": ""}
    assert (after["/new"]["depth"], after["/new"]["referrer"]) == (2, site.url + "/edited")
    short_records = [record for record in records(tmp_path / "crawl") if "unchanged" in record]
    assert [(each["url"], each["text"]) for each in short_records] == [(site.url + "/plain", None)]
    run("export", "--changed", "--fail", cwd=tmp_path, code=1)
    run("export", "--changed", "--fail", "--match", "same", cwd=tmp_path)


@pytest.mark.slow
def test_a_host_limit_a_retry_and_a_new_exclude(tmp_path, options):
    pages = {"/": links(*(f"/p{n}" for n in range(8)))}
    with serve(lambda path, _: pages.get(path)) as site:
        first = run("crawl", site.url, "--max-pages-per-host", 3, *options, cwd=tmp_path)
        assert first.out.startswith("Finished")
        assert "6 queued URLs on a host that is at --max-pages-per-host" in first.out
        failed = [path for path, status in take_requests(site) if status == 404]
        assert len(failed) == 2
        assert "Every host with URLs left is at" in run("crawl", cwd=tmp_path).err

        pages |= {f"/p{n}": "here" for n in range(8)} | {failed[0]: links("/more"), "/more": "more"}
        retry = run("crawl", "--retry", "--max-pages-per-host", 9, cwd=tmp_path)
        assert take_requests(site) == [(path, 200) for path in ["/more", *failed]]
        assert "6 queued URLs left for a crawl without --retry" in retry.out
        assert changes(tmp_path) == dict.fromkeys(["/more", *failed], "new")

        excluded = max(pages.keys() - set(failed))
        last = run("crawl", "--exclude", excluded, cwd=tmp_path)
        assert "1 queued URL matched by --exclude" in last.out
        assert "5 pages fetched, 0 redirects, 0 errors" in last.out
        assert exported(tmp_path).keys() == pages.keys() - {excluded}
        assert len(take_requests(site)) == 5


@pytest.mark.slow
def test_a_host_is_forgotten_during_a_crawl_and_let_back_in(tmp_path, options):
    tree = Tree(40)
    with serve(Tree(3)) as kept, serve(tree, host="127.0.0.2") as other:
        seeds = f"{kept.url}/0", f"{other.url}/0"
        with Command("crawl", *seeds, *options, "--delay", 0.5, cwd=tmp_path) as crawl:
            crawl.until(lambda: len(other.visits()) > 2, "the first pages")
            run("forget", "--host", other.url, cwd=tmp_path)
            seen = len(other.visits())
            assert crawl.finish().out.startswith("Finished")
        assert len(other.visits()) <= seen + 1 < tree.pages
        take_requests(other)

        run("crawl", "--refresh", "--delay", 0, cwd=tmp_path)
        assert set(kept.visits().values()) == {2}
        assert not other.requests

        run("forget", "--host", "127.0.0.2", "--undo", cwd=tmp_path)
        run("crawl", cwd=tmp_path)
        assert other.visits() == dict.fromkeys(tree.urls(other), 1)


@pytest.mark.slow
def test_a_refresh_keeps_a_seeds_depth_and_ends_though_a_host_is_down(tmp_path, options):
    pages = {"/": links("/1"), "/1": links("/2"), "/2": "too deep"}
    patience = "frontierbolt.crawl.patience.secs=6"
    with serve(lambda path, _: pages.get(path)) as site:
        with serve(Tree(3), host="127.0.0.2") as other:
            (tmp_path / "seeds.txt").write_text(f"{site.url}/\tmax.depth=1\n{other.url}/0\n")
            run("crawl", "--seeds", "seeds.txt", *options, cwd=tmp_path)
        take_requests(site)
        summary = run("crawl", "--refresh", "--set", patience, cwd=tmp_path).out
    assert take_requests(site) == [("/", 200), ("/1", 200)]
    assert summary.startswith("Stopped waiting")
    assert "127.0.0.2 (3): robots.txt is unreachable" in summary


@pytest.mark.slow
def test_a_host_limit_holds_across_a_restart_and_a_link_check_names_it(tmp_path, options):
    flags = "--check-links", "--max-pages-per-host", 12, *options, "--delay", 0.2
    tree, requests = Tree(40), itertools.count(1)
    restarts = options == ["--delay", 0]  # another frontier would keep the leases for minutes

    def answer(path, headers):
        if restarts and next(requests) == 6:
            crawl.find("jvm").kill()
        return tree(path, headers)

    with serve(answer) as site:
        with Command("crawl", f"{site.url}/0", *flags, cwd=tmp_path) as crawl:
            assert crawl.finish().out.startswith("Stopped at --max-pages-per-host")
        assert ("The topology died" in crawl.err) == restarts
        assert len(site.visits()) == len(exported(tmp_path)) == 12
    report = run("export", "--broken", "--fail", cwd=tmp_path, code=1).err
    assert "the crawl stopped at --max-pages-per-host" in report


@pytest.mark.slow
def test_a_released_folder_is_refreshed_and_then_made_continuous(tmp_path):
    folder = shutil.copytree(Path(old_site.__file__).with_name("format-1"), tmp_path / "crawl")
    old = {record["url"] for record in records(folder)}
    with serve(old_site.answer, port=old_site.PORT) as site:
        run("crawl", "--refresh", "--delay", 0, cwd=tmp_path)
        visited = site.visits().keys()
        assert old < visited
        changed = exported(tmp_path, "--changed").values()
        assert {row["change"] for row in changed} == {"new"}
        assert not old & {row["url"] for row in changed}

        fetched = {each["url"] for each in records(folder) if each["status"] == "FETCHED"}
        take_requests(site)
        interval = "fetchInterval.default=0.05"
        with Command("crawl", "--continuous", "--set", interval, cwd=tmp_path) as crawl:
            crawl.until(lambda: fetched <= site.visits().keys(), "a revisit of every page")
