"""Code that steers a crawl on real Storm: hooks from a script, `add`, data and `async for`."""

import asyncio
import json
import subprocess
import sys
import time

import psutil
import pytest

import frontierbolt
from frontierbolt import FrontierboltError
from support import commands
from support.crawls import lines_written, until
from support.sites import Tree, serve

pytestmark = [pytest.mark.storm, pytest.mark.slow]

SCRIPT = """
import json, sys
import frontierbolt
from frontierbolt.bolts import FetcherBolt

SITE, SHOP = sys.argv[1], "north"

class Signing(FetcherBolt):
    def prepare_request(self, request):
        request.headers["X-Shop"] = SHOP
        return super().prepare_request(request)

def discover(page):
    if "/api" in page.url:
        answer = json.loads(page.content)
        yield answer["next"]
        yield from ((f"/item/{sku}", {"sku": sku}) for sku in answer["items"])

def store(records, gone):
    with open("indexed", "a") as file:
        file.writelines(each["url"] + "\\n" for each in records)

with frontierbolt.crawl(
    {f"{SITE}/api/0": "first", f"{SITE}/old": {"sku": 100}, f"{SITE}/gone": {"sku": 101}},
    extract=lambda page: {"shop": SHOP, "seen": page.record.get("data")},
    follow=lambda url, page: not url.endswith("/item/5"),
    discover=discover, fetcher=Signing, indexer=store,
    delay=0, warc=True, refresh=len(sys.argv) > 2,
) as pages:
    print(json.dumps([list(pages), pages.summary.notices]))
"""


def shop(path, headers):
    _, kind, number = [*path.split("/"), ""][:3]
    if kind == "api":
        page = int(number)
        answer = {"items": [2 * page, 2 * page + 1], "next": str(page + 1) if page < 2 else None}
        return 200, {"Content-Type": "application/json"}, json.dumps(answer)
    if kind == "item":
        unchanged = headers.get("If-None-Match")
        return (304, {}, "") if unchanged else (200, {"ETag": '"1"'}, f"<title>{number}</title>")
    return (301, {"Location": "/item/100"}, "") if kind == "old" else None


def data_by_path(site, records):
    return {each["url"].removeprefix(site.url): each.get("data") for each in records}


def test_a_scripts_hooks_and_data_last_through_refresh_and_reparse(tmp_path):
    def run_script(*arguments):
        command = [sys.executable, "script.py", site.url, *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)

    expected = {f"/item/{sku}": {"sku": sku} for sku in (0, 1, 2, 3, 4, 100)}
    expected |= {"/api/0": "first", "/api/1": None, "/api/2": None}
    expected |= {"/old": {"sku": 100}, "/gone": {"sku": 101}}
    (tmp_path / "script.py").write_text(SCRIPT)
    with serve(shop) as site:
        first, _ = run_script()
        indexed = (tmp_path / "indexed").read_text().split()
        second, notices = run_script("refresh")

    assert data_by_path(site, first) == data_by_path(site, second) == expected
    assert sorted(indexed) == sorted(each["url"] for each in first if each["status"] == "FETCHED")
    assert {request.headers["X-Shop"] for request in site.requests} == {"north"}
    # The same hooks are not taken for new ones, which would need every page again.
    assert {each["http_status"] for each in second if "/item/" in each["url"]} == {304}
    assert not any("Changed" in notice for notice in notices)

    (tmp_path / "script.py").unlink()
    commands.run("reparse", "--dir", tmp_path / "crawl", "--field", "name=title")
    pages = list(frontierbolt.read_pages(tmp_path / "crawl"))
    assert data_by_path(site, pages) == expected
    items = [each for each in pages if "/item/" in each["url"]]
    assert all((each["shop"], each["seen"]) == ("north", each["data"]) for each in items)
    assert {each["name"] for each in items} == {"0", "1", "2", "3", "4", "100"}


def test_the_crawl_waits_for_a_slow_loop_and_a_finished_one_takes_more(tmp_path):
    tree, options = Tree(6, branches=0), {"dir": tmp_path, "delay": 0}
    with serve(tree) as site:
        with frontierbolt.crawl({f"{site.url}/0": 0}, max_pages=3, **options) as pages:
            read = []
            for page in pages:
                read.append(page["data"])
                time.sleep(2)  # the crawl has long had nothing to do
                pages.add({f"{site.url}/{page['data'] + 1}": page["data"] + 1})
            with pytest.raises(FrontierboltError, match="has ended, with 1 added URL not stored"):
                pages.add(f"{site.url}/5")
        assert (read, pages.summary.ending, pages.summary.queued) == ([0, 1, 2], "limit", 1)

        with frontierbolt.crawl(max_pages=-1, **options) as pages:
            until(lambda: pages.summary, "the end, with no record read")
            assert [page["data"] for page in pages][-1] == 3
        with frontierbolt.crawl(**options) as pages:  # with nothing to fetch
            pages.add([f"{site.url}/0", (f"{site.url}/4", 4)])
            assert [page["data"] for page in pages] == [4]
        with frontierbolt.crawl(retry=True, **options) as retried:  # with no errors
            retried.add({f"{site.url}/5": 5})
            assert [page["data"] for page in retried] == [5]
    assert (pages.summary.ending, pages.summary.fetched) == ("finished", 1)
    assert any("in the crawl already" in notice for notice in pages.summary.notices)
    assert set(site.visits().values()) == {1}


def test_async_for_lets_other_tasks_run_and_a_cancelled_wait_loses_nothing(tmp_path):
    tree, ticks = Tree(40), []

    async def tick():
        while True:
            ticks.append(lines_written(tmp_path))
            await asyncio.sleep(0.01)

    async def main():
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.01), frontierbolt.crawl(f"{site.url}/0", dir=tmp_path):
                pass
        assert psutil.Process().children() == children

        ticking, urls = asyncio.create_task(tick()), []
        async with frontierbolt.crawl(f"{site.url}/0", dir=tmp_path, delay=0) as pages:
            assert ticks
            while len(urls) < 20:
                waiting = asyncio.ensure_future(anext(pages))
                await asyncio.sleep(0)
                waiting.cancel()
                await asyncio.wait([waiting])
                urls.append((await anext(pages))["url"])
            pages.add(f"{site.url}/absent")
            urls += [page["url"] async for page in pages]
        ticking.cancel()
        return urls, pages.summary

    children = psutil.Process().children()
    with serve(tree) as site:
        urls, summary = asyncio.run(main())
    assert sorted(urls) == sorted([*tree.urls(site), f"{site.url}/absent"])
    assert summary.ending == "finished"
    assert ticks.count(0) > 10  # while Storm was starting
