"""Reads the cause from a record or from a URL's metadata.

Folders from before there were codes have only sentences, and a user's own fetcher may write no
code. This is the one place that reads a sentence. Its patterns match what was released, so they
stay as they are when a message is reworded.
"""

import re
from collections.abc import Mapping
from typing import Any

from frontierbolt import schema
from frontierbolt.status.fetch_keys import EXCEPTION
from frontierbolt.status.metadata import (
    ERROR_CAUSE,
    ERROR_MESSAGE,
    HTTP_STATUS,
    POSTPONED,
    Metadata,
    Status,
    count_of,
    first,
)
from frontierbolt.status.outcome import CAUSE, Cause

_CODES = {cause.value: cause for cause in Cause}
_ERRORS = {
    Cause.HTTP: r"HTTP \d+$",
    Cause.ROBOTS: r"robots\.txt",
    Cause.PRIVATE_ADDRESS: "private address",
    Cause.MALFORMED_URL: "[Mm]alformed URL",
    Cause.NOT_CHECKED: "not checked:",
    Cause.CERTIFICATE: "the site is unreachable: bad certificate",
    Cause.UNREACHABLE: "the site is unreachable",
    Cause.TIMEOUT: "Socket timeout fetching|Render timeout",
    Cause.REDIRECT_LOOP: "a redirect (loop|to itself)",
    Cause.BAD_REDIRECT: r"a redirect |more than \d+ redirects",
}
_POSTPONEMENTS = {
    Cause.BUSY: "the host is busy",
    Cause.CRAWL_DELAY: r"robots\.txt sets a Crawl-delay",
    Cause.ROBOTS_PENDING: r"robots\.txt has not arrived",
    Cause.BACKOFF: "the host answered|a request to the host failed",
    Cause.CERTIFICATE: ".* unreachable: bad certificate",
    Cause.PROXY_LOGIN: ".* unreachable: the proxy wants",
    Cause.NEEDS_COOKIE: "it needed a cookie",
    Cause.EXCLUDED: "matched by --exclude",
    Cause.FORGOTTEN: "on a forgotten host",
    Cause.HOST_LIMIT: "on a host that is at",
    Cause.NOT_RETRIED: "left for a crawl without",
}


def cause_of(record: Mapping[str, Any]) -> Cause | None:
    """Return why the record is an ERROR, or None if it is not one."""
    if record.get("status") != Status.ERROR:
        return None
    code = record.get(schema.SPARE_CAUSE) or record.get(schema.CAUSE)
    return _CODES.get(str(code)) or _of_error(str(record.get("error")), record.get("http_status"))


def cause_in(metadata: Metadata) -> Cause | None:
    """Return why a URL's last attempt failed or was postponed, or None if neither happened."""
    if cause := _CODES.get(first(metadata, CAUSE) or ""):
        return cause
    if sentence := first(metadata, POSTPONED):
        return _first_match(_POSTPONEMENTS, sentence) or Cause.UNREACHABLE
    if sentence := failure_in(metadata):
        return _of_error(sentence, count_of(metadata, HTTP_STATUS))
    return None


def failure_in(metadata: Metadata) -> str:
    """Return the sentence about a failed attempt, from the keys that StormCrawler uses for it."""
    label = first(metadata, ERROR_CAUSE) or first(metadata, EXCEPTION) or ""
    message = first(metadata, ERROR_MESSAGE) or ""
    return message if label in message else ": ".join(filter(None, [label, message]))


def _of_error(sentence: str, http_status: int | None) -> Cause:
    if http_status and 200 <= http_status < 300:  # the sentence may be a hook's own
        return Cause.PARSING
    return _first_match(_ERRORS, sentence) or (Cause.HTTP if http_status else Cause.NO_RESPONSE)


def _first_match(patterns: Mapping[Cause, str], sentence: str) -> Cause | None:
    return next((cause for cause, start in patterns.items() if re.match(start, sentence)), None)
