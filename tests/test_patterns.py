"""A pattern that backtracks costs one link, wherever the user gave it."""

import base64
import json

import pytest

from frontierbolt import patterns
from frontierbolt.parse.hooks import PageHooks
from frontierbolt.parse.reader import PageReader
from frontierbolt.patterns import Pattern, SlowPattern
from frontierbolt.status.checks import as_check
from support.parsing import anchors, read
from support.servers import Fetching
from support.sites import serve

SLOW, LONG = "/(a|aa)+$", f"/{'a' * 80}!"
PACKAGE = "org.apache.stormcrawler.filtering"


@pytest.fixture(autouse=True)
def _short_limits(monkeypatch):
    monkeypatch.setattr(patterns, "_MAX_SECONDS", 0.02)


def filters(folder, name, params):
    entry = {"class": f"{PACKAGE}.regex.{name}", "params": params}
    (path := folder / "filters.json").write_text(json.dumps({f"{PACKAGE}.URLFilters": [entry]}))
    return {"urlfilters.config.file": str(path)}


PLACES = {
    "exclude": lambda _, slow: {"frontierbolt.exclude": [slow]},
    "include": lambda _, slow: {"frontierbolt.include": [slow, "/ok"]},
    "filter": lambda at, slow: filters(at, "RegexURLFilter", {"urlFilters": [f"-{slow}", "+."]}),
    "normaliser": lambda at, slow: filters(
        at, "RegexURLNormalizer", {"urlNormalizers": [{"pattern": slow}]}
    ),
}


@pytest.mark.parametrize("place", PLACES)
def test_the_link_gets_an_error_that_names_the_pattern_until_it_is_corrected(tmp_path, place):
    conf, scope = PLACES[place](tmp_path, SLOW), {"frontierbolt.scope": ["127.0.0.1"]}
    with serve(lambda path, headers: "fine") as site:
        url = site.url + LONG
        page = read(anchors(LONG, "/ok"), url=f"{site.url}/", metadata=scope, conf=conf)
        assert list(page.followed) == [url, f"{site.url}/ok"]
        with Fetching(conf) as fetcher:
            failed = fetcher.get(url, page.followed[url] | scope)
        assert not site.requests
        with Fetching(PLACES[place](tmp_path, "a!" if place == "include" else "zip$")) as fetcher:
            assert fetcher.get(url, failed.metadata).status == "FETCHED"
    reader = PageReader({}, PageHooks())
    record = reader.read(url, base64.b64encode(b""), failed.metadata, failed.status).page.record
    assert (record["status"], record["cause"]) == ("ERROR", "slow_pattern")
    assert SLOW in record["error"]


def test_a_check_is_not_requested_either():
    conf = {"frontierbolt.exclude": [SLOW], "frontierbolt.check.links": True}
    url = as_check(f"http://far.test{LONG}")
    metadata = read(f"<img src=http://far.test{LONG}>", conf=conf).followed[url]
    with Fetching(conf) as fetcher:
        assert fetcher.get(url, metadata).metadata["frontierbolt.cause"] == ["slow_pattern"]


def test_slow_links_use_up_a_reserve_that_other_links_do_not_need(monkeypatch):
    monkeypatch.setattr(patterns, "_RESERVE_SECONDS", 0.05)
    monkeypatch.setattr(patterns, "_REFILL_RATE", 0)
    pattern = Pattern(SLOW)
    for _ in range(5):
        with pytest.raises(SlowPattern):
            pattern.search(LONG)
    assert pattern._reserve == 0
    monkeypatch.setattr(patterns, "_USUAL_SECONDS", 60)  # a busy machine may pause a search
    assert (pattern.search("/aa"), pattern.search("/b")) == (True, False)


def test_a_long_link_that_python_cannot_decide_is_decided():
    link = f"/news/{'word' * 15}.html"
    assert read(anchors(link), conf={"frontierbolt.exclude": [r"/news/(\w+-?)+\.pdf$"]}).followed
