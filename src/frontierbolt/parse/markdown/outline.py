"""Tells the parts of an article from the boxes around them, given some of its paragraphs."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import takewhile

from selectolax.lexbor import LexborNode

from frontierbolt.parse.markdown.main_content import ancestors, is_mostly_links

_BESIDE_TAGS = frozenset({"a", "aside", "footer", "form", "nav"})
_BESIDE_NAME = re.compile(r"comments?(\b|_)|related|recirc|recommend|cookie|consent", re.IGNORECASE)
# Names that wrappers of the article's own text have too, so they count only on a small box.
_SMALL_BOX_NAME = re.compile(
    r"promo|sidebar|newsletter|subscri|sign-?up|share|author|\bbio|footer|breadcrumb|print|advert"
    r"|sponsor|teaser|most-?popular|trending|latest|(\b|_)(?<!after-)(?<!below-)(ads?|tags)\b",
    re.IGNORECASE,
)
_SMALL_BOX_CHARACTERS = 400
_LINKED_HEADING = ":is(h1, h2, h3, h4) a[href]:not([href*='#']), a[href] :is(h1, h2, h3, h4)"
_POINTER = re.compile(r"\W*(related|(read|see) (more|also|next)|also read)\s*:", re.IGNORECASE)
_PARTS = {"p", "h2", "h3", "h4", "ul", "ol", "dl", "table", "blockquote", "picture", "img"}
# fmt: off
_INLINE = frozenset({
    "a", "abbr", "b", "big", "cite", "code", "del", "dfn", "em", "font", "i", "ins", "kbd", "mark",
    "q", "s", "samp", "small", "span", "strong", "sub", "sup", "time", "tt", "u", "var",
})
# fmt: on
PARAGRAPH_CHARACTERS = 50  # a shorter text may match by chance
_NOT_LETTERS = re.compile(r"\W+")


@dataclass
class TextBlock:
    """An element, with the text nodes that are not in a block inside it."""

    element: LexborNode
    texts: list[LexborNode] = field(default_factory=list)

    def letters(self) -> str:
        return letters_of("".join(node.text_content or "" for node in self.texts))

    def is_prose(self) -> bool:
        return len(self.letters()) >= PARAGRAPH_CHARACTERS and not is_mostly_links(self.element)


class Outline:
    """Where the article is in the page, judged by the paragraphs that trafilatura chose."""

    def __init__(self, paragraphs: list[TextBlock]) -> None:
        letters: Counter[int] = Counter()
        for block in paragraphs:
            letters[_parent_id(block.element)] += len(block.letters())
        typical = max(paragraphs, key=lambda block: letters[_parent_id(block.element)]).element
        lineage = [typical, *ancestors(typical)]
        self._holders = {node.mem_id for node in lineage}
        self._classes = {node.attrs.get("class") for node in lineage} - {None}
        landmarks = [node for node in lineage if node.tag in ("article", "main")]
        self._scope = ids_in(landmarks[-1] if landmarks else lineage[:3][-1])
        self._article = (
            ids_in(landmarks[0]) if landmarks and landmarks[0].tag == "article" else set()
        )
        self._paragraph_tag = typical.tag
        self._paragraph_classes = {block.element.attrs.get("class") for block in paragraphs}

    def continues(self, block: TextBlock) -> bool:
        """Return whether `block` is one more paragraph, such as those after an advertisement."""
        element = block.element
        return (
            element.tag == "p"
            and element.mem_id in self._scope
            and element.attrs.get("class") in self._paragraph_classes
            and block.is_prose()
            and not self.is_beside(block)
        )

    def is_beside(self, block: TextBlock) -> bool:
        """Return whether `block` is in a box that is not the article, or points to another one."""
        element = block.element
        if element.mem_id not in self._scope:
            if element.tag not in (self._paragraph_tag, "h2", "h3") or is_mostly_links(element):
                return True
        elif _is_pointer(element):
            return True
        return self._is_boxed(element)

    def parts(self, blocks: list[TextBlock]) -> set[int]:
        """Return the ids of all that is in the lists, figures and lines among these blocks."""
        paragraphs = [b.element for b in blocks if b.element.tag == "p" and b.is_prose()]
        parents = {_parent_id(paragraph) for paragraph in paragraphs}
        holders = {node.mem_id: node for p in paragraphs for node in ancestors(p)}
        found: set[int] = set()
        for holder in holders.values():
            if holder.mem_id in parents or holder.mem_id in self._article:
                for child in holder.iter():
                    if child.mem_id not in holders:
                        found.update(*map(ids_in, self._parts_in(child, holder.mem_id in parents)))
        return found

    def _parts_in(self, node: LexborNode, is_in_text: bool) -> list[LexborNode]:
        if not node.is_element_node or self._is_box(node) or _is_pointer(node):
            return []
        if node.tag == "p" and node.text(strip=True) and is_mostly_links(node):
            return []
        if node.tag in _PARTS and (is_in_text or not node.attrs.get("class")):
            return [node]
        if node.tag in ("div", "section") and not node.attrs:
            return [part for child in node.iter() for part in self._parts_in(child, is_in_text)]
        inner = node.css("figure, blockquote") if is_in_text or node.tag == "figure" else []
        return [part for part in inner if not self._is_boxed(part)]

    def _is_boxed(self, node: LexborNode) -> bool:
        boxes = takewhile(lambda box: box.mem_id not in self._holders, [node, *ancestors(node)])
        return any(map(self._is_box, boxes))

    def _is_box(self, node: LexborNode) -> bool:
        names = f"{node.attrs.get('class')} {node.id}"
        if node.tag in _BESIDE_TAGS or "hentry" in names:
            return True
        if node.attrs.get("class") in self._classes:
            return False
        if _BESIDE_NAME.search(names):
            return True
        is_teaser = node.tag in ("article", "li") and node.css_first(_LINKED_HEADING) is not None
        if is_teaser or _SMALL_BOX_NAME.search(names):
            return len(node.text(strip=True)) < _SMALL_BOX_CHARACTERS or is_mostly_links(node)
        return False


def _is_pointer(node: LexborNode) -> bool:
    return _POINTER.match(node.text()) is not None and is_mostly_links(node)


def _parent_id(node: LexborNode) -> int:
    return node.parent.mem_id if node.parent else 0


def ids_in(node: LexborNode) -> set[int]:
    return {part.mem_id for part in node.traverse()}


def blocks_in(body: LexborNode) -> list[TextBlock]:
    blocks: dict[int, TextBlock] = {}
    for node in body.traverse(include_text=True):
        if node.is_text_node and (node.text_content or "").strip():
            element = node.parent
            while element is not None and element.tag in _INLINE:
                element = element.parent
            assert element is not None
            blocks.setdefault(element.mem_id, TextBlock(element)).texts.append(node)
    return list(blocks.values())


def letters_of(text: str) -> str:
    return _NOT_LETTERS.sub("", text)
