"""What the summary says about content that a crawl did not get."""

import re
from collections import Counter
from pathlib import Path

import pytest

from frontierbolt.cli.summary import Summary
from frontierbolt.hints import target_flags
from frontierbolt.runner.crawl import _failed_pages
from frontierbolt.runner.events import CrawlResult, Ending
from frontierbolt.runner.state import PageCounts
from support.commands import make_folder, record
from support.parsing import read


@pytest.fixture(autouse=True)
def in_the_folder_c():
    token = target_flags.set(["--dir", "c"])
    yield
    target_flags.reset(token)


def summary(counters, conf=None):
    pages = PageCounts.from_metrics({"parser": {"records_fetched": 10} | counters})
    return "\n".join(Summary(CrawlResult(Ending.FINISHED, pages), Path("c"), conf or {}).lines())


@pytest.mark.parametrize(
    ("counter", "phrase"),
    [
        ("empty_shells", "--render"),
        ("pdfs_skipped", '3 PDFs skipped; to read PDFs, run `pip install ".[pdf]"`'),
        ("incomplete", "export --fields url,incomplete --dir c"),
        ("fields_noindex", "fields of 3 pages were withheld"),
        ("fields_noindex", "crawl --refresh --set http.robots.meta.skip=true"),
        ("parse_exception", "parsing failed on 3 pages"),
    ],
)
def test_missing_content_is_reported(counter, phrase):
    assert phrase in summary({counter: 3})
    assert phrase not in summary({})


@pytest.mark.parametrize(
    ("each", "fields", "named"),
    [
        ("", ["a-b=h1", "a_b=h2", "c[]=li", "d[]=dd"], ["--field a_b=h2", "--field 'd[]=dd'"]),
        ("li", ["a=b::number", "b=h1", "c=:root h1"], ["--field b=h1"]),
        ("li", ["a=i::number"], ["--field a=i::number"]),
        (".product", ["a=b", "c=:root h2"], ["--field 'c=:root h2'", "--each .product"]),
    ],
)
def test_a_selector_that_matched_on_no_page_is_named(each, fields, named):
    conf = {"frontierbolt.each": each, "frontierbolt.fields": fields}
    pages = "<h1>Shop</h1><li><i>Ask</i><li><b>0</b>", "<p>About us"
    counters = sum((read(page, conf=conf).counts() for page in pages), Counter())
    shown = summary(counters, conf)
    assert re.findall("no match +(.*) matched nothing.* on 2 pages", shown) == named


def test_no_selector_is_blamed_if_no_page_was_read():
    conf = {"frontierbolt.fields": ["a=h1"], "frontierbolt.json.ld": True}
    unmodified = read(conf=conf, metadata={"fetch.statusCode": ["304"]}).counts()
    hidden = read("<meta name=robots content=noindex><h1>Shop", conf=conf).counts()
    assert "no match" not in summary(unmodified + hidden, conf)
    assert "--json-ld matched nothing" in summary(read("<h1>Shop", conf=conf).counts(), conf)


def test_pages_that_the_indexer_did_not_store_are_reported():
    pages = PageCounts.from_metrics({"indexer": {"pages_refused": 2}})
    lines = Summary(CrawlResult(Ending.FINISHED, pages), Path("c")).lines()
    assert "the indexer failed on 2 pages" in "\n".join(lines)
    assert "indexer" not in summary({})


def test_render_is_not_suggested_for_a_few_pages_or_when_it_is_on():
    assert "--render" not in summary({"empty_shells": 1})
    assert "--render" not in summary({"empty_shells": 9}, {"frontierbolt.render": True})


def test_a_hook_that_fails_on_every_page_is_not_a_failure_to_fetch(tmp_path):
    gone = [record(f"http://a.test/{n}", "ERROR", http_status=404, error="404") for n in range(9)]
    make_folder(tmp_path, [record("http://a.test/", "ERROR", error="KeyError: 'x'"), *gone])
    failed = _failed_pages(CrawlResult(Ending.FINISHED), tmp_path / "pages")
    result = CrawlResult(Ending.FINISHED, failed_pages=failed)
    failure = Summary(result, tmp_path, {"frontierbolt.crawl.parser": "my:Parser"}).failure()
    assert failure.startswith("parsing or a hook of my:Parser failed on every page")
    assert "http://a.test/: KeyError: 'x'" in failure
