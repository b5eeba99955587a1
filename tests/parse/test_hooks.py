"""`discover`, and which of the user's code the parser takes for a hook."""

import itertools
import json

import pytest

from frontierbolt import SettingsError
from frontierbolt.bolts import ParserBolt
from frontierbolt.parse.hooks import PageHooks
from frontierbolt.status.data import data_in
from frontierbolt.testing import BoltHost
from support.parsing import FIELDS, SITE, anchors, fetch, read

A, B = f"{SITE}/a", f"{SITE}/b"


def followed(result):
    return {url: data_in(own or {}) for url, own in result.followed.items()}


@pytest.mark.parametrize(
    ("returned", "expected"),
    [
        (None, {}),
        ("/a", {A: None}),
        (["a#top", None, B, "/page"], {A: None, B: None}),
        (("/a", "/b"), {A: None, B: None}),
        (("/a", {"n": 1}), {A: {"n": 1}}),
        (iter([("/a", "text"), ["/b", [1]], "/a"]), {A: "text", B: [1]}),
        ({"/a": 0, "/b": None}, {A: 0, B: None}),
    ],
)
def test_what_discover_may_return(returned, expected):
    result = read("{}", kind="application/json", discover=lambda page: returned)
    assert followed(result) == expected
    assert result.page.record["outlinks"] == list(expected)


@pytest.mark.parametrize(
    ("returned", "complaint"),
    [
        ([7], "discover returned 7: return URLs"),
        ([("/a", object())], "'/a', but its data is not JSON (it holds a object)"),
        ([("/a", "x" * 70_000)], "its data is over 64 KiB"),
        (itertools.repeat("/" + "a" * 999), "over 16 MiB"),
    ],
    ids=["number", "object", "large", "endless"],
)
def test_a_wrong_answer_is_the_pages_error(returned, complaint):
    result = read(anchors("/b"), discover=lambda page: returned)
    assert complaint in result.page.record["error"]
    assert (result.status, result.followed) == ("ERROR", {})


@pytest.mark.parametrize(
    ("conf", "reason"),
    [
        ({"frontierbolt.max.depth": 1}, "depth"),
        ({"frontierbolt.exclude": ["/a"]}, "excluded"),
        ({"parser.emitOutlinks.max.per.page": 0}, "too_many"),
    ],
)
def test_the_limits_apply(conf, reason):
    result = read(conf=conf, discover=lambda page: ["/a", "http://other.test/"])
    assert result.page.record["dropped"] == {reason: [A], "scope": ["http://other.test/"]}
    assert not result.followed


def test_follow_sees_a_discovered_link():
    result = read(discover=lambda page: [A, B], follow=lambda url, page: url == A)
    assert (followed(result), result.page.record["dropped"]) == ({A: None}, {"filter": [B]})


def test_discover_adds_data_to_the_pages_own_links_and_overrules_nofollow():
    markup = '<base href="/x/"><a href="/a">a</a><a rel="nofollow" href="/b">b</a>'

    def discover(page):
        return [*((url, {"from": page.url}) for url in page.record["outlinks"]), "c"]

    result = read(markup, discover=discover)
    data = {"from": f"{SITE}/page"}
    assert followed(result) == {A: data, B: data, f"{SITE}/x/c": None}
    assert "dropped" not in result.page.record and not result.drops


def test_discover_works_on_a_noindex_page_and_with_links_switched_off():
    headers = {"protocol.x-robots-tag": ["noindex, nofollow"]}
    conf = {"parser.emitOutlinks": False}
    result = read(anchors("/b"), metadata=headers, conf=conf, discover=lambda page: "/a")
    assert followed(result) == {A: None}


def test_discover_sees_only_pages_with_content():
    for status, code in ("ERROR", "404"), ("FETCHED", "304"):
        result = read(status=status, metadata={"fetch.statusCode": [code]}, discover=lambda _: A)
        assert not result.followed


class Paging(ParserBolt):
    def discover(self, page):
        yield from super().discover(page) or ()
        yield json.loads(page.content)["next"], {"page": 2}


class WithHelper(ParserBolt):
    def discover(self, page):
        return ["a keyword"]

    def extract(self, page):
        return {"keywords": [word for _ in "1" for word in self.discover(page)]}


class WithOtherArguments(ParserBolt):
    def discover(self, text, language):
        raise AssertionError


class WithFlag(ParserBolt):
    discover = True


def test_a_discovered_link_is_in_the_page_tuple(tmp_path):
    with BoltHost(Paging, FIELDS, config={"frontierbolt.pages.dir": str(tmp_path)}) as host:
        assert host.outcome(host.send(fetch('{"next": "/a"}', kind="application/json"))) == "ack"
    assert host.emitted[0].values[3] == [[A, {"frontierbolt.data": ['{"page":2}']}]]


@pytest.mark.parametrize("cls", [WithHelper, WithOtherArguments, WithFlag])
def test_a_subclasss_own_member_named_discover_is_no_hook(cls):
    hooks = PageHooks.of(cls.__new__(cls), {})
    result = read(anchors("/a"), **hooks._asdict())
    assert (result.status, followed(result)) == ("FETCHED", {A: None})


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("absent_module:f", "extract absent_module:f: cannot import it"),
        ("json:absent", r"extract json:absent must be a function that takes \(page\)"),
        ("asyncio:sleep", "is not async"),
    ],
)
def test_a_setting_that_names_no_usable_function_is_refused(name, complaint):
    with pytest.raises(SettingsError, match=complaint):
        PageHooks.of(None, {"frontierbolt.hooks.extract": name})
