"""Finds a page's fields, items and JSON-LD, in a child process that limits time and memory."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from frontierbolt.parse.child import call_in_child
from frontierbolt.parse.composition import compose
from frontierbolt.parse.fields.json_ld import read_json_ld
from frontierbolt.parse.fields.region import Region, mark_contained
from frontierbolt.parse.fields.values import Value, values_in
from frontierbolt.parse.links.resolve import Resolver
from frontierbolt.parse.trial import parse_tree
from frontierbolt.schema import ITEMS, JSON_LD
from frontierbolt.settings.content import ContentSettings, Field
from frontierbolt.text import counted

_MIN_CHARACTERS = 1_000_000
_CHARACTERS_PER_PAGE_CHARACTER = 2  # nested matches repeat their text, so a list can outgrow a page


class Selected(NamedTuple):
    values: dict[str, Any]
    notes: list[str]  # about what was left out


def select_fields(
    markup: str, settings: ContentSettings, resolve: Resolver, *, is_xhtml: bool
) -> Selected:
    """Return each field's value. Raise PageError if that takes too much time or memory."""
    return call_in_child(
        functools.partial(_select, markup, settings, resolve, is_xhtml),
        "selecting the fields",
        seconds=5 + len(markup) // (200_000 if settings.item_selector else 1_000_000),
        mebibytes=256 + len(markup) // 10_000,
    )


def _select(markup: str, settings: ContentSettings, resolve: Resolver, is_xhtml: bool) -> Selected:
    tree = parse_tree(markup)
    compose(tree)
    assert tree.root is not None  # the parser adds <html> to any page
    limit = max(_MIN_CHARACTERS, _CHARACTERS_PER_PAGE_CHARACTER * len(markup))
    reader = _FieldReader(resolve, limit)
    selectors = [field.selector for field in (*settings.page_fields, *settings.item_fields)]
    for selector in filter(None, [*selectors, settings.item_selector]):
        mark_contained(tree.root, selector)

    page = Region.of_page(tree.root)
    values = reader.read(page, settings.page_fields)
    if settings.item_selector:
        items = (
            reader.read(item, settings.item_fields) for item in page.items(settings.item_selector)
        )
        values[ITEMS] = reader.within_limit(ITEMS, items)
    if settings.json_ld:
        values[JSON_LD] = read_json_ld(tree.root, reader.notes.append, is_xhtml=is_xhtml)
    return Selected(values, reader.notes)


class _FieldReader:
    def __init__(self, resolve: Resolver, max_characters: int) -> None:
        self.notes: list[str] = []
        self._resolve = resolve
        self._max_characters = max_characters

    def read(self, region: Region, fields: Sequence[Field]) -> dict[str, Any]:
        return {field.name: self._value(region, field) for field in fields}

    def within_limit(self, name: str, values: Iterable[Any]) -> list[Any]:
        """Return the values as a list, which is cut short with a note if it grows too large."""
        kept: list[Any] = []
        size = 0
        for value in values:
            parts = value.values() if isinstance(value, dict) else [value]
            if (size := size + sum(len(str(part)) for part in parts)) > self._max_characters:
                self.notes.append(
                    f"the field {name} has only its first {counted(len(kept), 'value')}: "
                    f"all would be over {self._max_characters:,} characters"
                )
                break
            kept.append(value)
        return kept

    def _value(self, region: Region, field: Field) -> Value | list[Value]:
        found = (
            values_in(region.find(query), query.take, self._resolve)
            for query in field.selector.queries
        )
        if field.all_matches:
            return self.within_limit(field.name, (value for values in found for value in values))
        # Only the first match counts: after "Sold out", the next price is another product's.
        firsts = (next(values, None) for values in found)
        return next((value for value in firsts if value is not None), None)
