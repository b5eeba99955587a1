"""Finds the text of a news or blog article, whose markup says little about what surrounds it.

trafilatura chooses the text. Its own output loses structure, so the choice is applied to the page's
tree, which is then converted like any other.
"""

import re
from dataclasses import dataclass, field

from selectolax.lexbor import LexborHTMLParser, LexborNode

from frontierbolt.parse.markdown.main_content import remove
from frontierbolt.parse.trial import parse_tree

_ARTICLE_MARKUP = (
    'meta[property="og:type"][content*=article i], meta[property="article:published_time"],'
    ".hentry, .h-entry,"
    # Themes for manuals use microdata too, so it counts only on a page that is made for sharing.
    'head:has(meta[property^="og:"]) + body :is([itemprop~=articleBody], [itemtype$=Article])'
)
_MANUAL_MARKUP = "pre, h2[id] > a[href^='#'], a.headerlink"  # code, or links to its own headings
_ARTICLE_TYPE = re.compile(r'"@type"\s*:\s*\[?\s*"\w*(Article|Posting)"')
_NOT_SHOWN = (
    "script, style, noscript, template, svg, iframe, select, textarea, button, [hidden],"
    "[style*='display:none'], [style*='display: none']"
)
_MAX_ELEMENTS = 15_000  # trafilatura takes seconds for more
# fmt: off
_INLINE = frozenset({
    "a", "abbr", "b", "big", "cite", "code", "del", "dfn", "em", "font", "i", "ins", "kbd", "mark",
    "q", "s", "samp", "small", "span", "strong", "sub", "sup", "time", "tt", "u", "var",
})
# fmt: on
_PARAGRAPH_CHARACTERS = 50  # a shorter text may match by chance
_PIECE_CHARACTERS = 25
_NOT_LETTERS = re.compile(r"\W+")


@dataclass
class _Block:
    """An element, with the text nodes that are not in a block inside it."""

    element: LexborNode
    texts: list[LexborNode] = field(default_factory=list)

    def letters(self) -> str:
        return _NOT_LETTERS.sub("", "".join(node.text_content or "" for node in self.texts))


def is_article(tree: LexborHTMLParser) -> bool:
    """Return whether the page says that it is an article, and does not look like a manual."""
    if tree.css_first(_MANUAL_MARKUP) is not None:
        return False
    declared = tree.css_first(_ARTICLE_MARKUP) is not None or any(
        _ARTICLE_TYPE.search(script.text())
        for script in tree.css('script[type="application/ld+json"]')
    )
    return declared and len(tree.css("*")) <= _MAX_ELEMENTS


def article_content(markup: str) -> LexborNode | None:
    """Return the page's body with only the article and its title, or None if none is found."""
    import trafilatura  # takes a second, which a crawl of manuals never needs to spend

    tree = parse_tree(markup)
    complete = tree.html or ""  # trafilatura finds nothing in a page that omits <html>
    chosen = _NOT_LETTERS.sub("", trafilatura.extract(complete, include_comments=False) or "")
    body = tree.body
    assert body is not None
    remove(body.css(_NOT_SHOWN))
    blocks = _blocks(body)
    kept = _matching(blocks, chosen)
    if not kept:
        return None
    first, last = min(kept), max(kept)
    kept.update([index for index in range(first) if blocks[index].element.tag == "h1"][-1:])
    for index, block in enumerate(blocks):
        tag = block.element.tag
        is_structure = tag in ("td", "th") or (tag in ("h2", "h3", "h4") and index + 1 in kept)
        if index not in kept and not (is_structure and first < index < last):
            remove(block.texts)
    remove(body.css("img, picture, video, audio, hr, input"))
    containers = body.css("a, li, ul, ol, dl, table, blockquote, figure, h1, h2, h3, h4, h5, h6")
    remove([node for node in containers if not node.text(strip=True)])
    return body


def _blocks(body: LexborNode) -> list[_Block]:
    blocks: dict[int, _Block] = {}
    for node in body.traverse(include_text=True):
        if node.is_text_node and (node.text_content or "").strip():
            element = node.parent
            while element is not None and element.tag in _INLINE:
                element = element.parent
            assert element is not None
            blocks.setdefault(element.mem_id, _Block(element)).texts.append(node)
    return list(blocks.values())


def _matching(blocks: list[_Block], chosen: str) -> set[int]:
    """Return the indexes of the chosen paragraphs, and of the chosen short blocks among them."""
    letters = [block.letters() for block in blocks]
    found = {index for index, text in enumerate(letters) if _is_mostly_in(text, chosen)}
    # A paragraph may be repeated, as a teaser above the article or a quotation inside it.
    paragraphs = {
        letters[index]: index
        for index in sorted(found, key=lambda index: (len(found & {index - 1, index + 1}), -index))
        if len(letters[index]) >= _PARAGRAPH_CHARACTERS
    }.values()
    if not paragraphs:
        return set()
    first, last = min(paragraphs), max(paragraphs)
    while first - 1 in found:
        first -= 1
    while last + 1 in found:
        last += 1
    return set(paragraphs) | {
        index
        for index in found.intersection(range(first, last + 1))
        if len(letters[index]) < _PARAGRAPH_CHARACTERS or chosen.count(letters[index]) > 1
    }


def _is_mostly_in(text: str, chosen: str) -> bool:
    starts = range(0, max(1, len(text) - _PIECE_CHARACTERS + 1), _PIECE_CHARACTERS)
    found = sum(text[start : start + _PIECE_CHARACTERS] in chosen for start in starts)
    return 2 * found > len(starts)
