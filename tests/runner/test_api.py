"""`frontierbolt.crawl` on real Storm."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

import psutil
import pytest
from jupyter_client.manager import start_new_kernel

import frontierbolt
from frontierbolt import FrontierboltError
from support.crawls import PATIENCE_SECONDS, is_alive, lines_written, records, until
from support.sites import GrowingTree, Tree, serve

pytestmark = pytest.mark.storm

MANUAL = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
EXAMPLES = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
PARSER = """
from frontierbolt.bolts import ParserBolt

print("imported")

class Marking(ParserBolt):
    def extract(self, page):
        return {"marked": True}
"""


def process_state():
    return (
        [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGCHLD)],
        sys.platform == "linux" and os.sched_getscheduler(0),
        Path.cwd(),
        list(sys.path),
        psutil.Process().children(),
        {thread for thread in threading.enumerate() if "process_request" not in thread.name},
    )


def descendants(process=None):
    return set((process or psutil.Process()).children(recursive=True))


def test_break_and_a_second_call_give_each_page_once(tmp_path, monkeypatch, capfd):
    """The second call is under an event loop. The parser is found only through `sys.path`."""
    (tmp_path / "api_marking.py").write_text(PARSER)
    monkeypatch.syspath_prepend(tmp_path)
    options = {
        "dir": tmp_path / "site",
        "parser": import_module("api_marking").Marking,
        "header": {"X-Key": "hunter2"},
        # Without `continuous`, the interval must not keep the crawl going.
        "settings": {"frontierbolt.pages.file.bytes": 2000, "fetchInterval.default": 0.01},
    }
    capfd.readouterr()
    tree = Tree(200)

    async def the_rest():
        with frontierbolt.crawl(f"{site.url}/0", delay=0, **options) as pages:
            return list(pages), pages.summary

    with serve(tree) as site:
        before, others = process_state(), descendants()
        with frontierbolt.crawl(f"{site.url}/0", delay=0.2, **options) as pages:
            first = [next(pages), next(pages)]
            until(lambda: lines_written(options["dir"]) > 4, "unread records")
            family = descendants() - others
            assert pages.summary is None
        assert not any(map(is_alive, family))
        rest, summary = asyncio.run(the_rest())
        assert process_state() == before

    assert (pages.summary.ending, summary.ending) == ("interrupted", "finished")
    assert pages.summary.queued > summary.queued == 0
    assert pages.summary.fetched + summary.fetched == 200
    assert sorted(page["url"] for page in first + rest) == sorted(tree.urls(site))
    assert all(page["marked"] for page in first + rest)
    assert site.requests[-1].headers["X-Key"] == "hunter2"
    assert str(summary).startswith("Finished after")
    assert any("despite fetchInterval.default" in notice for notice in summary.notices)
    assert capfd.readouterr() == ("", "")


@contextmanager
def notebook(folder):
    """Yield a real kernel's manager, and a function that runs a cell and returns its messages."""
    manager, client = start_new_kernel(startup_timeout=PATIENCE_SECONDS, cwd=folder)

    def run_cell(code, on_message=lambda message: None):
        messages = []

        def receive(message):
            messages.append(message)
            on_message(message)

        reply = client.execute_interactive(code, output_hook=receive, timeout=PATIENCE_SECONDS)
        return reply["content"].get("ename"), messages

    try:
        yield manager, run_cell
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def contents(messages, kind):
    return [message["content"] for message in messages if message["msg_type"] == kind]


@pytest.mark.slow
def test_the_manual_in_a_notebook_with_progress(tmp_path):
    tree = Tree(2)
    with serve(tree) as site, notebook(tmp_path) as (_, run):
        crawl, table, *_ = EXAMPLES
        error, messages = run(
            crawl.replace('"https://example.org/"', f"'{site.url}/0', progress=True")
        )
        assert error is None
        assert run(table + "assert list(table.title) == ['Page 0', 'Page 1']")[0] is None
        assert run("assert table.markdown.notna().all()")[0] is None

    streams = contents(messages, "stream")
    assert {stream["name"] for stream in streams} == {"stdout"}
    printed = "".join(stream["text"] for stream in streams)
    assert printed == f"{site.url}/0 Page 0\n{site.url}/1 Page 1\n2 fetched, 0 left\n"
    assert len(contents(messages, "display_data")) == 1
    shown = [update["data"]["text/plain"] for update in contents(messages, "update_display_data")]
    assert any("pages/s" in text for text in shown)
    assert "2 pages fetched" in shown[-1]
    assert "pages/s" not in shown[-1]


@pytest.mark.slow
def test_the_manuals_hooks_data_and_async_loop_in_a_notebook(tmp_path):
    def listing(sku, following):
        answer = {"next": following, "products": [{"url": f"/news/{sku}", "sku": sku}]}
        return 200, {"Content-Type": "application/json"}, json.dumps(answer)

    pages = {"/api": listing(1, "?page=2"), "/api?page=2": listing(2, None)}
    pages |= {f"/news/{number}": f"<title>Item {number}</title>" for number in (1, 2)}
    pages["/old-lamp"] = 301, {"Location": "/absent"}, ""
    with serve(lambda path, headers: pages.get(path)) as site, notebook(tmp_path) as (_, run):
        hooks, data, adding = (
            code.replace("https://example.org", site.url).replace(") as ", ", delay=0) as ")
            for code in EXAMPLES[2:]
        )
        assert run(f"import frontierbolt\n{hooks}")[0] is None
        assert run("assert titles == {1: 'Item 1', 2: 'Item 2'}")[0] is None
        printed = "".join(stream["text"] for stream in contents(run(data)[1], "stream"))
        assert printed == "REDIRECTION {'sku': 7}\nERROR {'sku': 7}\n"
        assert run(adding)[0] is None
    assert [each["http_status"] for each in records(tmp_path / "news")] == [200, 200, 404]


@pytest.mark.slow
def test_interrupting_a_notebook_stops_the_crawl(tmp_path):
    with serve(Tree(2000)) as site, notebook(tmp_path) as (manager, run):
        kernel, family = psutil.Process(manager.provisioner.pid), set()

        def interrupt(message):
            if message["msg_type"] == "stream" and not family:
                family.update(descendants(kernel))
                manager.interrupt_kernel()

        cell = (
            "import frontierbolt\n"
            f"with frontierbolt.crawl('{site.url}/0') as pages:\n"
            "    for page in pages: print(page['url'], flush=True)"
        )
        error, messages = run(cell, interrupt)
        assert error == "KeyboardInterrupt"
        assert family and not any(map(is_alive, family))
        assert not contents(messages, "display_data")
        assert run("assert pages.summary.ending == 'interrupted'")[0] is None


@pytest.mark.slow
@pytest.mark.parametrize("stage", ["api.child", "frontierbolt.embedded", "flux.Flux"])
def test_ctrl_c_during_start_up_leaves_no_process(tmp_path, stage):
    def reached():
        family.update(running := descendants(script))
        with suppress(psutil.NoSuchProcess):
            return any(stage in " ".join(each.cmdline()) for each in running)

    with serve(Tree(2000)) as site:
        code = f"import frontierbolt\nwith frontierbolt.crawl('{site.url}/0') as p: list(p)"
        family = set()
        with psutil.Popen(
            [sys.executable, "-c", code], cwd=tmp_path, stderr=subprocess.PIPE
        ) as script:
            try:
                until(reached, stage)
            finally:
                script.send_signal(signal.SIGINT)
            assert script.communicate()[1].endswith(b"\nKeyboardInterrupt\n")
    # One that was still starting is killed by its watcher, which must first get a core.
    until(lambda: not any(map(is_alive, family)), "the processes to end", seconds=5)


@pytest.mark.slow
def test_in_a_thread_a_restart_loses_nothing_and_another_thread_can_stop_it(tmp_path):
    tree, seen = GrowingTree(60), set()

    def read():
        with crawl as pages:
            for page in pages:
                seen.add(page["url"])

    with serve(tree) as site, ThreadPoolExecutor(1) as thread:
        crawl = frontierbolt.crawl(f"{site.url}/0", dir=tmp_path, delay=0.1, continuous=True)
        reading = thread.submit(read)
        try:
            until(lambda: seen, "a record")
            next(each for each in descendants() if each.name() == "java").kill()
            tree.stop_growing()
            until(lambda: seen == tree.urls(site), "every page")
        finally:
            crawl.stop()
        reading.result()
    assert any("restarted" in notice for notice in crawl.summary.notices)


@pytest.mark.slow
def test_an_error_comes_after_the_records_before_it(tmp_path):
    seen, others = [], descendants()
    with serve(Tree(2000)) as site, frontierbolt.crawl(f"{site.url}/0", dir=tmp_path) as pages:
        until(lambda: lines_written(tmp_path) > 1, "two records")
        (child,) = set(psutil.Process().children()) - others
        family = descendants(child)
        child.kill()
        until(lambda: not any(map(is_alive, family)), "the end of its processes")
        with pytest.raises(FrontierboltError, match="ended with code -9"):
            for page in pages:
                seen.append(page)
    assert seen == records(tmp_path)
    assert pages.summary is None


@pytest.mark.slow
def test_a_crawl_that_fetches_nothing_raises_after_its_records(tmp_path):
    with serve(Tree(1)) as site, frontierbolt.crawl(f"{site.url}/9", dir=tmp_path) as pages:
        assert next(pages)["http_status"] == 404
        with pytest.raises(FrontierboltError, match="nothing could be fetched"):
            next(pages)
    assert pages.summary.errors == 1
