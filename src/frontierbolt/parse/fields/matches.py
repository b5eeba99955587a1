"""Counts the pages on which each selector found something, so that a summary can name a mistake.

A counter has the selector's number, since a field's name may have letters that a counter cannot.
"""

import shlex
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from frontierbolt.schema import ITEMS, JSON_LD, Record, has_content
from frontierbolt.settings.content import ContentSettings, Field

PREFIX = "fields_"  # of these names, among the parser's counters
SEARCHED = "searched"
NOINDEX = "noindex"
_MATCHED = "matched_{}"


class _Search(NamedTuple):
    flag: str  # as the user would write it
    field: str
    key: str | None = None  # of each item
    sought: str = "nothing"


def count_matches(record: Record, settings: ContentSettings) -> Counter[str]:
    """Return what a page adds to the counters."""
    if record.get("noindex"):
        return Counter({NOINDEX: 1})
    if not (settings.field_names and has_content(record)):
        return Counter()
    counts = Counter({SEARCHED: 1})
    for number, search in enumerate(_searches(settings)):
        values = _as_list(record.get(search.field))
        if search.key:
            items = (item for item in values if isinstance(item, dict))
            values = [value for item in items for value in _as_list(item.get(search.key))]
        counts[_MATCHED.format(number)] = int(any(value is not None for value in values))
    return counts


def unmatched(counts: Mapping[str, int], settings: ContentSettings) -> list[str]:
    """Return a phrase about each selector that found nothing on any page."""
    searches = _searches(settings) if counts.get(SEARCHED) else []
    failed = [each for n, each in enumerate(searches) if not counts.get(_MATCHED.format(n))]
    if any(search.field == ITEMS and not search.key for search in failed):
        failed = [search for search in failed if not search.key]  # these had nowhere to look
    return [f"{search.flag} matched {search.sought}" for search in failed]


def _searches(settings: ContentSettings) -> list[_Search]:
    searches = [_search_for(field, field.name, None) for field in settings.page_fields]
    if settings.item_selector:
        searches.append(_Search(f"--each {shlex.quote(settings.each)}", ITEMS))
        searches += (_search_for(field, ITEMS, field.name) for field in settings.item_fields)
    if settings.json_ld:
        searches.append(_Search("--json-ld", JSON_LD))
    return searches


def _search_for(field: Field, name: str, key: str | None) -> _Search:
    definition = f"{field.name}{'[]' if field.all_matches else ''}={field.written}"
    kind = field.selector.queries[0].take.convert
    sought = {"number": "nothing with a number", "url": "nothing with a URL", None: "nothing"}[kind]
    return _Search(f"--field {shlex.quote(definition)}", name, key, sought)


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]
