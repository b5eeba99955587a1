"""Takes from the matched elements what a selector's ending asks for."""

import re
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from selectolax.lexbor import LexborNode

from frontierbolt.parse.fields.numbers import POINT, first_number
from frontierbolt.parse.html import text_of
from frontierbolt.parse.links.resolve import Resolver
from frontierbolt.parse.links.srcset import largest_image
from frontierbolt.settings.selectors import Take

Value: TypeAlias = str | int | float | None

# Where `::url()` looks. An image that loads late has a placeholder in `src`.
_URL_ATTRIBUTES = ("href", "data-src", "src", "data-srcset", "srcset")
_CONTACT_SCHEMES = ("mailto:", "tel:")
_WRITTEN_FOR_PROGRAMS = re.compile(r"\s*-?\d+\.\d+\s*")
_SET_APART = "sup, del, s, strike, ins"
_CENTS = re.compile(r"[.,]?\d\d(?!\d)")


def values_in(elements: Iterable[LexborNode], take: Take, resolve: Resolver) -> Iterator[Value]:
    """Yield a value for each match. It is None where there is no number or URL to be read."""
    for node in _nodes(elements, take):
        if take.text_nodes:
            text = (node.text_content or "").strip()
            if text and (value := _converted(text, take, resolve)) is not None:
                yield value
        elif take.attribute:
            if (written := _attribute(node, take.attribute)) is not None:
                yield _converted(written, take, resolve)
        elif take.convert == "url":
            links = {name: _attribute(node, name) for name in _URL_ATTRIBUTES}
            urls = [_url(link, name, resolve) for name, link in links.items() if link is not None]
            if urls:
                yield next(filter(None, urls), None)
        elif take.convert == "number":
            yield first_number(_text_for_number(node), take.decimal_mark)
        else:
            yield text_of(node)


def _nodes(elements: Iterable[LexborNode], take: Take) -> Iterator[LexborNode]:
    """Yield the nodes to take from, each once, although several selectors may match it."""
    seen = set()
    for element in elements:
        if take.descendants:
            nodes = element.traverse(include_text=take.text_nodes)
        else:
            nodes = element.iter(include_text=True) if take.text_nodes else iter([element])
        for node in nodes:
            is_wanted = node.is_text_node if take.text_nodes else node.is_element_node
            if is_wanted and node.mem_id not in seen:
                seen.add(node.mem_id)
                yield node


def _attribute(element: LexborNode, wanted: str) -> str | None:
    for name, value in element.attributes.items():
        if name.lower() == wanted.lower():
            return value or ""
    return None


def _converted(text: str, take: Take, resolve: Resolver) -> Value:
    if take.convert == "url":
        return _url(text, take.attribute or "", resolve)
    if take.convert == "number":
        has_point = take.attribute and _WRITTEN_FOR_PROGRAMS.fullmatch(text)  # data-lat="51.507"
        return first_number(text, take.decimal_mark or ("." if has_point else None))
    return text


def _url(link: str, attribute: str, resolve: Resolver) -> str | None:
    """Return the URL as `outlinks` would have it, but with its fragment."""
    link = largest_image(link) if attribute.lower().endswith("srcset") else link.strip()
    if link.lower().startswith(_CONTACT_SCHEMES):
        return link
    if link in ("", "#") or (url := resolve(link)) is None:
        return None
    fragment = link.partition("#")[2]
    return f"{url}#{fragment}" if fragment else url


def _text_for_number(element: LexborNode) -> str:
    """Return the text, without joining digits that are shown apart, as in `19<sup>99</sup>`."""
    if element.css_first(_SET_APART) is not None:
        element = element.clone()
        for node in element.css(_SET_APART):
            if node.parent is not None and re.search(r"\d", text := text_of(node)):
                is_cents = node.tag == "sup" and _CENTS.match(text)
                node.insert_before(POINT if is_cents else "|")
                node.insert_after("|")
    return text_of(element)
