"""The fetcher's side of link checking: how a link is requested, and when to give up. No I/O.

A crawl waits for a site that is down or busy. A link check must end, so it records the fault.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from cachetools import LRUCache, TTLCache

from frontierbolt.fetch import results
from frontierbolt.fetch.backoff import MAX_HOSTS
from frontierbolt.fetch.hosts import FetchTarget, retry_after_of
from frontierbolt.fetch.policy import PAGE, Policy
from frontierbolt.fetch.results import FetchResult
from frontierbolt.fetch.transport import FetchFailure, ProxyUnreachable, Request, Response
from frontierbolt.fetch.turns import Postponed
from frontierbolt.parse.links.scope import IS_SEED, Scope
from frontierbolt.parse.urls import host_of
from frontierbolt.schema import SETS_COOKIE
from frontierbolt.settings.link_check import LinkCheckSettings
from frontierbolt.status.fetch_keys import REQUEST_HEAD, RESPONSE_HEAD
from frontierbolt.status.metadata import (
    HTTP_STATUS,
    SCOPE,
    URL_PATH,
    Status,
    first,
    remove,
    values_of,
)
from frontierbolt.status.outcome import Cause, Kind

_GIVE_UP_SECONDS = 600
_MAX_FAULTS = 3  # busy answers or timeouts in a row, before a site gets no more requests
_MAX_RETRY_AFTER_SECONDS = 10
_BUSY = (429, 503)
_BAD_GATEWAY = (502, 504)
# The headers with which Cloudflare, Vercel, AWS WAF and DataDome mark a challenge.
_CHALLENGE_HEADERS = ("cf-mitigated", "x-vercel-mitigated", "x-amzn-waf-action", "x-dd-b")


class LinkChecks:
    """Chooses each URL's policy, and holds what the policies have found out about sites."""

    def __init__(self, conf: Mapping[str, Any], scope: Scope, clock: Callable[[], float]) -> None:
        self.settings = LinkCheckSettings.read(conf)
        self.faults: LRUCache[str, int] = LRUCache(MAX_HOSTS)
        self.given_up: TTLCache[str, tuple[Cause, str]] = TTLCache(
            MAX_HOSTS, _GIVE_UP_SECONDS, timer=clock
        )
        self._scope = scope

    def policy_for(self, target: FetchTarget, kind: Kind) -> Policy:
        if kind is Kind.PAGE:
            if not self.settings.enabled or first(target.metadata, IS_SEED):
                return PAGE
            return _Link(self, target, may_give_up=_is_on_another_site(target))
        if self._scope.covers(host_of(target.url), tuple(values_of(target.metadata, SCOPE))):
            return _Check(self, target, may_give_up=_is_on_another_site(target))
        return _ExternalCheck(self, target, may_give_up=True)


def _is_on_another_site(target: FetchTarget) -> bool:
    """Return whether a page on another site links to the URL. A seed's site is the user's own."""
    referrers = values_of(target.metadata, URL_PATH)
    changes_site = bool(referrers) and not referrers[-1].startswith(f"{target.site}/")
    return changes_site and not first(target.metadata, IS_SEED)


def _turns_crawlers_away(response: Response) -> bool:
    """Return whether this is a bot challenge, or a status that HTTP lacks, such as 999."""
    if response.status in (200, 404, 410) or response.location:
        return False
    return response.status >= 600 or any(map(response.header, _CHALLENGE_HEADERS))


class _Link(Policy):
    """A URL that a checked page links to. With `may_give_up`, an outage makes it a broken link."""

    def __init__(self, checks: LinkChecks, target: FetchTarget, *, may_give_up: bool) -> None:
        self._checks = checks
        self._site = target.site
        self._metadata = target.metadata
        self._may_give_up = may_give_up
        if may_give_up:
            self.robots_seconds = checks.settings.timeout_seconds

    def given_up(self) -> FetchResult | None:
        if not self._may_give_up or self._site not in self._checks.given_up:
            return None
        cause, reason = self._checks.given_up[self._site]
        label = "not checked" if cause is Cause.NOT_CHECKED else "the site is unreachable"
        return results.rejected(self._metadata, cause, label, reason)

    def record_outage(self, postponement: Postponed) -> None:
        outage = postponement.outage
        if not self._may_give_up or outage is None or isinstance(outage, ProxyUnreachable):
            return
        if not isinstance(outage, Response):
            self._give_up(postponement.cause, str(outage))
        elif outage.status in _BAD_GATEWAY:
            self._give_up(Cause.UNREACHABLE, f"HTTP {outage.status}")
        else:
            self._give_up(Cause.NOT_CHECKED, postponement.reason)

    def finish(self, result: FetchResult, response: Response | None) -> None:
        if response is not None and _turns_crawlers_away(response):
            reason = f"the site turns crawlers away with HTTP {response.status}"
            final = results.rejected(self._metadata, Cause.NOT_CHECKED, "not checked", reason)
            result.status, result.body = final.status, b""
            result.metadata = final.metadata | {HTTP_STATUS: [str(response.status)]}

    def _give_up(self, cause: Cause, reason: str) -> None:
        self._checks.given_up[self._site] = cause, reason


class _Check(_Link):
    """A check in scope. Only HTML is read, for its anchors, and nothing is archived."""

    is_page = False

    def limit(self, request: Request) -> Request:
        def size_limit(content_type: str) -> int:
            return request.size_limit(content_type) if "html" in content_type.lower() else 0

        return dataclasses.replace(request, size_limit=size_limit, wants_error_body=False)

    def finish(self, result: FetchResult, response: Response | None) -> None:
        super().finish(result, response)
        remove(result.metadata, REQUEST_HEAD, RESPONSE_HEAD)


class _ExternalCheck(_Check):
    """A check out of scope. No body is read, and any failure but a 429 is final."""

    is_external = True

    def __init__(self, checks: LinkChecks, target: FetchTarget, *, may_give_up: bool) -> None:
        super().__init__(checks, target, may_give_up=may_give_up)
        self.request_seconds = self.robots_seconds

    def limit(self, request: Request) -> Request:
        return dataclasses.replace(
            request, size_limit=lambda content_type: 0, wants_error_body=False, external=True
        )

    def record_failure(self, failure: FetchFailure) -> None:
        if failure.cause is Cause.TIMEOUT:
            self._count_faults(1, "the site's other links kept timing out")

    def record_response(self, response: Response) -> None:
        if response.status in _BUSY:
            is_long = (retry_after_of(response) or 0) > _MAX_RETRY_AFTER_SECONDS
            reason = f"the site answered HTTP {response.status}"
            self._count_faults(_MAX_FAULTS if is_long else 1, reason)
        else:
            self._checks.faults.pop(self._site, None)

    def finish(self, result: FetchResult, response: Response | None) -> None:
        super().finish(result, response)
        if result.status is Status.FETCH_ERROR and (response is None or response.status != 429):
            result.status = Status.ERROR
        if response is not None and response.location and response.header("Set-Cookie"):
            result.metadata[SETS_COOKIE] = ["true"]

    def _count_faults(self, number: int, reason: str) -> None:
        faults = self._checks.faults[self._site] = self._checks.faults.get(self._site, 0) + number
        if faults >= _MAX_FAULTS:
            self._give_up(Cause.NOT_CHECKED, reason)
