"""What differs between fetching a page and checking a link. This module has the page's side."""

import math

from frontierbolt.fetch.results import FetchResult
from frontierbolt.fetch.transport import FetchFailure, Request, Response
from frontierbolt.fetch.turns import Postponed


class Policy:
    """How one URL is fetched. A page is read in full, and waits for a site that is down."""

    is_page = True  # so it is rendered, and fetched again after a detour for a cookie
    is_external = False  # so it is requested with no login, cookie or hook
    robots_seconds = math.inf  # the time limits, if they are shorter than `http.timeout`
    request_seconds = math.inf

    def given_up(self) -> FetchResult | None:
        """Return the final result of a URL whose site gets no more requests."""
        return None

    def limit(self, request: Request) -> Request:
        """Return the request to send."""
        return request

    def record_outage(self, postponement: Postponed) -> None:
        """Note that the URL cannot be requested now."""

    def record_failure(self, failure: FetchFailure) -> None:
        """Note that the request got no response."""

    def record_response(self, response: Response) -> None:
        """Note the site's answer."""

    def finish(self, result: FetchResult, response: Response | None) -> None:
        """Adjust the result of a request."""


PAGE = Policy()
