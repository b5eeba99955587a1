"""The settings that add to each record: Markdown, JSON-LD, and fields chosen by CSS selector."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from frontierbolt.errors import SettingsError
from frontierbolt.schema import ITEMS, JSON_LD, User, names_that_allow
from frontierbolt.settings.definition import Group, invalid, setting
from frontierbolt.settings.selectors import Selector, Take, parse_selector

_RESERVED = names_that_allow(User.NOTHING, User.REPLACE)
_FIELDS_KEY = "frontierbolt.fields"
_FIELD = re.compile(r"\s*(\w[\w-]*)(\[\])?\s*=\s*(\S.*?)\s*", re.DOTALL)


class Field(NamedTuple):
    name: str
    all_matches: bool
    selector: Selector
    written: str  # the selector, as the user gave it


def parse_fields(definitions: Iterable[str]) -> list[Field]:
    """Parse each NAME=SELECTOR. Raise ValueError with what was expected."""
    fields: dict[str, Field] = {}
    for definition in definitions:
        if (match := _FIELD.fullmatch(definition)) is None:
            raise ValueError(
                f"NAME=SELECTOR, or NAME[]=SELECTOR for all matches, which {definition!r} is not. "
                "A name has only letters, digits, _ and -"
            )
        name, brackets, selector = match.groups()
        if name in fields:
            raise ValueError(f"fields with different names: {name!r} is given twice")
        fields[name] = Field(name, bool(brackets), parse_selector(selector), selector)
    return list(fields.values())


def _parse_each(text: str) -> Selector | None:
    if not text.strip():
        return None
    selector = parse_selector(text)
    if any(query.take != Take() for query in selector.queries):
        raise ValueError("a selector of whole elements. An ending such as ::text goes in a field")
    return selector


@dataclass(frozen=True)
class ContentSettings(Group):
    """Markdown and fields"""

    shapes_records = True

    markdown: bool = setting(
        "frontierbolt.markdown", False, "Add `markdown` to each record: the page's main content."
    )
    fields: tuple[str, ...] = setting(
        _FIELDS_KEY,
        (),
        "Fields to add to each record, as `NAME=SELECTOR`, or `NAME[]=SELECTOR` for all matches.",
        check=parse_fields,
    )
    each: str = setting(
        "frontierbolt.each",
        "",
        "A CSS selector. The fields are read inside each of its matches, into the list `items`.",
        check=_parse_each,
    )
    json_ld: bool = setting(
        "frontierbolt.json.ld", False, "Add `json_ld` to each record: the page's JSON-LD objects."
    )

    def __post_init__(self) -> None:
        if self.item_selector and not self.item_fields:
            raise SettingsError(
                f"frontierbolt.each is {self.each!r}, but no field is read inside its matches: "
                "name at least one with --field"
            )
        for name in (field.name for field in self.page_fields):
            if name in _RESERVED or name in self._lists:
                expected = f"another name than {name!r}, which records already have"
                raise invalid(_FIELDS_KEY, list(self.fields), expected)

    @cached_property
    def item_selector(self) -> Selector | None:
        return _parse_each(self.each)

    @cached_property
    def item_fields(self) -> list[Field]:
        """The fields that are read inside each item. One that starts with `:root` is not."""
        fields = parse_fields(self.fields) if self.item_selector else []
        return [field for field in fields if not field.written.startswith(":root")]

    @cached_property
    def page_fields(self) -> list[Field]:
        """The fields that are read once, from the whole page."""
        return [field for field in parse_fields(self.fields) if field not in self.item_fields]

    @cached_property
    def field_names(self) -> list[str]:
        """What these settings add to a page's record, besides Markdown."""
        return [*(field.name for field in self.page_fields), *self._lists]

    @property
    def _lists(self) -> list[str]:
        wanted = {ITEMS: self.item_selector, JSON_LD: self.json_ld}
        return [name for name, is_on in wanted.items() if is_on]
