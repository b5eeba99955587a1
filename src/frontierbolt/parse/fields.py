"""Finds the values of the fields that the user chose by CSS selector."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from frontierbolt.parse.child import call_in_child
from frontierbolt.parse.composition import compose
from frontierbolt.parse.html import text_of
from frontierbolt.parse.trial import parse_tree
from frontierbolt.settings.content import Field, Take
from frontierbolt.text import counted

_MIN_CHARACTERS = 1_000_000
_CHARACTERS_PER_PAGE_CHARACTER = 2  # nested matches repeat their text, so a list can outgrow a page


class Selected(NamedTuple):
    values: dict[str, str | list[str] | None]
    notes: list[str]  # about the lists that were cut short


def select_fields(markup: str, fields: Sequence[Field]) -> Selected:
    """Return each field's value. Raise PageError if that takes too much time or memory."""
    return call_in_child(
        functools.partial(_select, markup, fields),
        "selecting the fields",
        seconds=5 + len(markup) // 1_000_000,
        mebibytes=256 + len(markup) // 10_000,
    )


def _select(markup: str, fields: Sequence[Field]) -> Selected:
    tree = parse_tree(markup)
    compose(tree)
    limit = max(_MIN_CHARACTERS, _CHARACTERS_PER_PAGE_CHARACTER * len(markup))
    selected = Selected({}, [])
    for field in fields:
        if not field.all_matches:
            selected.values[field.name] = next(_values(tree, field), None)
            continue
        kept: list[str] = []
        selected.values[field.name], size = kept, 0
        for value in _values(tree, field):
            if (size := size + len(value)) > limit:
                selected.notes.append(
                    f"the field {field.name} has only its first {counted(len(kept), 'value')}: "
                    f"all would be over {limit:,} characters"
                )
                break
            kept.append(value)
    return selected


def _values(tree: LexborHTMLParser, field: Field) -> Iterator[str]:
    for take, css in field.selectors.items():
        for node in _nodes(tree, css, take):
            if take.text_nodes:
                if text := (node.text_content or "").strip():
                    yield text
            elif take.attribute is None:
                yield text_of(node)
            elif node.is_element_node:
                for name, value in node.attributes.items():
                    if name.lower() == take.attribute.lower():
                        yield value or ""


def _nodes(tree: LexborHTMLParser, css: str, take: Take) -> Iterator[LexborNode]:
    """Yield the nodes to take from, each once, although several selectors may match it."""
    seen = set()
    for element in tree.css(css):
        if take.descendants:
            nodes = element.traverse(include_text=take.text_nodes)
        else:
            nodes = element.iter(include_text=True) if take.text_nodes else iter([element])
        for node in nodes:
            if node.mem_id not in seen and node.is_text_node == take.text_nodes:
                seen.add(node.mem_id)
                yield node
