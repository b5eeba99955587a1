"""`crawl --indexer`, with the indexer of docs/indexing.md."""

import re
import signal
import sqlite3
from collections import deque
from contextlib import closing, suppress
from pathlib import Path

import pytest

import frontierbolt
from support.crawls import Command, run
from support.parsing import anchors
from support.sites import serve

MANUAL = (Path(__file__).parents[2] / "docs/indexing.md").read_text()


@pytest.fixture
def project(tmp_path):
    (tmp_path / "titles.py").write_text(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1])
    return tmp_path


def titles(project):
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(project / "titles.db")) as db:
        return {url.rpartition("/")[2]: title for url, title in db.execute("SELECT * FROM titles")}
    return {}


@pytest.mark.storm
@pytest.mark.slow
def test_a_page_that_fails_for_a_while_keeps_its_row_and_is_fetched_again(project):
    failures, rows_meanwhile = [(500, {}, "")] * 3, []
    answers = {
        "/flaky": deque(["<title>Before</title>", *failures, "<title>After</title>"]),
        "/removed": deque(["<title>Removed</title>", None]),
        "/": deque([f"<title>Home</title>{anchors('flaky', 'removed')}"]),
    }

    def answer(path, headers):
        script = answers.get(path, [None])
        if path == "/flaky":
            rows_meanwhile.append(titles(project).get("flaky"))
        return script.popleft() if len(script) > 1 else script[0]

    flags = ["--continuous", "--delay", 0, "--indexer", "titles:Titles"]
    for setting in "fetchInterval.default", "fetchInterval.fetch.error":
        flags += ["--set", f"{setting}=0.03"]
    flags += ["--set", "urlfrontier.backoff.base.secs=1"]
    with serve(answer) as site, Command("crawl", site.url, *flags, cwd=project) as crawl:
        expected = {"": "Home", "flaky": "After"}
        crawl.until(lambda: titles(project) == expected, "the page to recover", seconds=120)
        crawl.process.send_signal(signal.SIGINT)
        crawl.finish(130)
    assert rows_meanwhile[:5] == [None, *["Before"] * 4]


@pytest.mark.storm
@pytest.mark.slow
def test_a_refresh_with_a_new_indexer_fills_its_store_in_spite_of_validators(project, monkeypatch):
    def answer(path, headers):
        if headers.get("If-None-Match"):
            return 304, {}, ""
        return (200, {"ETag": '"1"'}, "<title>Home</title>") if path == "/" else None

    monkeypatch.chdir(project)
    monkeypatch.syspath_prepend(project)
    from titles import Titles

    with serve(answer) as site:
        run("crawl", site.url, "--delay", 0, cwd=project)
        with frontierbolt.crawl(refresh=True, indexer=Titles) as pages:
            list(pages)
    assert titles(project) == {"": "Home"}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent:Titles", "--indexer absent:Titles: cannot import it"),
        ("json:JSONDecoder", "no subclass of frontierbolt.bolts.IndexerBolt named JSONDecoder"),
        ("frontierbolt.bolts:IndexerBolt", "define `store(self, records, gone)`"),
    ],
)
def test_a_wrong_indexer_is_refused_before_anything_is_written(tmp_path, name, message):
    result = run("crawl", "http://127.0.0.1:1/", "--indexer", name, cwd=tmp_path, code=2)
    assert message in result.err
    assert not (tmp_path / "crawl").exists()
