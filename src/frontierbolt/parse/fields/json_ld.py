"""Reads the objects in a page's JSON-LD scripts, as one flat list."""

import html
import json
import math
import re
from collections.abc import Callable, Iterator
from typing import Any

from selectolax.lexbor import LexborNode

from frontierbolt.text import well_formed

_SCRIPTS = "script[type*='application/ld+json' i]"
_MAX_DEPTH = 60  # of nesting. Everything that handles a record can handle this much
# What pages put around their JSON: HTML comments, CDATA marks, JavaScript comments and semicolons.
_PADDING = re.compile(
    r"(?:[\s;,\ufeff]|<!--|-->|<!\[CDATA\[|\]\]>|/\*.*?\*/|//(?:[^\n{\[]|\[CDATA\[)*)*+", re.DOTALL
)
_DECODER = json.JSONDecoder(strict=False)  # descriptions often hold raw line breaks


def read_json_ld(
    root: LexborNode, note: Callable[[str], None], *, is_xhtml: bool
) -> list[dict[str, Any]]:
    """Return the objects in the page's order. Report each broken script to `note`."""
    objects: list[dict[str, Any]] = []
    for number, script in enumerate(root.css(_SCRIPTS), 1):
        text = html.unescape(script.text()) if is_xhtml else script.text()
        try:
            for value in _values(text):
                objects += _objects(_storable(value, _MAX_DEPTH), {})
        except (ValueError, RecursionError) as error:
            note(f"JSON-LD script {number} could not be read: {error}")
    return objects


def _values(text: str) -> Iterator[object]:
    """Yield each JSON value. Some scripts have several, one after another."""
    end = 0
    while (padding := _PADDING.match(text, end)) and padding.end() < len(text):
        value, end = _DECODER.raw_decode(text, padding.end())
        yield value


def _objects(value: object, context: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the objects in an array or a `@graph` one by one, each with its `@context`."""
    if isinstance(value, list):
        for member in value:
            yield from _objects(member, context)
    elif isinstance(value, dict):
        graph = value.pop("@graph", None)
        if value.keys() - {"@context", "@id"}:
            yield context | value
        yield from _objects(
            graph, {"@context": value["@context"]} if "@context" in value else context
        )
    elif value is not None:
        raise ValueError(f"expected an object, and found {value!r:.40}")


def _storable(value: Any, depth: int) -> Any:
    """Replace what Python reads but a record cannot hold: NaN, infinity and half characters."""
    if not depth:
        raise ValueError(f"it is nested more than {_MAX_DEPTH} deep")
    match value:
        case dict():
            return {well_formed(key): _storable(each, depth - 1) for key, each in value.items()}
        case list():
            return [_storable(each, depth - 1) for each in value]
        case str():
            return well_formed(value)
        case float() if not math.isfinite(value):
            return None
    return value
