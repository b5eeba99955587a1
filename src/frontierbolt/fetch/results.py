"""Builds the status and metadata that the fetcher emits for a URL. No I/O."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import format_datetime

from frontierbolt.fetch import heads
from frontierbolt.fetch.transport import Response
from frontierbolt.settings.access import split_login
from frontierbolt.status import fetch_keys
from frontierbolt.status.metadata import (
    AS_IS_DATE,
    ERROR_CAUSE,
    ERROR_MESSAGE,
    ERROR_SOURCE,
    HTTP_STATUS,
    POSTPONED,
    REDIRECT_TO,
    Metadata,
    Status,
    first,
)
from frontierbolt.status.outcome import CAUSE, Cause
from frontierbolt.status.schedule import iso_instant

# Metadata passes through the JVM twice, so only the headers that a later bolt reads are kept.
_USEFUL_HEADERS = (
    "content-type",
    "etag",
    "last-modified",
    "refresh",
    "retry-after",
    "x-robots-tag",
    fetch_keys.INCOMPLETE_HEADER.lower(),
)
_VALIDATORS = (fetch_keys.ETAG, fetch_keys.LAST_MODIFIED)
_GONE = (404, 410)
_LOGIN_SCHEME = re.compile(r"(?:^|,)\s*(Basic|Digest|Bearer|NTLM|Negotiate)\b", re.IGNORECASE)

# These keys describe one attempt, so they are removed before the next.
_ATTEMPT_KEYS = frozenset(
    key.lower()
    for key in (
        AS_IS_DATE,
        CAUSE,
        ERROR_CAUSE,
        ERROR_MESSAGE,
        ERROR_SOURCE,
        HTTP_STATUS,
        POSTPONED,
        REDIRECT_TO,
        fetch_keys.BLOCKED_UNTIL,
        fetch_keys.CRAWL_DELAY,
        fetch_keys.EXCEPTION,
        fetch_keys.FETCH_TIME,
        fetch_keys.REPEATS,
        fetch_keys.REQUEST_HEAD,
        fetch_keys.REQUEST_TIME,
        fetch_keys.RESPONSE_HEAD,
        fetch_keys.RETRY_AFTER,
        fetch_keys.SITEMAPS,
    )
)


@dataclass(slots=True)
class FetchResult:
    status: Status
    metadata: Metadata
    body: bytes = b""
    retry: "tuple[str, FetchResult] | None" = None  # another URL, to be postponed and so refetched


def conditional_headers(metadata: Metadata) -> dict[str, str]:
    """Return the headers that let a server answer 304, from an earlier fetch's validators."""
    validators = {
        "If-None-Match": first(metadata, fetch_keys.ETAG),
        "If-Modified-Since": first(metadata, fetch_keys.LAST_MODIFIED)
        or _time_of_last_change(metadata),
    }
    return {name: value for name, value in validators.items() if value and value.isprintable()}


def _time_of_last_change(metadata: Metadata) -> str | None:
    """Return the adaptive scheduler's `last-modified` as an HTTP date."""
    if (text := first(metadata, "last-modified")) is None:
        return None
    try:
        date = datetime.fromisoformat(text)
        return format_datetime(date.replace(tzinfo=date.tzinfo or UTC).astimezone(UTC), True)
    except (ValueError, OverflowError):
        return text  # StormCrawler also keeps HTTP dates there


def rejected(earlier: Metadata, cause: Cause, label: str, message: str) -> FetchResult:
    """Return the result for a URL that will never be fetched."""
    why = {CAUSE: [cause.value], ERROR_CAUSE: [label], ERROR_MESSAGE: [message]}
    return FetchResult(Status.ERROR, _carried_over(earlier) | why)


def failed(
    earlier: Metadata, label: str, message: str, cause: Cause = Cause.NO_RESPONSE
) -> FetchResult:
    """Return the result of an attempt that got no response. It counts as one error."""
    why = {CAUSE: [cause.value], fetch_keys.EXCEPTION: [label], ERROR_MESSAGE: [message]}
    return FetchResult(Status.FETCH_ERROR, _carried_over(earlier) | why)


def postponed(earlier: Metadata, cause: Cause, reason: str, wall_time: float) -> FetchResult:
    """Return the result for a URL that is due again at `wall_time`. It counts as no error."""
    date = iso_instant(math.ceil(wall_time))
    why = {CAUSE: [cause.value], POSTPONED: [reason], AS_IS_DATE: [date]}
    return FetchResult(Status.FETCH_ERROR, _carried_over(earlier) | why)


def _carried_over(earlier: Metadata) -> Metadata:
    return {key: values for key, values in earlier.items() if key.lower() not in _ATTEMPT_KEYS}


class ResponseRules:
    def __init__(self, more_headers: Iterable[str], *, archive: bool, keeps_cookies: bool) -> None:
        self._headers = {*_USEFUL_HEADERS, *map(str.lower, more_headers)}
        self._keeps_all = "*" in self._headers
        self._archive = archive
        self._keeps_cookies = keeps_cookies

    def result_of(
        self, url: str, earlier: Metadata, response: Response, sent_at: float
    ) -> FetchResult:
        storable = heads.storable_headers(response, keeps_cookies=self._keeps_cookies)
        code, metadata, headers = response.status, _carried_over(earlier), self._kept(storable)
        if 200 <= code < 300 or code == 304:
            status = Status.FETCHED
        elif location := response.location:
            status = Status.REDIRECTION
            metadata[REDIRECT_TO] = [split_login(location)[0]]
        else:
            status = Status.ERROR if code in _GONE else Status.FETCH_ERROR
            metadata |= {CAUSE: [Cause.HTTP.value], ERROR_CAUSE: [f"HTTP {code}"]}
            if status is Status.FETCH_ERROR:  # the last attempt's cause becomes maxFetchErrors
                metadata[ERROR_MESSAGE] = [f"HTTP {code}{_unsupported_login(response)}"]

        # The next visit must not get a 304 for an error page, or for half a page.
        if status is not Status.FETCHED or response.truncated == "disconnect":
            headers = {key: values for key, values in headers.items() if key not in _VALIDATORS}
        if status is Status.FETCH_ERROR:  # keep the headers of the last good response
            metadata = headers | metadata
        elif code == 304:
            metadata |= headers
        else:
            metadata = _without_headers(metadata) | headers
        metadata[HTTP_STATUS] = [str(code)]
        if response.truncated:
            metadata[fetch_keys.TRIMMED_REASON] = [response.truncated]
            metadata[fetch_keys.TRIMMED] = ["true"]
        if self._archive:
            metadata[fetch_keys.REQUEST_HEAD] = [heads.request_head(url, response)]
            metadata[fetch_keys.RESPONSE_HEAD] = [heads.response_head(response, storable)]
            metadata[fetch_keys.REQUEST_TIME] = [str(int(sent_at * 1000))]
        return FetchResult(status, metadata, response.body)

    def _kept(self, headers: list[tuple[str, str]]) -> Metadata:
        kept: Metadata = {}
        for name, value in headers:
            if self._keeps_all or name.lower() in self._headers:
                key = fetch_keys.HEADER_PREFIX + heads.header_text(name).lower()
                kept.setdefault(key, []).append(heads.header_text(value))
        return kept


def _unsupported_login(response: Response) -> str:
    """Return a remark if a 401 offers only logins that the crawler cannot make."""
    challenges = ",".join(response.header_values("WWW-Authenticate"))
    offered = {scheme.lower(): scheme for scheme in _LOGIN_SCHEME.findall(challenges)}
    if response.status != 401 or not offered or offered.keys() & {"basic", "digest", "bearer"}:
        return ""
    return f": the site wants a login by {' or '.join(offered.values())}, which is not supported"


def _without_headers(metadata: Metadata) -> Metadata:
    prefix = fetch_keys.HEADER_PREFIX
    return {key: values for key, values in metadata.items() if not key.lower().startswith(prefix)}
