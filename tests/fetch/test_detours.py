"""A chain of redirects that sets a cookie and returns to one of its URLs."""

import itertools

import pytest

from support.servers import Fetching, Site, reply

CONFIG = {"http.use.cookies": True, "http.robots.file.skip": True}
DETOUR = "frontierbolt.detour"


def retries(site, path):
    """Follow redirects as the frontier would, each in a new task. Return the URLs tried again."""
    queue, known, again = [(site.url + path, {"from": [path]})], {path}, []
    while queue:
        with Fetching(CONFIG) as fetcher:
            result = fetcher.get(*queue.pop())
        if result.retry:
            url, postponed = result.retry
            again.append((url.removeprefix(site.url), *postponed.metadata["from"]))
            queue.append((url, postponed.metadata))
        elif (path := result.metadata["_redirTo"][0]) not in known:
            known.add(path)
            queue.append((site.url + path, {"from": [path], DETOUR: result.metadata[DETOUR]}))
    return again


@pytest.mark.parametrize("start", ["/a", "/before"])
@pytest.mark.parametrize("setter", ["/a", "/login", "/before", None])
def test_a_url_is_fetched_again_only_if_a_cookie_was_set_since(start, setter):
    targets = {"/before": "/a", "/a": "/login", "/login": "/a"}
    routes = {
        path: reply(302, Location=to, **({"Set_Cookie": "id=1"} if path == setter else {}))
        for path, to in targets.items()
    }
    with Site(routes) as site:
        again = retries(site, start)
    assert again[:1] == ([("/a", "/a")] if setter in ("/a", "/login") else [])


def test_a_loop_with_ever_new_urls_and_cookies_ends():
    tickets = itertools.count()
    routes = {f"/login{n}": reply(302, Location="/a", Set_Cookie=f"id={n}") for n in range(9)}
    routes["/a"] = lambda: reply(302, Location=f"/login{next(tickets)}")
    with Site(routes) as site:
        assert retries(site, "/a") == [("/a", "/a")] * 2
