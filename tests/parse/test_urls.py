import csv
import json
from urllib.parse import unquote_to_bytes

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frontierbolt.parse.links.resolve import Resolver
from frontierbolt.parse.urls import host_of, normalise
from support.parsing import PUBLIC_DATA, needs_public_data

PIECES = [*"/\\.%?#@:[] \t\n|a2eE6é\ud800\0", "..", "%2e", "%25", "%36", "//", "http:", "0x7f"]
awkward = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (" HTTP://A.Test.:80/x#top\n", "http://a.test/x"),
        ("https://user:secret@a.test:8443", "https://a.test:8443/"),
        ("http://bücher.test/é?é", "http://xn--bcher-kva.test/%C3%A9?%C3%A9"),
        ("http://a.test/%7euser/%2f%25/100%", "http://a.test/~user/%2F%25/100%25"),
        ("http://a.test/?b=1&a=&&b=0", "http://a.test/?b=1&a=&&b=0"),
        ("http://a.test/a//b/../c?", "http://a.test/a//c"),
        ("http://a.test/\ud800", "http://a.test/%EF%BF%BD"),
        ("http://0x7f.1../", "http://127.0.0.1/"),
        ("http://[0::1]:81/[x]", "http://[::1]:81/%5Bx%5D"),
        ("http://a.test/\x1b[2J", "http://a.test/%1B%5B2J"),
    ],
)
def test_spelling(written, expected):
    assert normalise(written) == expected


@pytest.mark.parametrize(
    "written",
    ["", "/path", "a.test", "#top", "ftp://a.test/", "blob:http://a.test/", "http://", "http://./"],
)
def test_anything_but_a_web_address_is_none(written):
    assert normalise(written) is None


def test_a_url_beyond_any_use_is_none():
    assert normalise("http://" + "".join(map(chr, range(0x4E00, 0x9FFF))) * 100) is None
    assert normalise("http://a.test/" + "é" * 3000) is None
    assert normalise("http://a.test/#" + "x" * 20_000) == "http://a.test/"


def test_a_host_has_no_port():
    urls = ["http://a.test:81/b:c", "http://[::1]/", "http://[::1]:81/"]
    assert [host_of(url) for url in urls] == ["a.test", "[::1]", "[::1]"]


@settings(max_examples=600, derandomize=True, deadline=None)
@given(st.sampled_from(["", "http://", "http://a.test/"]), awkward)
def test_normalising_is_idempotent(start, rest):
    if (url := normalise(start + rest, "http://base.test/a/b?c")) is not None:
        assert normalise(url) == url
        assert url.isascii() and url.isprintable() and " " not in url


@settings(max_examples=600, derandomize=True, deadline=None)
@given(st.sampled_from(["", "http://", "https://a.test/"]), awkward)
def test_caching_a_link_never_changes_where_it_leads(start, rest):
    for base in "http://a.test/d/one?q=/x/", "http://a.test/d/two", "https://a.test/":
        assert Resolver(base)(start + rest) == normalise(start + rest, base)


@settings(max_examples=600, derandomize=True, deadline=None)
@given(st.text("//..aZ0_~-é\n", max_size=8))
def test_a_plain_path_leads_where_the_url_parser_says(link):
    for base in "http://a.test:81/d//e/one?q=/x/", "http://[::1]/%7Bd/", "https://a.test/":
        assert Resolver(base)(link) == normalise(link, base)


def rows(name):
    lines = (PUBLIC_DATA / name).read_text(encoding="utf-8").split("\n")
    cases = (line for line in lines if line and not line.startswith("#"))
    return list(csv.reader(cases, skipinitialspace=True))


@needs_public_data
def test_the_web_platform_tests():
    cases = json.loads((PUBLIC_DATA / "url-utils/wpt-urltestdata.json").read_bytes())
    cases = [case for case in cases if isinstance(case, dict)]
    assert len(cases) > 800
    for case in cases:
        url = normalise(case["input"], case["base"])
        if case.get("protocol") not in ("http:", "https:") or not case["hostname"].strip("."):
            assert url is None, case
        elif not case["hostname"].endswith(".."):
            host = case["hostname"].removesuffix(".") + (case["port"] and ":" + case["port"])
            expected = f"{case['protocol']}//{host}{case['pathname']}{case['search']}"
            assert unquote_to_bytes(url) == unquote_to_bytes(expected), case
        assert url is None or normalise(url) == url


@needs_public_data
def test_resolving_agrees_with_crawler_commons():
    cases = rows("url-utils/url-resolve.csv")
    assert len(cases) > 20
    for link, base, resolved in cases:
        expected = resolved.partition("#")[0].replace("user:pass@", "").replace("%2f", "%2F")
        assert normalise(link, base) == (expected if expected.startswith("http") else None)


@needs_public_data
def test_normalising_differs_from_crawler_commons_only_on_purpose():
    def with_their_policy(url):
        scheme, _, rest = url.partition("://")
        path, _, query = rest.partition("?")
        path = "/".join(filter(None, path.split("/"))) + "/" * path.endswith("/")
        pairs = sorted(pair.removesuffix("=") for pair in query.split("&") if pair[:1] not in "=")
        return f"{scheme}://{path}{'?' * bool(pairs)}{'&'.join(pairs)}"

    agreed = 0
    for written, theirs in rows("normalizer/weirdToNormalizedUrls.csv"):
        ours = normalise(written)
        if ours == theirs:
            agreed += 1
        elif ours is None:
            assert not written.startswith("http") or theirs == "http:/"
        else:
            assert with_their_policy(ours) == theirs
    assert agreed >= 80
