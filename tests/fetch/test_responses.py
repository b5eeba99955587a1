"""What each kind of answer becomes, and the limits on time and size."""

import base64
import gzip
import tracemalloc
import zlib

import brotli
import pytest

from frontierbolt.fetch.encodings import decode
from frontierbolt.testing import BoltHost
from support.servers import ROBOTS, Fetching, Site, dripping, in_turn, reply, secure_site
from support.tls import Authority

TEXT = b"<p>" + b"word " * 1000
DATE = "Wed, 15 Nov 2023 12:00:00 GMT"
ENCODERS = {"gzip": gzip.compress, "deflate": zlib.compress, "br": brotli.compress}


def fetch(answer, config=(), metadata=None, path="/a"):
    with Site({path: answer}) as site, Fetching(config) as fetcher:
        return fetcher.get(site.url + path, metadata)


@pytest.mark.parametrize(
    ("code", "status"),
    [
        *((code, "FETCHED") for code in (200, 203)),
        *((code, "ERROR") for code in (404, 410)),
        *((code, "FETCH_ERROR") for code in (302, 403, 429, 500, 503)),
    ],
)
def test_statuses(code, status):
    result = fetch(reply(code, "text"))
    assert (result.status, result.metadata["fetch.statusCode"]) == (status, [str(code)])
    assert result.body == (b"text" if status == "FETCHED" else b"")


@pytest.mark.parametrize(
    ("location", "target"),
    [
        ("../b?x=%2F y", "../b?x=%2F y"),
        ("/caf\xc3\xa9", "/caf%C3%A9"),
        ("/caf\xe9", "/caf%E9"),
        ("http://me:pw@a.test/", "http://a.test/"),
    ],
)
def test_a_redirect_is_reported_and_not_followed(location, target):
    with Site({"/a": reply(301, Location=location)}) as site, Fetching() as fetcher:
        result = fetcher.get(f"{site.url}/a")
    assert (result.status, result.metadata["_redirTo"]) == ("REDIRECTION", [target])
    assert site.paths == [ROBOTS, "/a"]


@pytest.mark.parametrize("url", ["ftp://a.test/", "file:///a", "data:,a", "a.test", "http://"])
def test_only_http_and_https_are_fetched(url):
    with Fetching() as fetcher:
        result = fetcher.get(url)
    assert (result.status, result.metadata["error.cause"]) == ("ERROR", ["malformed URL"])


def test_a_request_keeps_its_escapes_and_carries_no_cookie():
    with Site({ROBOTS: reply(404, Set_Cookie="a=b")}) as site:
        with Fetching(names={"a.test": "127.0.0.1"}) as fetcher:
            fetcher.get(f"http://a.test:{site.port}/a%2Fb//c?z=%26&a=+#top")
        assert site.paths[1] == "/a%2Fb//c?z=%26&a=+"
        assert "Cookie" not in site.requests[1].headers


@pytest.mark.parametrize(
    ("config", "agent"),
    [
        ({}, "frontierbolt (web crawler)"),
        (
            {"http.agent.name": "mine", "http.agent.version": 2, "http.agent.url": "http://a.test"},
            "mine/2 (web crawler; http://a.test)",
        ),
        ({"http.agent": "Just this"}, "Just this"),
    ],
)
def test_the_user_agent(config, agent):
    with Site() as site, Fetching(config) as fetcher:
        fetcher.get(site.url)
    assert [visit.headers["User-Agent"] for visit in site.requests] == [agent, agent]


def test_only_useful_headers_are_kept_unless_more_are_asked_for():
    answer = reply(
        Server="caf\xe9", X_Robots_Tag="noindex", x_robots_tag="nofollow", CSP="x" * 20000
    )
    metadata = fetch(answer).metadata
    assert metadata.keys() == {
        *("fetch.statusCode", "fetch.time", "protocol.content-type", "protocol.x-robots-tag")
    }
    assert metadata["protocol.x-robots-tag"] == ["noindex", "nofollow"]
    for wanted in "Server", "*":
        metadata = fetch(answer, {"frontierbolt.fetcher.headers": wanted}).metadata
        assert metadata["protocol.server"] == ["café"]


def test_an_archive_gets_the_exchange_as_it_was():
    answer = reply(404, "gone", Server="caf\xe9")
    result = fetch(answer, {"frontierbolt.warc": True})
    assert result.metadata["protocol._response.headers_"][0].encode("latin-1") + b"gone" == answer
    assert result.metadata["protocol._request.headers_"][0].startswith("GET /a HTTP/1.1\r\nHost")
    assert result.body == b"gone"


def test_an_earlier_attempt_leaves_no_trace():
    stale = [
        "_redirto",
        "error.cause",
        "fetch.exception",
        "frontierbolt.postponed",
        "protocol.etag",
    ]
    result = fetch(reply(), metadata={key: ["old"] for key in [*stale, "depth"]})
    assert [key for key, values in result.metadata.items() if values == ["old"]] == ["depth"]


def test_validators_survive_an_error_and_a_304_loses_nothing():
    answers = in_turn(
        reply(body="one", ETag='"1"', Last_Modified=DATE, Content_Type="text/plain"),
        reply(500, ETag='"oops"'),
        b"HTTP/1.1 304 Not Modified\r\n\r\n",
    )
    with Site({"/a": answers}) as site, Fetching() as fetcher:
        first = result = fetcher.get(f"{site.url}/a", {"mine": ["kept"]})
        for _ in range(2):
            result = fetcher.get(f"{site.url}/a", result.metadata)
    assert "If-None-Match" not in site.requests[1].headers
    sent = site.requests[-1].headers
    assert (sent["If-None-Match"], sent["If-Modified-Since"]) == ('"1"', DATE)
    assert (result.status, result.body) == ("FETCHED", b"")
    changed = {"fetch.statusCode": ["304"], "fetch.time": result.metadata["fetch.time"]}
    assert result.metadata == first.metadata | changed


def test_the_schedulers_date_is_a_validator_and_a_broken_one_is_not_sent():
    metadata = {"last-modified": ["2023-11-15T12:00:00Z"], "protocol.etag": ["a\r\nX-More: b"]}
    with Site() as site, Fetching() as fetcher:
        assert fetcher.get(site.url, metadata).status == "FETCHED"
    assert site.requests[1].headers["If-Modified-Since"] == DATE
    assert not site.requests[1].headers.keys() & {"If-None-Match", "X-More"}


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        *((name, encode(TEXT)) for name, encode in ENCODERS.items()),
        ("deflate", zlib.compress(TEXT, wbits=-15)),
        ("X-GZIP", gzip.compress(TEXT[:9]) + gzip.compress(TEXT[9:]) + b"\n\0"),
        ("gzip, br", brotli.compress(gzip.compress(TEXT))),
        ("utf-8", TEXT),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_content_encodings(encoding, body):
    result = fetch(reply(body=body, Content_Encoding=encoding))
    assert result.body == TEXT
    assert "protocol.http.trimmed" not in result.metadata


@pytest.mark.parametrize("encoding", ENCODERS)
def test_a_bomb_is_cut_without_being_unpacked(encoding):
    options = {"quality": 1} if encoding == "br" else {}
    bomb = ENCODERS[encoding](bytes(20_000_000), **options)
    tracemalloc.start()
    try:
        assert decode(bomb, encoding, 100_000) == (bytes(100_000), False)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_an_endless_body_is_cut_even_if_it_unpacks_to_nothing():
    head = b"HTTP/1.1 200 OK\r\nContent-Encoding: deflate\r\n\r\n"
    empty_blocks = b"\x00\x00\x00\xff\xff" * 1000
    result = fetch(dripping(head, empty_blocks, 0), {"http.content.limit": 50_000})
    assert (result.body, result.metadata["protocol.http.trimmed"]) == (b"", ["true"])


@pytest.mark.parametrize(
    "answer",
    [
        [],
        [b"\x1b[2Jnot\r\nHTTP\r\n\r\n"],
        [reply(body=TEXT)[:-1]],
        *(reply(body=TEXT, Content_Encoding=name) for name in ("gzip", "br", "zstd")),
        reply(body=TEXT, Content_Encoding="gzip," * 9),
    ],
    ids=["nothing", "not HTTP", "cut short", "not gzip", "not br", "zstd", "layers"],
)
def test_a_broken_answer_is_a_fetch_error_with_a_printable_cause(answer):
    result = fetch(answer)
    assert (result.status, result.body) == ("FETCH_ERROR", b"")
    assert result.metadata["fetch.exception"]
    assert result.metadata["error.message"][0].isprintable()


def test_a_malformed_error_page_keeps_its_status():
    answer = reply(404, TEXT, Content_Encoding="gzip")
    assert fetch(answer, {"frontierbolt.warc": True}).status == "ERROR"


def test_an_error_pages_body_is_not_waited_for():
    assert fetch(dripping(b"HTTP/1.1 410 Gone\r\n\r\n")).status == "ERROR"


def test_a_page_is_fetched_over_tls_from_a_trusted_site(tmp_path, monkeypatch):
    authority = Authority(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.certificate))  # read as the process starts
    config = {"fetcher.server.delay": 0, "frontierbolt.private.allow": "127.0.0.1"}
    with (
        secure_site(authority, {"/a": reply(body=TEXT)}) as site,
        BoltHost("frontierbolt.bolts.FetcherBolt", ["url"], config=config) as host,
    ):
        host.outcome(host.send([f"https://127.0.0.1:{site.port}/a"]))
    _, content, _, status = host.emitted[0].values
    assert (status, base64.b64decode(content)) == ("FETCHED", TEXT)


def test_a_certificate_that_is_not_trusted_is_named(tmp_path):
    with secure_site(Authority(tmp_path)) as site, Fetching() as fetcher:
        result = fetcher.get(f"https://127.0.0.1:{site.port}/")
    assert "bad certificate" in result.metadata["frontierbolt.postponed"][0]
    assert site.paths == []
