"""The limits on time and size, on every transport."""

import gzip
import zlib

import brotli
import pytest

from support.servers import ROBOTS, Site, dripping, reply

TEXT = b"<p>" + b"word " * 1000
ENCODERS = {"gzip": gzip.compress, "deflate": zlib.compress, "br": brotli.compress}


@pytest.fixture
def fetch(fetching):
    def fetch(answer, config=(), metadata=None, path="/a"):
        with Site({path: answer}) as site, fetching(config) as fetcher:
            return fetcher.get(site.url + path, metadata)

    return fetch


@pytest.mark.parametrize("encoding", ["identity", *ENCODERS])
@pytest.mark.parametrize("limit", [-1, len(TEXT), len(TEXT) - 1])
def test_the_size_limit_is_exact(fetch, encoding, limit):
    answer = reply(body=ENCODERS.get(encoding, bytes)(TEXT), Content_Encoding=encoding)
    result = fetch(answer, {"http.content.limit": limit})
    cut = limit == len(TEXT) - 1
    assert result.body == (TEXT[:-1] if cut else TEXT)
    assert ("protocol.http.trimmed" in result.metadata) is cut


@pytest.mark.parametrize(
    ("path", "mark", "content_type", "size"),
    [
        ("/a", "isSitemap", "text/plain", 2000),
        ("/a", "isSeed", "application/xml", 2000),
        ("/Sitemap.txt", "other", "text/plain", 2000),
        ("/sitemap.html", "isSitemap", "text/html", 1000),
        ("/a", "other", "application/xml", 1000),
    ],
)
def test_a_sitemap_may_be_larger_than_a_page(fetch, path, mark, content_type, size):
    limits = {"http.content.limit": 1000, "frontierbolt.sitemap.content.limit": 2000}
    result = fetch(reply(body=TEXT, Content_Type=content_type), limits, {mark: ["true"]}, path)
    assert result.body == TEXT[:size]


@pytest.mark.parametrize("head", [b"HTTP/1.1 200 OK\r\n\r\n", b"HTTP/1.1 200 OK\r\nX-Slow: "])
def test_a_dripping_server_holds_its_slot_only_until_the_deadline(fetching, head):
    config = {"http.timeout": 1000, "http.robots.file.skip": True}
    with Site({"/a": dripping(head)}) as site, fetching(config) as fetcher:
        slow, following = fetcher.get_all([f"{site.url}/a", f"{site.url}/b"])
    assert slow.metadata["fetch.exception"] == ["Socket timeout fetching"]
    assert (slow.status, following.status) == ("FETCH_ERROR", "FETCHED")


@pytest.mark.parametrize(("size", "status"), [(65_536, "FETCHED"), (65_537, "FETCH_ERROR")])
def test_the_limit_on_one_header(fetch, size, status):
    assert fetch(reply(X_Long="x" * size)).status == status


def test_robots_txt_is_read_up_to_its_limit(fetching):
    body = gzip.compress(b"User-agent: *\nDisallow: /no\n" + b"#" * 600_000 + b"\nDisallow: /")
    with Site({ROBOTS: reply(body=body, Content_Encoding="gzip")}) as site, fetching() as fetcher:
        fetcher.get_all([f"{site.url}/no", f"{site.url}/yes"])
    assert site.paths == [ROBOTS, "/yes"]
