"""The statuses and metadata keys that components share, and functions to read and set them."""

from collections.abc import Mapping
from enum import StrEnum
from typing import TypeAlias

import msgspec

from frontierbolt.errors import UnstorableError

Metadata: TypeAlias = dict[str, list[str]]
Identity: TypeAlias = tuple[str, str]  # a crawl ID and a URL

# StormCrawler's keys, in its spelling.
AS_IS_DATE = "status.store.as.is.with.nextfetchdate"
DEPTH = "depth"
MAX_DEPTH = "max.depth"
URL_PATH = "url.path"
REDIRECT_TO = "_redirTo"
HTTP_STATUS = "fetch.statusCode"
ERROR_COUNT = "fetch.error.count"
ERROR_CAUSE = "error.cause"
ERROR_MESSAGE = "error.message"
ERROR_SOURCE = "error.source"
SIGNATURE = "signature"
OLD_SIGNATURE = "signatureOld"

# Where the frontier keeps the URL, exactly as it was served. Never stored or inherited.
SERVED_KEY = "frontierbolt.key"
SERVED_CRAWL_ID = "frontierbolt.crawlid"

POSTPONED = "frontierbolt.postponed"  # why a URL was rescheduled without being fetched
RECORD_HASH = "frontierbolt.record.hash"  # of the URL's last full record

# The hosts that links from a seed may lead to. Always stored and inherited.
SCOPE = "frontierbolt.scope"
PRIVATE_HOSTS = "frontierbolt.private"


class Status(StrEnum):
    DISCOVERED = "DISCOVERED"
    FETCHED = "FETCHED"
    FETCH_ERROR = "FETCH_ERROR"
    REDIRECTION = "REDIRECTION"
    ERROR = "ERROR"


_BY_NAME = {status.value: status for status in Status}


def coerce_status(value: object) -> Status:
    """Read a tuple's `status` field, in any letter case."""
    if isinstance(value, str) and (status := _BY_NAME.get(value.upper())):
        return status
    raise UnstorableError(f"unknown status {value!r:.80}; expected one of {', '.join(Status)}")


class _Checked(msgspec.Struct, array_like=True):
    """msgspec analyses a struct's types once, and a bare type on every call."""

    metadata: Metadata


def coerce_metadata(value: object) -> Metadata:
    """Copy a tuple's `metadata` field. A bare value is a list of one, and null is empty."""
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise UnstorableError(f"metadata is {value!r:.80}; expected an object of string lists")
    try:  # the usual case, checked and copied in C
        metadata = msgspec.convert((value,), _Checked).metadata
        if all(metadata.values()):
            return metadata
    except (msgspec.ValidationError, UnicodeError):
        pass
    metadata = {}
    for key, values in value.items():
        members = values if type(values) is list else (values,)
        if texts := [v if type(v) is str else _text(key, v) for v in members if v is not None]:
            metadata[key] = texts
    return metadata


def _text(key: str, value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float | str):
        return str(value)
    raise UnstorableError(f"metadata {key!r:.80} holds {value!r:.80}; expected strings")


def values_of(metadata: Mapping[str, list[str]], key: str) -> list[str]:
    """Return the values of `key` in any letter case. Newer StormCrawlers lower-case their keys."""
    if (values := metadata.get(key)) is not None:
        return values
    key = key.lower()
    for name in metadata:
        if name.lower() == key:
            return metadata[name]
    return []


def first(metadata: Mapping[str, list[str]], key: str) -> str | None:
    values = values_of(metadata, key)
    return values[0] if values else None


def count_of(metadata: Mapping[str, list[str]], key: str) -> int:
    """Return a counter such as `depth`, or 0 if it is missing or invalid."""
    try:
        return int(first(metadata, key) or 0)
    except ValueError:
        return 0


def remove(metadata: Metadata, *keys: str) -> None:
    lowered = [key.lower() for key in keys]
    for name in [name for name in metadata if name.lower() in lowered]:
        del metadata[name]


def put(metadata: Metadata, key: str, *values: str) -> None:
    """Set `key`, replacing it in any other letter case."""
    remove(metadata, key)
    metadata[key] = list(values)


def is_last_attempt(metadata: Mapping[str, list[str]], max_fetch_errors: int) -> bool:
    """Return whether one more FETCH_ERROR makes this URL an ERROR."""
    return count_of(metadata, ERROR_COUNT) + 1 >= max_fetch_errors
