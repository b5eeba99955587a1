"""Responses that break the rules in ways that browsers and curl put up with."""

import gzip

import pytest

from support.servers import ROBOTS, Fetching, Site, dripping, gaps, in_turn, reply

PAGE = b"<p>the whole page"
OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n"
COOKIES = {"http.use.cookies": True}
TRIMMED = "protocol.http.trimmed"


def fetch(answer, config=(), metadata=None):
    with Site({"/a": answer}) as site, Fetching(config) as fetcher:
        return fetcher.get(f"{site.url}/a", metadata)


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


UNTIDY = {
    "bytes after the body": reply(body=PAGE) + b"\r\n<!-- cached -->",
    "a space in a name": reply(body=PAGE, **{"Cache Control": "x"}),
    "a space before the colon": reply(body=PAGE, **{"X-A ": "x"}),
    "150 headers": reply(body=PAGE, **{f"X-{number}": number for number in range(150)}),
    "a repeated length": reply(body=PAGE, content_length=len(PAGE)),
    "a folded header": reply(body=PAGE, X_A="one\r\n two"),
    "a length and chunks": CHUNKED + b"Content-Length: 3\r\n\r\n" + chunk(PAGE) + chunk(b""),
    "a trailer": CHUNKED + b"\r\n" + chunk(PAGE) + b"0\r\nContent-Encoding: gzip\r\n\r\n",
    "bare line feeds": b"HTTP/1.0 200 OK\nContent-Type: text/html\n\n" + PAGE,
    "no reason": b"HTTP/1.1 200\r\n\r\n" + PAGE,
    "early hints": b"HTTP/1.1 103 Hints\r\nContent-Encoding: br\r\n\r\n" + reply(body=PAGE),
}


@pytest.mark.parametrize("name", UNTIDY)
def test_an_untidy_response_is_read(name):
    result = fetch([UNTIDY[name]])
    assert (result.status, result.body, TRIMMED in result.metadata) == ("FETCHED", PAGE, False)


@pytest.mark.parametrize("code", [204, 304])
def test_a_body_where_none_belongs_spoils_neither_this_response_nor_the_next(code):
    with Site({"/a": reply(code, PAGE)}) as site, Fetching() as fetcher:
        results = fetcher.get_all([f"{site.url}/a", f"{site.url}/b"])
    assert [(r.status, r.body) for r in results] == [
        ("FETCHED", b""),
        ("FETCHED", b"<title>/b</title>"),
    ]


@pytest.mark.parametrize(
    "rest",
    [
        b"\r\n" + chunk(PAGE),
        b"\r\n" + chunk(PAGE)[:-2],
        b"\r\n" + chunk(PAGE) + b"<!-- not a chunk -->\r\n",
        b"Content-Encoding: gzip\r\n\r\n" + chunk(gzip.compress(PAGE)),
    ],
    ids=["no last chunk", "no line end", "text for a last chunk", "gzip"],
)
def test_a_page_without_its_last_chunk_is_kept_and_marked(rest):
    result = fetch([CHUNKED + b'ETag: "1"\r\n' + rest])
    assert (result.status, result.body, result.metadata[TRIMMED]) == ("FETCHED", PAGE, ["true"])
    assert result.metadata[f"{TRIMMED}.reason"] == ["disconnect"]
    assert "protocol.etag" not in result.metadata


def test_a_page_shorter_than_its_length_is_tried_again_and_at_last_kept():
    short = [reply(body=PAGE, Content_Length=100)]
    assert fetch(short, metadata={"fetch.error.count": ["1"]}).status == "FETCH_ERROR"
    result = fetch(short, metadata={"fetch.error.count": ["2"]})
    assert (result.status, result.body, result.metadata[TRIMMED]) == ("FETCHED", PAGE, ["true"])


@pytest.mark.parametrize("line", [b"no colon", b"X: a\x00b", b"Content-Length: many"])
@pytest.mark.parametrize(("code", "status"), [(404, "FETCHED"), (503, "FETCH_ERROR")])
def test_the_status_of_robots_txt_decides_despite_a_malformed_header(line, code, status):
    answer = [b"HTTP/1.1 %d X\r\n%s\r\n\r\n" % (code, line)]
    with Site({ROBOTS: answer}) as site, Fetching() as fetcher:
        assert fetcher.get(site.url).status == status


def test_robots_txt_without_its_last_chunk_is_obeyed_to_its_last_line():
    answer = [CHUNKED + b"\r\n" + chunk(b"User-agent: *\nDisallow: /no")]
    with Site({ROBOTS: answer}) as site, Fetching() as fetcher:
        fetcher.get_all([f"{site.url}/no", f"{site.url}/yes"])
    assert site.paths == [ROBOTS, "/yes"]


def test_half_a_robots_txt_is_not_taken_for_the_rules():
    with Site({ROBOTS: [reply(body="User-agent: *\n", Content_Length=99)]}) as site:
        with Fetching() as fetcher:
            assert "frontierbolt.postponed" in fetcher.get(site.url).metadata
        assert site.paths == [ROBOTS]


@pytest.mark.parametrize("warc", [False, True])
@pytest.mark.parametrize("ending", ["disconnect", "time"])
def test_a_redirect_or_429_counts_although_its_body_is_cut_short(warc, ending):
    def cut(code, **headers):
        head = reply(code, "x", Content_Length=9999, **headers)
        answer = [head] if ending == "disconnect" else dripping(head)
        return fetch(answer, {"frontierbolt.warc": warc, "http.timeout": 700}).metadata

    moved, busy = cut(301, Location="/b"), cut(429, Retry_After=600)
    assert (moved["_redirTo"], busy["protocol.retry-after"]) == (["/b"], ["600"])
    assert "frontierbolt.blocked.until" in busy
    assert moved.get(f"{TRIMMED}.reason") == ([ending] if warc else None)


def test_a_redirect_to_itself_with_a_cookie_is_followed_after_the_delay():
    answers = in_turn(reply(302, Location="/", Set_Cookie="seen=1"), reply(body=PAGE))
    config = COOKIES | {"fetcher.server.delay": 0.1}
    with Site({"/": answers}) as site, Fetching(config) as fetcher:
        assert fetcher.get(site.url).body == PAGE
    assert [visit.headers.get("Cookie") for visit in site.requests] == [None, None, "seen=1"]
    assert min(gaps(site)) >= 0.1


@pytest.mark.parametrize(
    ("config", "headers", "requests"),
    [(COOKIES, {"Set_Cookie": "a=b"}, 4), (COOKIES, {}, 1), ({}, {"Set_Cookie": "a=b"}, 1)],
)
def test_a_redirect_to_itself_for_ever_ends(config, headers, requests):
    with Site({"/": reply(302, Location="/", **headers)}) as site, Fetching(config) as fetcher:
        assert fetcher.get(site.url).status == "REDIRECTION"
    assert site.paths.count("/") == requests


@pytest.mark.parametrize(
    ("normal", "wanted"),
    [("/caf%C3%A9", "/caf%c3%a9"), ("/~a", "/%7Ea"), ("/a", "/a?"), ("/?a%5B%5D", "/?a[]")],
)
def test_a_server_gets_the_spelling_that_it_redirects_to(normal, wanted):
    routes = {normal: reply(301, Location=wanted), wanted: reply(body=PAGE)}
    with Site(routes) as site, Fetching() as fetcher:
        assert fetcher.get(site.url + wanted).body == PAGE
    assert site.paths == [ROBOTS, normal, wanted]


def test_the_spelling_survives_a_postponement():
    routes = {"/~a": reply(301, Location="/%7Ea"), "/%7Ea": reply(body=PAGE)}
    config = {"fetcher.server.delay": 600, "http.robots.file.skip": True}
    with Site(routes) as site, Fetching(config) as fetcher:
        postponed = fetcher.get(f"{site.url}/~a")
        fetcher.skipped_seconds = 601
        result = fetcher.get(f"{site.url}/~a", postponed.metadata)
    assert (result.body, site.paths) == (PAGE, ["/~a", "/%7Ea"])
    assert "frontierbolt.repeats" not in result.metadata


def test_a_redirect_of_robots_txt_keeps_its_spelling():
    rules = reply(body="User-agent: *\nDisallow: /")
    with (
        Site({ROBOTS: reply(301, Location="/%7Er"), "/%7Er": rules}) as site,
        Fetching() as fetcher,
    ):
        assert fetcher.get(site.url).metadata["error.cause"] == ["robots.txt"]


@pytest.mark.parametrize(
    "head",
    [
        b"HTTP/1.1 200 OK\r\n",
        b'HTTP/1.1 200 OK\r\nETag: "1"\r\nContent-Ty',
        b'HTTP/1.1 200 OK\r\nETag: "1"\r\nContent-Length: 0\r\n',
        b'HTTP/1.1 304 Not Modified\r\nETag: "1"\r\n',
        b"HTTP/1.1 404 Not Found\r\nServer: x\r\n",
        b"HTTP/1.1 301 Moved\r\nLocation: /b\r\n",
        b"HTTP/1.1 103 Early Hints\r\n\r\n",
        b"HTTP/1.1 2",
    ],
)
def test_a_connection_that_ends_inside_the_headers_is_a_failed_attempt(head):
    result = fetch([head])
    assert result.status == "FETCH_ERROR"
    assert not result.metadata.keys() & {"protocol.etag", "fetch.statusCode"}
