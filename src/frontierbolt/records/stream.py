"""The parser's `records` stream: its fields, and a record in the form that Storm can carry."""

import math
from collections.abc import Mapping
from typing import Any

import msgspec

from frontierbolt.parse.errors import PageError
from frontierbolt.parse.reader import ParseResult
from frontierbolt.status.checks import is_check
from frontierbolt.text import well_formed

NAME = "records"
FIELDS = ["url", "metadata", "status", "outlinks", "record"]

_MAX_DEPTH = 100  # Storm's JSON parser kills the worker at 400


def is_wanted(context: Mapping[str, Any]) -> bool:
    """Return whether a bolt subscribes. A subclass's own stream of this name does not count."""
    declared = context.get("stream->outputfields", {}).get(NAME)
    return declared == FIELDS and bool(context.get("stream->target->grouping", {}).get(NAME))


def check(result: ParseResult) -> None:
    """Make the page an ERROR if its record cannot be emitted. Call it before the page is stored."""
    try:
        msgspec.json.encode(record_of(result))
    except Exception as fault:
        result.set_error(fault)


def record_of(result: ParseResult) -> Any:
    """Return the record as plain JSON values, or None for a check or an attempt that has none."""
    if not result.final or is_check(result.page.url):
        return None
    return _plain(msgspec.to_builtins(result.page.record, str_keys=True), depth=0)


def _plain(value: Any, depth: int) -> Any:
    if depth > _MAX_DEPTH:
        raise PageError(f"a field of the record is nested more than {_MAX_DEPTH} deep")
    match value:
        case str():
            return well_formed(value)
        case float() if not math.isfinite(value):
            return None
        case list() | tuple():
            return [_plain(item, depth + 1) for item in value]
        case dict():
            return {well_formed(key): _plain(item, depth + 1) for key, item in value.items()}
    return value
