"""Parses a user's selector: CSS, with `:contains()`, `:scope` and endings such as `::text`.

The HTML library knows neither `:contains()` nor `:scope`. Each becomes a test for an attribute,
which `parse/fields` puts on the right elements before it searches.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

SCOPE_MARK = "frontierbolt-scope"

_STRING = r""" "(?:\\.|[^"\\])*+" | '(?:\\.|[^'\\])*+' """
# A piece of CSS. Nothing inside a string or an escape is syntax.
_TOKEN = re.compile(
    rf""":contains\( \s* (?: (?P<quoted>{_STRING}) | (?P<bare>[^"'()]+?) ) \s* \)
    | (?P<scope>:scope(?![\w-])) | {_STRING} | \\. | .""",
    re.DOTALL | re.VERBOSE | re.IGNORECASE,
)
# The selectors up to the next ending, or else all that are left.
_GROUP = re.compile(
    rf"""(?!\Z) (?P<css> (?> {_STRING} | \\. | . )*? )
    (?: (?P<space>\s*) (?=::)
        (?: :: (?: (?P<text>text) | attr\( [\s"']* (?P<attribute>[^\s"'()]+) [\s"']* \) ) )?
        (?: ::(?P<number>number) (?: \( [\s"']* (?P<decimal_mark>[.,])? [\s"']* \) )?
          | ::(?P<url>url) (?: \( [\s"']* (?P<url_attribute>[^\s"'()]+)? [\s"']* \) )? )?
        \s* (?:,\s*|\Z)
      | \Z )""",
    re.DOTALL | re.VERBOSE,
)
_BESIDE_SCOPE = re.compile(rf"\[{SCOPE_MARK}\][^\s>+~]*\s*[+~]")
_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})\s?|(.))", re.DOTALL)


class Take(NamedTuple):
    """What to take from an element. With nothing set, it is all of the element's text."""

    text_nodes: bool = False
    attribute: str | None = None
    descendants: bool = False  # a space before `::` takes from the element's descendants too
    convert: Literal["number", "url"] | None = None
    decimal_mark: str | None = None


class Query(NamedTuple):
    css: str
    take: Take
    is_beside: bool  # it looks at the elements that follow an item, as `:scope + dd` does


class Selector(NamedTuple):
    queries: list[Query]  # to try from the left
    contained: dict[str, str]  # for each `:contains()`, its attribute and its text


def parse_selector(selector: str) -> Selector:
    """Raise ValueError with what was expected, if it is not a selector."""
    from selectolax.lexbor import LexborHTMLParser, SelectolaxError  # only a parser needs it

    groups: dict[tuple[Take, bool], list[str]] = {}
    contained: dict[str, str] = {}
    try:
        for group in _GROUP.finditer(selector):
            for css in _alternatives(group["css"] or "*", contained):
                groups.setdefault((_take(group), bool(_BESIDE_SCOPE.match(css))), []).append(css)
        queries = [Query(", ".join(group), *key) for key, group in groups.items()]
        for query in queries:
            LexborHTMLParser("").css(query.css)
    except (SelectolaxError, ValueError):
        raise ValueError(
            "a CSS selector, which may end in ::text, ::attr(NAME), ::number or ::url(NAME). "
            f"{selector!r} is not one"
        ) from None
    return Selector(queries, contained)


def _take(group: re.Match[str]) -> Take:
    if group["url_attribute"] and (group["text"] or group["attribute"]):
        raise ValueError("two places to read the URL from")
    return Take(
        text_nodes=bool(group["text"]),
        attribute=group["attribute"] or group["url_attribute"],
        descendants=bool(group["space"]),
        convert="number" if group["number"] else "url" if group["url"] else None,
        decimal_mark=group["decimal_mark"],
    )


def _alternatives(css: str, contained: dict[str, str]) -> Iterator[str]:
    """Split at the commas, and rewrite `:contains()` and `:scope`. Adds to `contained`."""
    current, depth = "", 0
    for token in _TOKEN.finditer(css):
        depth += (token[0] == "(") - (token[0] == ")")
        if token["scope"]:
            current += f"[{SCOPE_MARK}]"
        elif written := token["quoted"] or token["bare"]:
            text = _ESCAPE.sub(_unescape, written[1:-1] if token["quoted"] else written)
            mark = f"frontierbolt-contains-{text.encode().hex()}"
            contained[mark] = text
            current += f"[{mark}]"
        elif token[0] == "," and not depth:
            yield current.lstrip()
            current = ""
        else:
            current += token[0]
    yield current.lstrip()


def _unescape(escape: re.Match[str]) -> str:
    return escape[2] or chr(int(escape[1], 16))
