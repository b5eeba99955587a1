"""Decides when a redirect means "ask for a URL again".

The frontier holds a URL once, so such a redirect cannot go through it. A server sends one to set
a cookie, or because it wants another spelling of the URL, such as `%c3%a9` for `%C3%A9`. It
may also lead back to the URL through other pages, one of which sets the cookie.
"""

import json

import msgspec
from ada_url import join_url

from frontierbolt.fetch.origins import split_origin
from frontierbolt.fetch.transport import Response
from frontierbolt.parse.urls import normalise
from frontierbolt.status.fetch_keys import DETOUR
from frontierbolt.status.metadata import Metadata

MAX_REPEATS = 3

_MAX_CHAIN_BYTES = 64 * 1024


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


class _Hop(msgspec.Struct, array_like=True):
    url: str
    sets_cookie: bool
    metadata: Metadata


def follow_detour(
    url: str, before: Metadata, response: Response, after: Metadata
) -> tuple[str, Metadata] | None:
    """Add a redirect to the chain in `after`. Return the URL to fetch again, if it ends a detour.

    A detour is a chain that sets a cookie and returns to one of its URLs. The chain travels in the
    metadata of each redirect's target, because another task may fetch that.
    """
    after.pop(DETOUR, None)
    target = response.location and normalise(response.location, url)
    if not target or target == url:
        return None
    try:
        hops = [msgspec.json.decode(hop, type=_Hop) for hop in before.get(DETOUR, ())]
    except ValueError:
        hops = []
    if hops and hops[-1].url == url:  # from an earlier visit
        hops.pop()
    own = {key: values for key, values in before.items() if key != DETOUR}
    hops.append(_Hop(url, response.header("Set-Cookie") is not None, own))
    chain = [json.dumps(msgspec.to_builtins(hop), separators=(",", ":")) for hop in hops]
    if sum(map(len, chain)) > _MAX_CHAIN_BYTES:
        return None
    after[DETOUR] = chain
    visits = [position for position, hop in enumerate(hops) if hop.url == target]
    if 0 < len(visits) < MAX_REPEATS and any(hop.sets_cookie for hop in hops[visits[-1] :]):
        return target, hops[visits[-1]].metadata | {DETOUR: chain}
    return None
