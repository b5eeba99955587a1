"""A chain of redirects that sets a cookie and returns to its first URL."""

import pytest

from frontierbolt.bolts import FetcherBolt
from frontierbolt.testing import BoltHost
from support.servers import Site, reply

CONFIG = {
    "fetcher.server.delay": 0,
    "frontierbolt.private.allow": ["127.0.0.0/8"],
    "http.use.cookies": True,
}


@pytest.mark.parametrize(("headers", "retries"), [({"Set_Cookie": "id=1"}, 1), ({}, 0)])
def test_the_first_url_is_fetched_again_only_if_a_cookie_was_set(headers, retries):
    routes = {"/a": reply(302, Location="/login"), "/login": reply(302, Location="/a", **headers)}
    with Site(routes) as site, BoltHost(FetcherBolt, ["url", "metadata"], config=CONFIG) as bolt:
        for path in "/a", "/login", "/a":  # the last shows that a real loop ends
            assert bolt.outcome(bolt.send([site.url + path, {"from": [path]}])) == "ack"
    results = [emission.values for emission in bolt.emitted]
    again = [(url, meta["from"]) for url, _, meta, _ in results if "frontierbolt.postponed" in meta]
    assert again == [(f"{site.url}/a", ["/a"])] * retries
    assert len(results) == 3 + retries
