"""Reads the title, text and links of an HTML document, in one walk over its tree."""

import re
from dataclasses import dataclass, field

from selectolax.lexbor import LexborAttributes, LexborNode

from frontierbolt.parse.composition import compose
from frontierbolt.parse.trial import parse_tree

# fmt: off
_BLOCKS = frozenset({
    "address", "article", "aside", "blockquote", "br", "button", "caption", "center", "dd",
    "details", "dialog", "dir", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer",
    "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hgroup", "hr", "legend", "li", "main",
    "menu", "nav", "ol", "option", "p", "pre", "section", "select", "summary", "table", "td",
    "text", "textarea", "th", "ul",
})
# fmt: on
_HIDDEN = frozenset({"script", "style", "title", "iframe", "noembed", "noframes"})
_LINK_ATTRIBUTES = {"a": "href", "area": "href", "frame": "src", "iframe": "src"}
_MEDIA = frozenset({"img", "source", "video", "audio"})
_RELEVANT = _BLOCKS | _HIDDEN | _MEDIA | _LINK_ATTRIBUTES.keys() | {"base", "link", "meta"}
_REFRESH = re.compile(r"\s*([\d.]++)(?>\s*+[;,]\s*|\s+)(?:url\s*=\s*)?+(.+)", re.I | re.DOTALL)

_MAX_SHELL_CHARACTERS = 80
_MOUNT_POINTS = "#root, #app, #__next, #__nuxt, app-root, [ng-app], div[id]:empty, main:empty"
_OTHER_CONTENT = "a[href], audio, embed, form, iframe, img, object, video"


@dataclass
class Document:
    """The content of an HTML document. Its links are not resolved yet."""

    title: str | None = None
    text: str = ""
    base: str | None = None
    canonical: str | None = None
    language: str | None = None
    sources: list[str] = field(default_factory=list)  # of images and the like, if it has no text
    media: list[str] = field(default_factory=list)  # the sources of its images, video and audio
    links: dict[str, bool] = field(default_factory=dict)  # link: whether it may be followed
    redirect: str | None = None
    meta: list[tuple[str, str]] = field(default_factory=list)  # lower-case name, content
    is_empty_shell: bool = False  # its content is probably drawn by JavaScript

    def add_refresh(self, instruction: str, *, conditional: bool = False) -> None:
        """Add a refresh instruction: as the redirect if it is immediate, otherwise as a link."""
        match = _REFRESH.match(instruction)
        if match is None:
            return
        delay, target = match.groups()
        if target[0] in "\"'":
            target = target[1:].partition(target[0])[0]
        if conditional or self.redirect is not None or delay.partition(".")[0].strip("0"):
            self.links[target] = True
        else:
            self.redirect = target


def read_document(markup: str) -> Document:
    tree = parse_tree(markup)
    document = Document()
    if tree.root is None:
        return document
    compose(tree)
    attributes = tree.root.attributes
    document.language = (attributes.get("lang") or attributes.get("xml:lang") or "").strip() or None
    has_program = False
    hidden = []
    for node in [node for node in tree.root.traverse() if node.tag in _RELEVANT]:
        tag = node.tag
        if tag in _BLOCKS:  # a block separates words, and an <b>in</b>line tag does not
            node.insert_before(b" ")
            if (after := node.next or node.parent) is not None and after.tag not in _BLOCKS:
                node.insert_after(b" ")
            continue
        if tag in _LINK_ATTRIBUTES:
            _read_link(node.attrs, _LINK_ATTRIBUTES[tag], document)
        elif tag in _MEDIA:
            get = node.attrs.get
            document.media.append(get("data-src") or get("srcset") or get("src") or "")
        elif tag == "script":
            has_program = has_program or "json" not in (node.attrs.get("type") or "").lower()
        elif tag == "meta":
            _read_meta(node, document)
        elif tag == "link" and document.canonical is None:
            if "canonical" in (node.attrs.get("rel") or "").lower().split():
                document.canonical = node.attrs.get("href")
        elif tag == "base" and document.base is None:
            document.base = node.attributes.get("href")
        elif tag == "title" and document.title is None and not _inside(node, "svg"):
            document.title = " ".join(node.text().split())
        if tag in _HIDDEN:
            hidden.append(node)
    for node in reversed(hidden):  # innermost first: SVG lets them nest
        node.decompose()
    if tree.body is not None:
        document.text = " ".join(tree.body.text().split())
        if not document.text:
            document.sources = [node.attrs.get("src") or "" for node in tree.body.css("[src]")]
        if has_program and document.redirect is None:
            document.is_empty_shell = _is_empty(tree.body, document.text)
    return document


def text_of(element: LexborNode) -> str:
    """Return an element's text on one line, by the rules for a page's. The tree is not changed."""
    parts = []
    stack: list[LexborNode | str] = [*element.iter(include_text=True)]
    stack.reverse()
    while stack:
        node = stack.pop()
        if isinstance(node, str):
            parts.append(node)
        elif node.is_text_node:
            parts.append(node.text_content or "")
        elif node.is_element_node and node.tag not in _HIDDEN:
            gap = " " if node.tag in _BLOCKS else ""
            stack += reversed([gap, *node.iter(include_text=True), gap])
    return " ".join("".join(parts).split())


def _is_empty(body: LexborNode, text: str) -> bool:
    """Return whether the page has hardly any text, and seems to wait for a script to add some.

    This removes the page's <noscript> elements.
    """
    if len(text) > 20 * _MAX_SHELL_CHARACTERS:
        return False
    body.strip_tags(["noscript"])
    shown = " ".join(body.text().split())
    if len(shown) > _MAX_SHELL_CHARACTERS:
        return False
    is_blank = not shown and body.css_first(_OTHER_CONTENT) is None
    asks_for_script = shown != text and "javascript" in text.lower()
    return is_blank or asks_for_script or body.css_first(_MOUNT_POINTS) is not None


def _read_link(attributes: LexborAttributes, name: str, document: Document) -> None:
    link = attributes.get(name)
    if link is None or document.links.get(link):
        return
    relations = attributes.get("rel")
    if relations and "nofollow" in relations.lower().replace(",", " ").split():
        document.links.setdefault(link, False)
    else:
        document.links[link] = True


def _read_meta(node: LexborNode, document: Document) -> None:
    attributes = node.attributes
    content = attributes.get("content") or ""
    header = (attributes.get("http-equiv") or "").strip().lower()
    if name := attributes.get("name"):
        document.meta.append((name.strip().lower(), content))
    elif header == "content-language":
        document.language = document.language or content.strip() or None
    elif header == "refresh":
        document.add_refresh(content, conditional=_inside(node, "noscript"))


def _inside(node: LexborNode, tag: str) -> bool:
    parent = node.parent
    while parent is not None and parent.tag != tag:
        parent = parent.parent
    return parent is not None
