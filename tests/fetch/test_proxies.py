"""Requests through HTTP and SOCKS proxies."""

import gzip
import socket
import socketserver

import pytest

from frontierbolt.settings.access import AccessSettings
from support.digest import CHALLENGE
from support.proxies import Proxy
from support.servers import ROBOTS, Fetching, Site, closed_port, in_turn, reply, secure_site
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


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


def through(proxy_url, authority):
    return {"http.proxy": proxy_url, "frontierbolt.cacert.file": str(authority.certificate)}


def test_the_answer_to_a_second_connect_is_not_taken_for_the_sites(authority):
    rules = reply(body=gzip.compress(b"User-agent: *\nDisallow: /no"), Content_Encoding="gzip")
    routes = {ROBOTS: reply(302, Location="/rules"), "/rules": in_turn([], rules)}
    routes["/gone"] = in_turn([], reply(404))  # hangs up on the kept connection first
    with (
        secure_site(authority, routes) as site,
        Proxy({f"127.0.0.1:{site.port}": site}) as proxy,
        Fetching(through(proxy.url, authority)) as fetcher,
    ):
        no, gone = fetcher.get(f"{site.url}/no"), fetcher.get(f"{site.url}/gone")
    assert no.metadata["frontierbolt.cause"] == ["robots"]
    assert (gone.status, gone.metadata["fetch.statusCode"]) == ("ERROR", ["404"])
    assert len(proxy.requests) == 3


def cause(proxy_url, url, config=()):
    with Fetching(NO_ROBOTS | {"http.proxy": proxy_url} | dict(config)) as fetcher:
        return fetcher.get(url).metadata["frontierbolt.cause"][0]


@pytest.mark.parametrize(
    ("scheme", "answer"), [("http", 403), ("http", 404), *(("socks5h", n) for n in (1, 2, 4, 5))]
)
def test_a_proxys_refusal_of_one_site_is_that_sites_result(scheme, answer):
    with Proxy({"a.test:443": answer}, socks=scheme != "http") as proxy:
        assert cause(f"{scheme}://{proxy.address}", "https://a.test/") == "unreachable"


@pytest.mark.parametrize("scheme", ["socks4", "socks5"])
def test_a_name_that_cannot_be_looked_up_for_socks_is_that_sites_result(scheme):
    with Proxy({}, socks=True) as proxy:  # libcurl fails this name without asking DNS
        assert cause(f"{scheme}://{proxy.address}", "http://a.onion/") == "unreachable"


@pytest.mark.parametrize("scheme", ["http", "socks5h"])
def test_a_failed_handshake_in_the_tunnel_is_that_sites_result(scheme):
    with Site() as plain, Proxy({"a.test:443": plain}, socks=scheme != "http") as proxy:
        config = {"http.timeout": 1000}
        assert cause(f"{scheme}://{proxy.address}", "https://a.test/", config) == "unreachable"


def test_silence_is_the_sites_fault_only_while_the_proxy_works_for_others(monkeypatch):
    config = NO_ROBOTS | {"http.timeout": 600}
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert cause(f"127.0.0.1:{silent.getsockname()[1]}", "https://a.test/", config) == "proxy"
    with Site() as site, Proxy({"a.test:80": site}) as proxy:
        monkeypatch.setattr(proxy.RequestHandlerClass, "do_CONNECT", lambda self: self.rfile.read())
        with Fetching(config | {"http.proxy": proxy.url}) as fetcher:
            fetcher.get("http://a.test/")
            results = [fetcher.get("https://b.test/")]
            proxy.shutdown()
            proxy.socket.close()
            results.append(fetcher.get("https://c.test/"))
    assert [r.metadata["frontierbolt.cause"] for r in results] == [["unreachable"], ["proxy"]]


def test_a_407_from_the_site_in_the_tunnel_is_not_the_proxys(authority):
    with (
        secure_site(authority, {"/": reply(407)}) as site,
        Proxy({f"127.0.0.1:{site.port}": site}) as proxy,
    ):
        assert cause(proxy.url, site.url, through(proxy.url, authority)) == "http"


def test_digest_at_the_proxy(authority):
    with (
        Site({"/": reply(body="plain", Connection="close")}) as plain,
        secure_site(authority) as site,
    ):
        sites = {"a.test:80": plain, f"127.0.0.1:{site.port}": site}
        with Proxy(sites, login="me:s3cret", challenge=CHALLENGE) as proxy:
            for url, body in ("http://a.test/", b"plain"), (site.url, b"<title>/</title>"):
                config = NO_ROBOTS | through(f"me:s3cret@{proxy.address}", authority)
                with Fetching(config) as fetcher:
                    assert [fetcher.get(url).body for _ in range(2)] == [body] * 2
                assert cause(f"me:wrong@{proxy.address}", url) == "proxy_login"
    assert "uthorization" not in str(plain.requests + site.requests)


@pytest.mark.parametrize("url", URLS)
def test_ntlm_at_the_proxy_is_named(url):
    with Proxy({}, login="me:s3cret", challenge="NTLM") as proxy:
        assert "NTLM" in reason(f"me:s3cret@{proxy.address}", url)
