"""The choice between HTTP/2 and HTTP/1.1."""

import pytest

from support.servers import Fetching, Site, reply
from support.tls import ADDRESS, Authority, running_nginx


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """Returns the HTTP version of each request that fetching some paths takes, through nginx."""
    folder = tmp_path_factory.mktemp("nginx")
    authority = Authority(folder)
    chain, key = authority.issue()
    # HTTP/2 forbids this header, and nginx passes it on.
    routes = {"/bad": reply(body="page", Upgrade="h2,h2c"), "/good": reply(body="page")}

    def fetch(paths, config=()):
        site.requests.clear()
        trust = {"frontierbolt.cacert.file": str(authority.certificate)}
        with Fetching({"http.robots.file.skip": True, **trust, **dict(config)}) as fetcher:
            for path in paths:
                assert fetcher.get(f"https://{address}{path}").body == b"page"
        return [visit.headers["X-Version"].removeprefix("HTTP/") for visit in site.requests]

    with Site(routes) as site:
        server = f"""server {{
            listen {ADDRESS} ssl http2; ssl_certificate {chain}; ssl_certificate_key {key};
            location / {{ proxy_pass {site.url}; proxy_set_header X-Version $server_protocol; }}
        }}"""
        with running_nginx(folder, server) as address:
            yield fetch


def test_a_site_whose_http2_fails_gets_http1_from_then_on(versions):
    assert versions(["/good", "/bad", "/bad", "/good"]) == ["2.0", "2.0", "1.1", "1.1", "1.1"]


@pytest.mark.parametrize(
    ("setting", "used"), [(["h2", "http/1.1"], "2.0"), (["http/1.1"], "1.1"), ("http/1.0", "1.0")]
)
def test_the_setting_chooses_the_version(versions, setting, used):
    assert versions(["/good"], {"http.protocol.versions": setting}) == [used]
