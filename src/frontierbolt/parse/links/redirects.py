"""Reads an HTTP redirect into the page's record and links."""

from collections.abc import Callable

from frontierbolt.parse.errors import PageError
from frontierbolt.parse.links.outlinks import Outlinks
from frontierbolt.parse.links.scope import Drop
from frontierbolt.parse.page import Page
from frontierbolt.parse.urls import has_other_scheme, normalise
from frontierbolt.status.metadata import REDIRECT_TO, first
from frontierbolt.status.outcome import Cause


def read_redirect(page: Page, outlinks: Outlinks, add_target: Callable[[str], None]) -> None:
    """Record where the page redirects to. `add_target` adds a usable target to `outlinks`."""
    location = first(page.metadata, REDIRECT_TO)
    if location is None:
        raise PageError("a redirect without a Location", Cause.BAD_REDIRECT)
    target = normalise(location, outlinks.url)
    if target == outlinks.url:
        raise PageError("a redirect to itself", Cause.REDIRECT_LOOP)
    if target is None:
        outlinks.add_unusable(location)
        if not has_other_scheme(location):
            raise PageError(f"a redirect to a malformed URL: {location!r:.200}", Cause.BAD_REDIRECT)
    else:
        add_target(target)
        if outlinks.found[target] is Drop.LONG_CHAIN:
            limit = outlinks.settings.max_redirects
            raise PageError(f"more than {limit} redirects in a row", Cause.BAD_REDIRECT)
    page.record["redirect_to"] = target or location
