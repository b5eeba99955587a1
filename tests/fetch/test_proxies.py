"""Requests through HTTP and SOCKS proxies."""

import socketserver

import pytest

from frontierbolt.settings.access import AccessSettings
from support.proxies import Proxy
from support.servers import ROBOTS, Fetching, Site, closed_port, reply, secure_site
from support.sites import Server
from support.tls import Authority

POSTPONED = "frontierbolt.postponed"
NO_ROBOTS = {"http.robots.file.skip": True}
URLS = ["http://a.test/", "https://a.test/"]


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"http.proxy": "proxy:3128"}, ("http://proxy:3128", "", "")),
        ({"http.proxy": "HTTP://me:p@ss#1@proxy/"}, ("http://proxy:80", "me", "p@ss#1")),
        ({"http.proxy": "socks5://me:p%40@[::1]"}, ("socks5://[::1]:1080", "me", "p@")),
        (
            {"http.proxy.host": "proxy", "http.proxy.user": "me", "http.proxy.pass": "%40"},
            ("http://proxy:8080", "me", "%40"),
        ),
        (
            {"http.proxy.host": "proxy", "http.proxy.port": 9, "http.proxy.type": "SOCKS"},
            ("socks5h://proxy:9", "", ""),
        ),
    ],
)
def test_ways_to_name_a_proxy(config, expected):
    proxy = AccessSettings.read(config).proxy
    assert (proxy.url, proxy.user, proxy.password) == expected


def test_a_name_that_only_the_proxy_knows_is_fetched_with_the_proxys_login():
    with (
        Site({ROBOTS: reply(404, Connection="close")}) as site,
        Proxy({"a.test:80": site}, login="me:s3cret") as proxy,
    ):
        config = {"http.proxy": f"http://me:s3cret@{proxy.address}", "frontierbolt.warc": True}
        with Fetching(config) as fetcher:
            result = fetcher.get("http://a.test/x")
    assert (result.body, site.paths) == (b"<title>/x</title>", [ROBOTS, "/x"])
    assert "Basic" not in str(result.metadata)


def test_https_is_tunnelled_and_the_proxy_sees_none_of_the_sites_secrets(tmp_path):
    authority = Authority(tmp_path)
    config = {"http.custom.headers": "X-Key: s3cret", "frontierbolt.login.origins": "*"}
    config |= {"frontierbolt.cacert.file": str(authority.certificate)}
    config |= {"frontierbolt.fetcher.headers": "*"}
    with (
        secure_site(authority) as site,
        Proxy({f"127.0.0.1:{site.port}": site}) as proxy,
        Fetching(config | {"http.proxy": proxy.url}) as fetcher,
    ):
        result = fetcher.get(site.url)
    assert (result.status, site.requests[-1].headers["X-Key"]) == ("FETCHED", "s3cret")
    assert len(proxy.requests) == 1 and "s3cret" not in str(proxy.requests)
    assert "protocol.x-from" not in result.metadata


def test_a_socks_proxy():
    with (
        Site() as site,
        Proxy({"a.test:80": site}, socks=True) as proxy,
        Fetching({"http.proxy": f"socks5h://{proxy.address}"}) as fetcher,
    ):
        assert fetcher.get("http://a.test/").status == "FETCHED"


def reason(proxy_url, url):
    with Fetching(NO_ROBOTS | {"http.proxy": proxy_url}) as fetcher:
        return fetcher.get(url).metadata[POSTPONED][0]


@pytest.mark.parametrize("url", URLS)
def test_a_refused_login_at_the_proxy_is_an_outage(url):
    with Proxy({}, login="me:right") as proxy:
        assert "HTTP 407" in reason(f"me:wrong@{proxy.address}", url)


@pytest.mark.parametrize("url", URLS)
@pytest.mark.parametrize("scheme", ["http", "socks5h"])
def test_a_dead_proxy_is_an_outage(scheme, url):
    with closed_port() as port:
        assert "proxy: connection refused" in reason(f"{scheme}://127.0.0.1:{port}", url)
    with Server(socketserver.BaseRequestHandler) as hangs_up:
        assert "proxy" in reason(hangs_up.url.replace("http", scheme), url)


def test_a_tunnel_that_the_proxy_cannot_open_is_an_outage():
    with Proxy({}) as proxy:
        assert "502" in reason(proxy.url, "https://a.test/")


@pytest.mark.parametrize("host", ["127.0.0.1", "inside.test", "localhost", "a.localhost"])
def test_a_private_address_is_not_passed_to_the_proxy(host):
    with Proxy({}) as proxy:
        config = {"http.proxy": proxy.url, "frontierbolt.private.allow": []}
        with Fetching(config, {"inside.test": "127.0.0.1"}) as fetcher:
            assert fetcher.get(f"http://{host}/").metadata["error.cause"] == ["private address"]
    assert proxy.requests == []


def test_proxy_variables_in_the_environment_change_nothing(monkeypatch):
    with Site() as site, Proxy({f"127.0.0.1:{site.port}": site}) as proxy:
        for name in "http_proxy", "all_proxy":
            monkeypatch.setenv(name, proxy.url)
        monkeypatch.delenv("no_proxy", raising=False)
        monkeypatch.delenv("NO_PROXY", raising=False)
        with Fetching(NO_ROBOTS) as fetcher:
            assert (fetcher.get(site.url).status, proxy.requests) == ("FETCHED", [])
        monkeypatch.setenv("no_proxy", "*")
        with Fetching(NO_ROBOTS | {"http.proxy": proxy.url}) as fetcher:
            fetcher.get(site.url)
    assert len(proxy.requests) == 1
