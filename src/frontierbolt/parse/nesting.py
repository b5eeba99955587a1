"""Refuses markup that would keep the HTML parser busy for minutes.

The parser cannot be interrupted, and three shapes cost it quadratic time: elements nested very
deeply, one tag with very many attributes, and unclosed formatting elements, which it copies into
every later paragraph. One pass over the tags estimates all three before the parser starts.
"""

import re
from collections import defaultdict

from frontierbolt.parse.errors import PageError

MAX_ATTRIBUTES = 2000

# Markup this short, with fewer start tags than the cap, parses in a second or two at worst.
SMALL_CHARACTERS = 100_000
# A step is one look at an open element. The budget is about two seconds, or a million copies.
_MAX_STEPS = 500_000_000
_STEPS_PER_COPY = 500
_ORDINARY_FORMATTING = 8

_TOKEN = re.compile(
    r"""<(?:
        !--(?:-?>|.*?(?:-->|\Z))
      | (\w++)(?:\ \w++="[^"]*+"){0,9}+>[^<]*+</\1>  # a plain leaf, as most elements are
      | (/?)([a-z][^\s/>]*+)((?:[^>=]++|=\s*+(?:"[^"]*+"|'[^']*+')?)*+)
    )""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE | re.ASCII,
)
_ATTRIBUTE = re.compile(r"""[^\s/=]+(?:\s*=\s*(?:"[^"]*"|'[^']*'|\S*))?""")


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NEVER_NESTED = _names(
    "a area base body br col colgroup embed frame head hr html img input link meta nobr option "
    "param source tbody tfoot thead track wbr"
)
_RAW_TEXT_ENDS = {
    name: re.compile(rf"</{name}[\s/>]", re.IGNORECASE | re.ASCII)
    for name in _names("iframe noembed noframes script style textarea title xmp")
}
_FOREIGN = ("svg", "math")
_FORMATTING = _names("b big code em font i s small strike strong tt u")
_CELLS = _names("td th tr table")
# The end tag of one of these also closes whatever was left open inside it.
_CONTAINERS = _CELLS | _names(
    "article aside blockquote button center dd details div dl dt fieldset figure footer h1 h2 h3 "
    "h4 h5 h6 header li main math nav object ol p pre section select svg table template ul"
)
# A start tag: the open elements that it closes, and those that shield them from it.
_CLOSES = {
    "li": (("li",), ("ul", "ol", "dd", "dt", "table")),
    "dd": (("dd", "dt"), ("dl", "li", "table")),
    "dt": (("dd", "dt"), ("dl", "li", "table")),
    "td": (("td", "th"), ("table",)),
    "th": (("td", "th"), ("table",)),
    "tr": (("tr",), ("table",)),
}


def check_nesting(markup: str, max_depth: int) -> None:
    """Raise PageError if `markup` is too costly to parse."""
    if len(markup) < SMALL_CHARACTERS:
        tags = markup.count("<")
        if tags <= max_depth or tags - markup.count("</") <= max_depth:
            return
    elements = _OpenElements()
    position = steps = steps_per_tag = merged_attributes = 0
    while token := _TOKEN.search(markup, position):
        position = token.end()
        steps += steps_per_tag
        if steps > _MAX_STEPS:
            raise PageError("too many elements are left open to parse the page in time")
        if token.lastindex != 4:
            continue
        closing, name, attributes = token.group(2, 3, 4)
        name = name.lower()
        if name in ("html", "body"):  # a second such tag adds its attributes to the first
            merged_attributes += len(_ATTRIBUTE.findall(attributes))
            _check_attributes(merged_attributes)
        elif len(attributes) > MAX_ATTRIBUTES:
            _check_attributes(len(_ATTRIBUTE.findall(attributes)))
        if name in _NEVER_NESTED:
            continue
        if closing:
            elements.close(name)
        elif name in _RAW_TEXT_ENDS and not elements.in_foreign_content():
            end = _RAW_TEXT_ENDS[name].search(markup, position)
            position = end.start() if end else len(markup)
        else:
            elements.open(name, attributes)
        steps_per_tag = len(elements.stack)
        if steps_per_tag > max_depth:
            raise PageError(f"elements are nested more than {max_depth} deep")
        if len(elements.formatting) > _ORDINARY_FORMATTING:
            steps_per_tag += _STEPS_PER_COPY * (len(elements.formatting) - _ORDINARY_FORMATTING)


def _check_attributes(number: int) -> None:
    if number > MAX_ATTRIBUTES:
        raise PageError(f"a tag has more than {MAX_ATTRIBUTES} attributes")


class _OpenElements:
    """A rough copy of the parser's stack, as forgiving of missing end tags as real pages need."""

    def __init__(self) -> None:
        self.stack: list[str] = []
        # Distinct formatting tags, and their depth. Only their end tag or their cell's ends them.
        self.formatting: dict[tuple[str, str], int] = {}
        self._depths: defaultdict[str, list[int]] = defaultdict(list)
        self._container_depths = [-1]

    def in_foreign_content(self) -> bool:
        """Inside SVG or MathML, a tag may close itself, and <style> holds markup."""
        depth = self._container_depths[-1]
        return depth >= 0 and self.stack[depth] in _FOREIGN

    def open(self, name: str, attributes: str) -> None:
        if attributes.endswith("/") and (
            name in _FOREIGN or (name not in _CONTAINERS and self.in_foreign_content())
        ):
            return
        if name in _CONTAINERS:
            if (depth := self._container_depths[-1]) >= 0 and self.stack[depth] == "p":
                self._close_from(depth)
            if name in _CLOSES:
                siblings, shields = _CLOSES[name]
                if (depth := self._innermost(siblings)) > self._innermost(shields):
                    self._close_from(depth)
            self._container_depths.append(len(self.stack))
        elif name in _FORMATTING:
            self.formatting.setdefault((name, attributes), len(self.stack))
        self._depths[name].append(len(self.stack))
        self.stack.append(name)

    def close(self, name: str) -> None:
        if name in _FORMATTING:
            for tag in reversed(self.formatting):
                if tag[0] == name:
                    del self.formatting[tag]
                    break
        depths = self._depths.get(name)
        if depths and (name in _CONTAINERS or depths[-1] > self._container_depths[-1]):
            self._close_from(depths[-1])

    def _innermost(self, names: tuple[str, ...]) -> int:
        return max([depths[-1] for name in names if (depths := self._depths[name])], default=-1)

    def _close_from(self, depth: int) -> None:
        if self.formatting and self.stack[depth] in _CELLS:
            self.formatting = {tag: at for tag, at in self.formatting.items() if at <= depth}
        while len(self.stack) > depth:
            self._depths[self.stack.pop()].pop()
        while self._container_depths[-1] >= depth:
            self._container_depths.pop()
