"""The private-address check, on loopback only. 127.0.0.2 is allowed, and stands for the web."""

from ipaddress import ip_address

import pytest

from frontierbolt.fetch.addresses import is_public
from support.servers import ROBOTS, Site, reply

GUARDED = {"frontierbolt.private.allow": "127.0.0.2/32"}
SEEDED = "frontierbolt.private"
NAMES = {
    "inside.test": "127.0.0.1",
    "twice.test": "127.0.0.1 127.0.0.3",
    "mixed.test": "127.0.0.1 127.0.0.2",
}


@pytest.mark.parametrize(
    "address",
    [
        *("127.9.9.9", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.0.1"),
        *("100.64.0.1", "224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1", "fd00::1"),
        *("fec0::1", "ff02::1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::10.0.0.1"),
        *("64:ff9b:1::1", "2002:a00:1::"),
    ],
)
def test_private_ranges(address):
    assert not is_public(ip_address(address))


@pytest.mark.parametrize("address", ["11.0.0.1", "2600::1", "::ffff:11.0.0.1", "64:ff9b::11.0.0.1"])
def test_public_ranges(address):
    assert is_public(ip_address(address))


@pytest.mark.parametrize("skip_robots", [False, True])
@pytest.mark.parametrize(
    "host",
    ["inside.test", "twice.test", "127.0.0.1", "127.1", "0x7f000001", "[::ffff:127.0.0.1]"],
)
def test_a_private_address_is_refused_however_it_is_named(fetching, host, skip_robots):
    config = GUARDED | {"http.robots.file.skip": skip_robots}
    with Site() as site, fetching(config, NAMES) as fetcher:
        result = fetcher.get(f"http://{host}:{site.port}/", {"frontierbolt.private": ["a.test"]})
    assert (result.status, result.metadata["error.cause"]) == ("ERROR", ["private address"])
    assert site.paths == []


def test_a_host_with_both_kinds_of_address_is_reached_at_the_allowed_one(fetching):
    with Site() as inside, Site(host="127.0.0.2", port=inside.port) as outside:
        with fetching(GUARDED, NAMES) as fetcher:
            fetcher.get(f"http://mixed.test:{inside.port}/")
        assert (inside.paths, outside.paths) == ([], [ROBOTS, "/"])


def test_only_a_url_with_the_permission_in_its_metadata_may_be_private(fetching):
    seeded = {"frontierbolt.private": ["inside.test"]}
    with Site() as site, fetching(GUARDED, NAMES) as fetcher:
        url = f"http://inside.test:{site.port}/"
        statuses = [fetcher.get(url, metadata).status for metadata in ({}, seeded, {})]
    assert statuses == ["ERROR", "FETCHED", "ERROR"]
    assert site.paths == [ROBOTS, "/"]


@pytest.mark.parametrize("allowed", ["*", "Inside.Test.", "127.0.0.1", ["a.test", "127.0.0.0/24"]])
def test_a_setting_allows_a_private_address(fetching, allowed):
    with Site() as site, fetching({"frontierbolt.private.allow": allowed}, NAMES) as fetcher:
        assert fetcher.get(f"http://inside.test:{site.port}/").status == "FETCHED"


@pytest.mark.parametrize("host", ["inside.test", "127.0.0.1"])
@pytest.mark.parametrize("metadata", [{}, {"frontierbolt.private": ["127.0.0.2"]}])
def test_robots_txt_cannot_redirect_to_a_private_address(fetching, host, metadata):
    with Site() as inside, Site(host="127.0.0.2") as outside, fetching(GUARDED, NAMES) as fetcher:
        outside.routes[ROBOTS] = reply(302, Location=f"http://{host}:{inside.port}/secret")
        assert fetcher.get(outside.url, metadata).status == "FETCHED"
    assert inside.paths == []


def test_a_connection_that_was_opened_for_a_seed_is_not_reused_for_a_link(fetching):
    config = GUARDED | {"http.robots.file.skip": True}
    with Site() as inside, Site(host="127.0.0.2", port=inside.port) as outside:
        with fetching(config, NAMES) as fetcher:
            fetcher.get(f"http://mixed.test:{inside.port}/seed", {SEEDED: ["mixed.test"]})
            fetcher.get(f"http://mixed.test:{inside.port}/link")
        assert (inside.paths, outside.paths) == (["/seed"], ["/link"])


def test_a_url_that_the_hook_changes_is_checked_too(fetching):
    def prepare(request):
        request.url = request.url.replace("127.0.0.2", "127.0.0.1")

    with Site() as inside, fetching(GUARDED, prepare=prepare) as fetcher:
        result = fetcher.get(f"http://127.0.0.2:{inside.port}/", {SEEDED: ["127.0.0.2"]})
    assert (result.metadata["error.cause"], inside.paths) == (["private address"], [])
