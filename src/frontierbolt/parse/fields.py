"""Finds the values of the fields that the user chose by CSS selector."""

import functools
from collections.abc import Iterator, Sequence

from selectolax.lexbor import LexborHTMLParser, LexborNode

from frontierbolt.parse.child import call_in_child
from frontierbolt.parse.composition import compose
from frontierbolt.parse.html import text_of
from frontierbolt.parse.trial import parse_tree
from frontierbolt.settings.content import Field, Take


def select_fields(markup: str, fields: Sequence[Field]) -> dict[str, str | list[str] | None]:
    """Return each field's value. Raise PageError if that takes too much time or memory."""
    return call_in_child(
        functools.partial(_select, markup, fields),
        "selecting the fields",
        seconds=5 + len(markup) // 1_000_000,
        mebibytes=256 + len(markup) // 10_000,
    )


def _select(markup: str, fields: Sequence[Field]) -> dict[str, str | list[str] | None]:
    tree = parse_tree(markup)
    compose(tree)
    return {
        field.name: list(_values(tree, field))
        if field.all_matches
        else next(_values(tree, field), None)
        for field in fields
    }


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
