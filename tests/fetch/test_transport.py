"""The libcurl transport: methods, connections, look-ups and TLS."""

import asyncio
import ssl
import threading

import psutil
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from frontierbolt.bolts import Request, Response, SiteUnreachable
from frontierbolt.errors import SettingsError
from frontierbolt.fetch.certificates import read_certificates
from frontierbolt.fetch.curl import CurlTransport
from frontierbolt.settings.access import AccessSettings
from support.servers import ROBOTS, Fetching, Site, reply, secure_site
from support.tls import Authority

POSTPONED = "frontierbolt.postponed"
NO_ROBOTS = {"http.robots.file.skip": True}


def test_a_request_may_have_a_method_and_a_body_and_leaves_neither_to_the_next():
    calls = [("GET", None), ("POST", b"a\x00b"), ("GET", None), ("PUT", b""), ("HEAD", None)]

    async def send_all(url):
        transport = CurlTransport(AccessSettings())
        for method, body in calls:
            await transport.send(Request(url, method=method, body=body, addresses=["127.0.0.1"]))
        await transport.close()

    with Site({"/": reply()}) as site:
        asyncio.run(send_all(f"{site.url}/"))
    assert [(v.method, v.body) for v in site.requests] == [(m, body or b"") for m, body in calls]


def test_one_connection_serves_robots_txt_errors_and_pages():
    routes = {ROBOTS: reply(404, "none"), "/1": reply(301, "moved", Location="/2")}
    with Site(routes) as site, Fetching() as fetcher:
        fetcher.get_all([f"{site.url}/{number}" for number in range(5)])
    assert len({visit.client_port for visit in site.requests}) == 1


def test_idle_connections_stay_within_the_limit_on_open_files(monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda _: (20, 20))
    names = {f"{number}.test": "127.0.0.1" for number in range(40)}
    with Site() as site, Fetching(NO_ROBOTS, names) as fetcher:
        results = fetcher.get_all([f"http://{name}:{site.port}/" for name in names])
        ours = [c for c in psutil.Process().net_connections() if c.raddr == site.server_address]
    assert {result.status for result in results} == {"FETCHED"}
    assert 0 < len(ours) <= 10


def test_look_ups_that_hang_do_not_delay_another_host():
    release = threading.Event()
    names = {f"{number}.test": lambda: release.wait(60) and "127.0.0.1" for number in range(60)}
    with Site() as site, Fetching(NO_ROBOTS, names | {"ok.test": "127.0.0.1"}) as fetcher:
        hanging = [fetcher.start(f"http://{name}:{site.port}/") for name in names]
        assert fetcher.get(f"http://ok.test:{site.port}/").status == "FETCHED"
        assert not any(future.done() for future in hanging)
        release.set()
        assert {future.result(60).status for future in hanging} == {"FETCHED"}


def test_a_hosts_other_address_is_tried():
    with Site() as site, Fetching(names={"a.test": "127.0.0.9 127.0.0.1"}) as fetcher:
        assert fetcher.get(f"http://a.test:{site.port}/").status == "FETCHED"
    assert site.requests[-1].headers["Host"] == f"a.test:{site.port}"


def test_a_body_that_ends_with_the_tls_connection_is_whole(tmp_path):
    authority = Authority(tmp_path)
    config = {"frontierbolt.cacert.file": str(authority.certificate)}
    routes = {"/": [b"HTTP/1.0 200 OK\r\n\r\npage"]}
    with secure_site(authority, routes) as site, Fetching(config) as fetcher:
        result = fetcher.get(site.url)
    assert (result.body, "protocol.http.trimmed" in result.metadata) == (b"page", False)


def test_a_server_with_only_rsa_key_exchange_is_fetched(tmp_path):
    authority, key = Authority(tmp_path), rsa.generate_private_key(65537, 2048)
    with (
        secure_site(authority, ciphers="AES128-GCM-SHA256", key=key) as site,
        Fetching({"frontierbolt.cacert.file": str(authority.certificate)}) as fetcher,
    ):
        assert fetcher.get(site.url).status == "FETCHED"


@pytest.mark.parametrize("form", ["pem", "windows", "der"])
def test_a_ca_file_is_trusted_besides_the_systems(form, tmp_path, monkeypatch):
    system, private = Authority(tmp_path), Authority(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(system.certificate))
    pem = private.certificate.read_text()
    windows = f"Société\n{pem}".replace("\n", "\r\n").encode("utf-8-sig")
    content = {"pem": pem.encode(), "windows": windows, "der": ssl.PEM_cert_to_DER_cert(pem)}
    (path := tmp_path / "ca").write_bytes(content[form])
    with (
        secure_site(system) as one,
        secure_site(private) as two,
        Fetching({"frontierbolt.cacert.file": str(path)}) as fetcher,
    ):
        assert [fetcher.get(site.url).status for site in (one, two)] == ["FETCHED"] * 2


def test_a_certificate_for_another_host_is_refused(tmp_path):
    authority = Authority(tmp_path)
    config = {"frontierbolt.cacert.file": str(authority.certificate)}
    with secure_site(authority) as site, Fetching(config, {"a.test": "127.0.0.1"}) as fetcher:
        (reason,) = fetcher.get(f"https://a.test:{site.port}/").metadata[POSTPONED]
    assert ("bad certificate" in reason, site.paths) == (True, [])


@pytest.mark.parametrize("content", [None, b"", b"not a certificate"])
def test_a_bad_ca_file_is_named(content, tmp_path):
    if content is not None:
        (tmp_path / "ca.pem").write_bytes(content)
    with pytest.raises(SettingsError, match=r"ca\.pem"):
        read_certificates(str(tmp_path / "ca.pem"))


def test_a_transport_may_answer_for_a_host_that_does_not_resolve_or_report_an_outage():
    class Canned:
        async def send(self, request):
            if "down.test" in request.url:
                raise SiteUnreachable("the cache is down")
            return Response(200, [("Content-Type", "text/html")], request.url.encode())

    with Fetching(open_transport=lambda default: Canned()) as fetcher:
        page, outage = fetcher.get_all(["http://a.test/x", "http://down.test/"])
    assert (page.body, page.metadata["protocol.content-type"]) == (
        b"http://a.test/x",
        ["text/html"],
    )
    assert outage.metadata[POSTPONED] == ["robots.txt is unreachable: the cache is down"]
