"""Decides when a redirect means "ask for a URL again".

The frontier holds a URL once, so such a redirect cannot go through it. A server sends one to set
a cookie, or because it wants another spelling of the URL, such as `%c3%a9` for `%C3%A9`. It
may also lead back to the URL through other pages, one of which sets the cookie.
"""

from ada_url import join_url
from cachetools import LRUCache

from frontierbolt.fetch.origins import split_origin
from frontierbolt.fetch.transport import Response
from frontierbolt.parse.urls import normalise
from frontierbolt.status.metadata import Metadata

MAX_REPEATS = 3

_MAX_REMEMBERED = 5000
_MAX_HOPS = 10


def redirect_target(url: str, response: Response) -> str | None:
    """Return the http or https URL that a response redirects to, with its path as it is spelled."""
    if response.location is None or normalise(response.location, url) is None:
        return None
    return "".join(split_origin(join_url(url, response.location)))


def url_to_repeat(url: str, response: Response, *, keeps_cookies: bool) -> str | None:
    """Return the spelling of `url` to request next, if another request could get the page."""
    target = redirect_target(url, response)
    if target is None or normalise(target) != normalise(url):
        return None
    sets_cookie = keeps_cookies and response.header("Set-Cookie") is not None
    return target if sets_cookie or target != url else None


class Detours:
    """Notices a chain of redirects that sets a cookie and returns to where it began."""

    def __init__(self) -> None:
        # For each URL that redirected: its target, whether it set a cookie, and its metadata.
        self._hops: LRUCache[str, tuple[str, bool, Metadata]] = LRUCache(_MAX_REMEMBERED)

    def record(
        self, url: str, metadata: Metadata, response: Response
    ) -> tuple[str, Metadata] | None:
        """Remember a redirect. If it ends a detour, return the URL to fetch again."""
        start = response.location and normalise(response.location, url)
        if not start or start == url:
            return None
        self._hops[url] = start, response.header("Set-Cookie") is not None, metadata
        hop, has_cookie = start, False
        for _ in range(_MAX_HOPS):
            if hop not in self._hops:
                break
            hop, sets_cookie, _ = self._hops[hop]
            has_cookie |= sets_cookie
            if hop == start:
                del self._hops[url]  # so that a chain that still loops is not tried again
                return (start, self._hops[start][2]) if has_cookie else None
        return None
