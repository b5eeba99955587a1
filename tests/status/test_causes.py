"""Every failure and postponement has a code, and one from before there were codes gets the same."""

import base64
import socket
import time

import pytest

from frontierbolt.parse.hooks import PageHooks
from frontierbolt.parse.reader import PageReader
from frontierbolt.status.causes import cause_in, cause_of
from frontierbolt.status.outcome import CAUSE, Cause, as_error
from support.parsing import read
from support.servers import Fetching
from support.sites import serve

ONE_TRY = {"max.fetch.errors": 1, "http.timeout": 500}
PAGES = {
    "/robots.txt": "User-agent: *\nDisallow: /no",
    "/fault": (500, {}, ""),
    "/self": (302, {"Location": "/self"}, ""),
    "/bad": (302, {"Location": "http://bad:port/"}, ""),
    "/deep": "<div>" * 3000,
}


def answer(path, headers):
    if path == "/slow":
        time.sleep(1.5)
    return PAGES.get(path)


def without(mapping, key):
    return {name: value for name, value in mapping.items() if name != key}


def test_an_error_has_the_same_cause_by_its_code_and_by_its_released_sentence():
    reader = PageReader(ONE_TRY, PageHooks())
    with serve(answer) as site, Fetching(ONE_TRY) as fetcher:
        expected = {
            f"{site.url}/gone": "http",
            f"{site.url}/fault": "http",
            f"{site.url}/no": "robots",
            f"{site.url}/self": "redirect_loop",
            f"{site.url}/bad": "bad_redirect",
            f"{site.url}/deep": "parsing",
            f"{site.url}/slow": "timeout",
            "ftp://site.test/": "malformed_url",
        }
        for url, code in expected.items():
            fetched = fetcher.get(url)
            body = base64.b64encode(fetched.body).decode()
            page = reader.read(url, body, fetched.metadata, fetched.status).page
            assert (page.record["cause"], page.metadata[CAUSE]) == (code, [code])
            assert cause_of(without(page.record, "cause")) == code
            assert cause_of(page.record | {"error": "reworded"}) == code


def test_a_postponement_has_a_cause_until_the_next_attempt():
    pages = {"/busy": (429, {"Retry-After": "600"}, ""), "/": "fine"}
    with socket.socket() as closed, serve(lambda path, headers: pages.get(path)) as site:
        closed.bind(("127.0.0.2", 0))
        dead = "http://{}:{}".format(*closed.getsockname())
        with Fetching() as fetcher:
            down = [fetcher.get(f"{dead}/{n}").metadata for n in range(2)]
            assert cause_in(fetcher.get(f"{site.url}/", down[0]).metadata) is None
            fetcher.get(f"{site.url}/busy")
            paused = fetcher.get(f"{site.url}/").metadata
        with Fetching({"http.proxy": dead}) as fetcher:
            proxy = fetcher.get(f"{site.url}/").metadata
        with Fetching({"frontierbolt.private.allow": []}) as fetcher:
            private = fetcher.get(f"{site.url}/").metadata
    found = [*down, paused, private]
    expected = [Cause.UNREACHABLE, Cause.UNREACHABLE, Cause.BACKOFF, Cause.PRIVATE_ADDRESS]
    assert [metadata[CAUSE] for metadata in found] == [[cause] for cause in expected]
    assert [cause_in(without(metadata, CAUSE)) for metadata in found] == expected
    assert cause_in(proxy) is Cause.PROXY


@pytest.mark.parametrize(
    ("sentence", "cause"),
    [
        ("the host is busy", Cause.BUSY),
        ("robots.txt sets a Crawl-delay of 600 s", Cause.CRAWL_DELAY),
        ("robots.txt has not arrived yet", Cause.ROBOTS_PENDING),
        ("robots.txt is unreachable: HTTP 503", Cause.UNREACHABLE),
        ("robots.txt is unreachable: bad certificate (self-signed)", Cause.CERTIFICATE),
        ("on a host that is at --max-pages-per-host", Cause.HOST_LIMIT),
        ("left for a crawl without --retry", Cause.NOT_RETRIED),
    ],
)
def test_a_url_that_an_earlier_release_postponed(sentence, cause):
    assert cause_in({"frontierbolt.postponed": [sentence]}) is cause


def test_a_hooks_own_words_are_not_taken_for_the_fetchers():
    old = {"status": "ERROR", "http_status": 200, "error": "private address: from a hook"}
    assert cause_of(old) is Cause.PARSING


def test_a_users_field_named_cause_is_kept_apart_from_ours():
    conf = {"frontierbolt.fields": ["cause=h1"]}
    record = read("<h1>robots</h1>", conf=conf).page.record
    assert (record["cause"], cause_of(record)) == ("robots", None)

    refused = as_error(record, Cause.STORE_REFUSED, "too long")
    assert (refused["cause"], cause_of(refused)) == ("robots", Cause.STORE_REFUSED)

    metadata = {"fetch.statusCode": ["404"], "error.cause": ["HTTP 404"]}
    for failed in read(status="ERROR", metadata=metadata, conf=conf), read("<b>" * 3000, conf=conf):
        assert "cause" not in failed.page.record
        assert failed.page.record["frontierbolt.cause"] == cause_of(failed.page.record)
