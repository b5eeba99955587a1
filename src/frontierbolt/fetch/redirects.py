"""Decides when a redirect means "ask for this same URL again".

The frontier holds a URL once, so such a redirect cannot go through it. A server sends one to set
a cookie, or because it wants another spelling of the URL, such as `%c3%a9` for `%C3%A9`.
"""

from ada_url import join_url

from frontierbolt.fetch.origins import split_origin
from frontierbolt.fetch.transport import Response
from frontierbolt.parse.urls import normalise

MAX_REPEATS = 3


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
