"""From what happened to a URL, to its status and metadata. No I/O: the time is passed in."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import format_datetime

from frontierbolt.status.metadata import (
    AS_IS_DATE,
    ERROR_CAUSE,
    ERROR_MESSAGE,
    ERROR_SOURCE,
    HTTP_STATUS,
    REDIRECT_TO,
    Metadata,
    Status,
    first,
)
from frontierbolt.status.schedule import iso_instant
from frontierbolt.web.fetch import keys
from frontierbolt.web.fetch.client import FetchFailure, Response, header_text

# Every header costs its way through the JVM twice, so only those that something reads travel.
_USEFUL_HEADERS = (
    "content-type",
    "etag",
    "last-modified",
    "refresh",
    "retry-after",
    "x-robots-tag",
)
_VALIDATORS = (keys.ETAG, keys.LAST_MODIFIED)
_GONE = (404, 410)

# These describe one attempt, and would mislead if they came back with the URL's next.
_OF_ONE_ATTEMPT = frozenset(
    key.lower()
    for key in (
        AS_IS_DATE,
        ERROR_CAUSE,
        ERROR_MESSAGE,
        ERROR_SOURCE,
        HTTP_STATUS,
        REDIRECT_TO,
        keys.BLOCKED_UNTIL,
        keys.CRAWL_DELAY,
        keys.EXCEPTION,
        keys.FETCH_TIME,
        keys.POSTPONED,
        keys.REQUEST_HEAD,
        keys.RESPONSE_HEAD,
        keys.RETRY_AFTER,
        keys.SITEMAPS,
    )
)


@dataclass(slots=True)
class Outcome:
    status: Status
    metadata: Metadata
    body: bytes = b""


def conditional_headers(metadata: Metadata) -> dict[str, str]:
    """The headers that let a server answer 304, if an earlier fetch left validators."""
    validators = {
        "If-None-Match": first(metadata, keys.ETAG),
        "If-Modified-Since": first(metadata, keys.LAST_MODIFIED) or _time_of_last_change(metadata),
    }
    return {name: value for name, value in validators.items() if value and value.isprintable()}


def _time_of_last_change(metadata: Metadata) -> str | None:
    """What the adaptive scheduler noted, as an HTTP date."""
    if (text := first(metadata, "last-modified")) is None:
        return None
    try:
        date = datetime.fromisoformat(text)
        return format_datetime(date.replace(tzinfo=date.tzinfo or UTC).astimezone(UTC), True)
    except (ValueError, OverflowError):
        return text  # StormCrawler also keeps HTTP dates there


def rejected(earlier: Metadata, cause: str, message: str) -> Outcome:
    """The URL will not be fetched, now or later."""
    metadata = _carried_over(earlier) | {ERROR_CAUSE: [cause], ERROR_MESSAGE: [message]}
    return Outcome(Status.ERROR, metadata)


def failed(earlier: Metadata, failure: FetchFailure) -> Outcome:
    metadata = _carried_over(earlier)
    metadata |= {keys.EXCEPTION: [failure.label], ERROR_MESSAGE: [str(failure)]}
    return Outcome(Status.FETCH_ERROR, metadata)


def postponed(earlier: Metadata, reason: str, wall_time: float) -> Outcome:
    """The URL was not tried, so no error is counted against it. It is due again at `wall_time`."""
    metadata = _carried_over(earlier)
    metadata |= {AS_IS_DATE: [iso_instant(math.ceil(wall_time))], keys.POSTPONED: [reason]}
    return Outcome(Status.FETCH_ERROR, metadata)


def _carried_over(earlier: Metadata) -> Metadata:
    return {key: values for key, values in earlier.items() if key.lower() not in _OF_ONE_ATTEMPT}


class ResponseRules:
    def __init__(self, more_headers: Iterable[str], *, archive: bool) -> None:
        self._headers = {*_USEFUL_HEADERS, *map(str.lower, more_headers)}
        self._archive = archive

    def outcome(self, earlier: Metadata, response: Response) -> Outcome:
        code, metadata, headers = response.status, _carried_over(earlier), self._kept(response)
        succeeded = 200 <= code < 300
        if succeeded or code == 304:
            status = Status.FETCHED
        elif location := response.location:
            status = Status.REDIRECTION
            metadata[REDIRECT_TO] = [location]
        else:
            status = Status.ERROR if code in _GONE else Status.FETCH_ERROR
            metadata[ERROR_CAUSE] = [f"HTTP {code}"]
            if status is Status.FETCH_ERROR:  # the last attempt's cause becomes maxFetchErrors
                metadata[ERROR_MESSAGE] = [f"HTTP {code}"]

        # After a 304 or a passing fault, the page is still the one that was seen last time.
        if code != 304 and status is not Status.FETCH_ERROR:
            for key in [key for key in metadata if key.lower().startswith(keys.HEADER_PREFIX)]:
                del metadata[key]
        if status is not Status.FETCHED:  # an error page's validators would vouch for the error
            headers = {key: values for key, values in headers.items() if key not in _VALIDATORS}
        metadata |= headers
        metadata[HTTP_STATUS] = [str(code)]

        if self._archive:
            metadata[keys.REQUEST_HEAD] = [response.request_head()]
            metadata[keys.RESPONSE_HEAD] = [response.response_head()]
        elif not succeeded:
            return Outcome(status, metadata)
        if response.trimmed:
            metadata[keys.TRIMMED] = ["true"]
        return Outcome(status, metadata, response.body)

    def _kept(self, response: Response) -> Metadata:
        kept: Metadata = {}
        wanted, all_wanted = self._headers, "*" in self._headers
        for name, value in response.raw.headers.items():
            if (name := name.lower()) in wanted or all_wanted:
                kept.setdefault(keys.HEADER_PREFIX + name, []).append(header_text(value))
        return kept
