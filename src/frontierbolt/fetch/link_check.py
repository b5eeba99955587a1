"""Decides how a link is checked, and when to stop waiting for the site that it leads to. No I/O.

A crawl waits for a site that is down or busy. A link check must end, so it records the fault.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any

from cachetools import LRUCache, TTLCache

from frontierbolt.fetch import results
from frontierbolt.fetch.backoff import MAX_HOSTS
from frontierbolt.fetch.hosts import FetchTarget, retry_after_of
from frontierbolt.fetch.results import FetchResult
from frontierbolt.fetch.transport import FetchFailure, ProxyUnreachable, Request, Response
from frontierbolt.fetch.turns import Postponed
from frontierbolt.parse.scope import IS_SEED, Scope
from frontierbolt.parse.urls import host_of
from frontierbolt.settings.link_check import LinkCheckSettings
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.status.checks import NOT_CHECKED, SETS_COOKIE
from frontierbolt.status.fetch_keys import REQUEST_HEAD, RESPONSE_HEAD
from frontierbolt.status.metadata import SCOPE, URL_PATH, Status, first, remove, values_of

_GIVE_UP_SECONDS = 600
_MAX_FAULTS = 3  # busy answers or timeouts in a row, before a site gets no more requests
_MAX_RETRY_AFTER_SECONDS = 10
_BUSY = (429, 503)
_BAD_GATEWAY = (502, 504)


class GivenUp(Exception):
    """The site gets no more requests. The arguments are the error's cause and message."""


class LinkChecks:
    def __init__(self, conf: Mapping[str, Any], clock: Callable[[], float]) -> None:
        self._settings = LinkCheckSettings.read(conf)
        self._scope = Scope(ParserSettings.read(conf))
        self._faults: LRUCache[str, int] = LRUCache(MAX_HOSTS)  # by site
        self._given_up: TTLCache[str, tuple[str, str]] = TTLCache(
            MAX_HOSTS, _GIVE_UP_SECONDS, timer=clock
        )

    def classify(self, target: FetchTarget, *, is_check: bool) -> None:
        """Mark a target that is out of scope, or on another site than the page that links to it."""
        if not (is_check or self._settings.enabled):
            return
        metadata, target.is_check = target.metadata, is_check
        hosts = tuple(values_of(metadata, SCOPE))
        target.is_external = is_check and not self._scope.covers(host_of(target.url), hosts)
        referrers = values_of(metadata, URL_PATH)
        changes_site = bool(referrers) and not referrers[-1].startswith(f"{target.site}/")
        if target.is_external or (changes_site and not first(metadata, IS_SEED)):
            target.check_seconds = self._settings.timeout_seconds

    def raise_if_given_up(self, target: FetchTarget) -> None:
        if _may_give_up(target) and (error := self._given_up.get(target.site)):
            raise GivenUp(*error)

    def after_outage(self, target: FetchTarget, postponement: Postponed) -> FetchResult | None:
        """Return the final result of a URL whose site is down, or None if it should wait."""
        cause = postponement.cause
        if not _may_give_up(target) or isinstance(cause, ProxyUnreachable):
            return None
        if isinstance(cause, Response) and cause.status not in _BAD_GATEWAY:
            self._given_up[target.site] = NOT_CHECKED, postponement.reason
        elif cause is not None:
            detail = f"HTTP {cause.status}" if isinstance(cause, Response) else str(cause)
            self._given_up[target.site] = "the site is unreachable", detail
        error = self._given_up.get(target.site)
        return results.rejected(target.metadata, *error) if error else None

    def record_failure(self, target: FetchTarget, failure: FetchFailure) -> None:
        if target.is_external and "timeout" in failure.label.lower():
            self._count_fault(target, "the site's other links kept timing out")

    def record_response(self, target: FetchTarget, response: Response) -> bool:
        """Count an external site's busy answers. Return whether that gave the site up."""
        if not target.is_external:
            return False
        if response.status not in _BUSY:
            self._faults.pop(target.site, None)
            return False
        is_long = (retry_after_of(response) or 0) > _MAX_RETRY_AFTER_SECONDS
        reason = f"the site answered HTTP {response.status}"
        self._count_fault(target, reason, _MAX_FAULTS if is_long else 1)
        return target.site in self._given_up

    def _count_fault(self, target: FetchTarget, reason: str, number: int = 1) -> None:
        self._faults[target.site] = self._faults.get(target.site, 0) + number
        if self._faults[target.site] >= _MAX_FAULTS:
            self._given_up[target.site] = NOT_CHECKED, reason


def limit_check(target: FetchTarget, request: Request) -> Request:
    """Return the request, without a body if it is a check. HTML in scope is read for anchors."""
    if not target.is_check:
        return request

    def size_limit(content_type: str) -> int:
        has_anchors = "html" in content_type.lower() and not target.is_external
        return request.size_limit(content_type) if has_anchors else 0

    return dataclasses.replace(
        request, size_limit=size_limit, wants_error_body=False, external=target.is_external
    )


def finish_check(target: FetchTarget, result: FetchResult, response: Response | None) -> None:
    """Keep a check out of the archive, and make an external link's failure final, but for a 429."""
    remove(result.metadata, REQUEST_HEAD, RESPONSE_HEAD)
    if not target.is_external:
        return
    if result.status is Status.FETCH_ERROR and (response is None or response.status != 429):
        result.status = Status.ERROR
    if response is not None and response.location and response.header("Set-Cookie"):
        result.metadata[SETS_COOKIE] = ["true"]


def _may_give_up(target: FetchTarget) -> bool:
    return target.check_seconds < math.inf
