"""Refuses markup that would keep the HTML parser busy for minutes.

The parser cannot be interrupted, and three shapes cost it quadratic time: elements nested very
deeply, one tag with very many attributes, and unclosed formatting elements, which it copies into
every later paragraph. One pass over the tags estimates all three before the parser starts.
"""

import re
from collections import Counter

from frontierbolt.web.parse.errors import PageError

MAX_ATTRIBUTES = 2000
MAX_UNCLOSED_FORMATTING = 250
# Markup this short, with fewer start tags than the cap, parses in about a second at worst.
_SMALL_CHARACTERS = 100_000

_TOKEN = re.compile(
    r"""<(?:
        !--.*?(?:-->|\Z)
      | (script|style|textarea|title|xmp)[\s>].*?(?:</\1|\Z)
      | (/?)([a-z][^\s/>]*+)((?:[^>=]++|=\s*+(?:"[^"]*+"|'[^']*+')?)*+)
    )""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE | re.ASCII,
)
_ATTRIBUTE = re.compile(r"""[^\s/=]+(?:\s*=\s*(?:"[^"]*"|'[^']*'|\S*))?""")


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Void elements, and those that the next of their kind closes.
_NEVER_NESTED = _names(
    "a area base body br col colgroup embed frame head hr html img input link meta nobr option p "
    "param source tbody tfoot thead track wbr"
)
_CLOSED_BY_SIBLING = _names("dd dt li td th tr")
_FORMATTING = _names("b big code em font i s small strike strong tt u")
# The end tag of one of these also closes whatever was left open inside it.
_CONTAINERS = _CLOSED_BY_SIBLING | _names(
    "article aside blockquote button center details div dl fieldset figure footer h1 h2 h3 h4 h5 "
    "h6 header main math nav object ol pre section select svg table template ul"
)
_CELLS = _names("td th tr table")


def check_nesting(markup: str, max_depth: int) -> None:
    """Raise PageError if `markup` is too costly to parse."""
    if len(markup) < _SMALL_CHARACTERS and markup.count("<") - markup.count("</") <= max_depth:
        return
    elements = _OpenElements()
    for token in _TOKEN.finditer(markup):
        _, closing, name, attributes = token.groups()
        if name is None:
            continue
        if len(attributes) > MAX_ATTRIBUTES < len(_ATTRIBUTE.findall(attributes)):
            raise PageError(f"a tag has more than {MAX_ATTRIBUTES} attributes")
        name = name.lower()
        if name in _NEVER_NESTED:
            continue
        if closing:
            elements.close(name)
            continue
        elements.open(name, attributes)
        if len(elements.stack) > max_depth:
            raise PageError(f"elements are nested more than {max_depth} deep")
        if len(elements.formatting) > MAX_UNCLOSED_FORMATTING:
            raise PageError(f"more than {MAX_UNCLOSED_FORMATTING} formatting elements are unclosed")


class _OpenElements:
    """A rough copy of the parser's stack, as forgiving of missing end tags as real pages need."""

    def __init__(self) -> None:
        self.stack: list[str] = []
        # Distinct formatting tags, oldest first. Only their end tag or their cell's ends them.
        self.formatting: dict[tuple[str, str], int] = {}
        self._counts: Counter[str] = Counter()

    def open(self, name: str, attributes: str) -> None:
        if name in _FORMATTING:
            self.formatting.setdefault((name, attributes), len(self.stack))
            return
        if name in _CLOSED_BY_SIBLING:
            self._close_sibling(name)
        elif attributes.endswith("/") and (self._counts["svg"] or self._counts["math"]):
            return
        self.stack.append(name)
        self._counts[name] += 1

    def close(self, name: str) -> None:
        if name in _FORMATTING:
            for tag in reversed(self.formatting):
                if tag[0] == name:
                    del self.formatting[tag]
                    return
        elif self._counts[name] and (name in _CONTAINERS or self.stack[-1] not in _CONTAINERS):
            self._pop_through(name)

    def _close_sibling(self, name: str) -> None:
        if not self._counts[name]:
            return
        scope = ("table",) if name in _CELLS else ("ul", "ol", "dl", "li", "dd", "dt", "table")
        for above in reversed(self.stack):
            if above == name:
                self._pop_through(name)
                return
            if above in scope and {above, name} != {"dd", "dt"}:
                return

    def _pop_through(self, name: str) -> None:
        while True:
            popped = self.stack.pop()
            self._counts[popped] -= 1
            if popped == name:
                break
        if name in _CELLS and self.formatting:
            depth = len(self.stack)
            self.formatting = {tag: at for tag, at in self.formatting.items() if at <= depth}
