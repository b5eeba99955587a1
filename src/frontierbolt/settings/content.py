"""The settings that add to each record: Markdown, and fields chosen by CSS selector."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from frontierbolt.schema import User, names_that_allow
from frontierbolt.settings.definition import Group, setting

_RESERVED = names_that_allow(User.NOTHING, User.REPLACE)

_FIELD = re.compile(r"\s*(\w[\w-]*)(\[\])?\s*=\s*(\S.*?)\s*", re.DOTALL)
# The selectors up to the next `::text` or `::attr(x)` that ends one, or else all that are left.
_SELECTOR = re.compile(
    r"""(?!\Z) (?P<css>.*?)
    (?: (?P<space>\s*) :: (?: (?P<text>text) | attr\( [\s"']* (?P<attribute>[^\s"'()]+) [\s"']* \) )
        \s* (?:,\s*|\Z)
      | \Z )""",
    re.DOTALL | re.VERBOSE,
)


class Take(NamedTuple):
    """What to take from an element. With nothing set, it is all of the element's text."""

    text_nodes: bool
    attribute: str | None
    descendants: bool  # a space before `::` takes from the element's descendants too


class Field(NamedTuple):
    name: str
    all_matches: bool
    selectors: dict[Take, str]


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
        if name in _RESERVED:
            raise ValueError(f"another name than {name!r}, which records already have")
        if name in fields:
            raise ValueError(f"fields with different names: {name!r} is given twice")
        fields[name] = Field(name, bool(brackets), _parse_selector(selector))
    return list(fields.values())


def _parse_selector(selector: str) -> dict[Take, str]:
    from selectolax.lexbor import LexborHTMLParser, SelectolaxError  # only a parser needs it

    groups: dict[Take, list[str]] = {}
    for part in _SELECTOR.finditer(selector):
        take = Take(bool(part["text"]), part["attribute"], bool(part["space"]))
        groups.setdefault(take, []).append(part["css"] or "*")
    selectors = {take: ", ".join(group) for take, group in groups.items()}
    try:
        for css in selectors.values():
            LexborHTMLParser("").css(css)
    except (SelectolaxError, UnicodeError):
        raise ValueError(
            f"a CSS selector, which may end in ::text or ::attr(NAME). {selector!r} is not one"
        ) from None
    return selectors


@dataclass(frozen=True)
class ContentSettings(Group):
    """Markdown and fields"""

    shapes_records = True

    markdown: bool = setting(
        "frontierbolt.markdown", False, "Add `markdown` to each record: the page's main content."
    )
    fields: tuple[str, ...] = setting(
        "frontierbolt.fields",
        (),
        "Fields to add to each record, as `NAME=SELECTOR`, or `NAME[]=SELECTOR` for all matches.",
        check=parse_fields,
    )
