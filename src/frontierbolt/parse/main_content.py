"""Finds the main content of a page from its markup: landmarks, and the usual names of its parts."""

import re
from collections.abc import Iterable

from selectolax.lexbor import LexborNode

HEADINGS = "h1, h2, h3, h4, h5, h6"

_NOT_TEXT = (
    "script, style, noscript, template, svg, canvas, iframe, noembed, noframes, select, textarea,"
    "dialog, button:not([aria-expanded], [role=tab]), [role=dialog], [role=search], [role=tooltip]"
)
_NAVIGATION = "nav, [role=navigation]"
_SURROUNDINGS = "header, footer, aside, [role=banner], [role=contentinfo], [role=complementary]"
_SEQUENCE_LINKS = "a[rel=next], a[rel=prev], a[rel=previous], a[rel=up], a[accesskey]"
_NAMED = ":is(div, ul, ol, table, p, address, form, section, a):is([class], [id])"
_ANYWHERE_NAME = re.compile(
    r"\b(breadcrumbs?|pagination|pager|(prev|previous|next) (page|next)|skip (link|to|nav)"
    r"|share|sharing|newsletter|cookie (banner|consent|notice)|edit (this )?page|editsection)\b"
)
_OUTSIDE_MAIN_NAME = re.compile(
    r"\b(\w*nav|nav(bar|header|footer|igation|path|links?)|\w*menu|menubar|side ?bar"
    r"|(page|site)?(header|footer)|masthead|banner|copyright|related|comments|\w+lang|languages)\b"
)
_WORD_BREAK = re.compile(r"[_-]+|(?<=[a-z])(?=[A-Z])")
_SHORT = 200  # characters, without white space


def main_content(body: LexborNode) -> LexborNode:
    """Return the element that holds the main content, having removed everything else from it."""
    remove(body.css(_NOT_TEXT))
    main = _largest(body.css("main, :is(div, section, article, td)[role=main]"))
    root = main or body
    article = _largest(root.css("article"))
    if article is not None and _is_whole_content(article, root):
        root = article

    others = root.css(_NAVIGATION)
    others += [node for node in root.css(_NAMED) if _is_named(node, _ANYWHERE_NAME)]
    if root is body:
        others += [node for node in root.css(_SURROUNDINGS) if _is_page_level(node)]
        others += [node for node in root.css(_NAMED) if _is_named(node, _OUTSIDE_MAIN_NAME)]
        others += filter(None, map(_navigation_bar, root.css(_SEQUENCE_LINKS)))
    size = _size(root)
    remove([node for node in others if not _is_content(node, size)])
    if root is body:
        _remove_links_above_title(body)
    return root


def remove(nodes: Iterable[LexborNode]) -> None:
    """Detach `nodes` from their tree. They may be repeated, and may contain each other."""
    for node in nodes:
        node.decompose(recursive=False)


def _largest(nodes: list[LexborNode]) -> LexborNode | None:
    return max((node for node in nodes if _size(node)), key=_size, default=None)


def _is_whole_content(article: LexborNode, root: LexborNode) -> bool:
    """Return whether `article` is what the page is about, and not one item of a list."""
    title = root.css_first("h1")
    has_title = title is None or article.css_first("h1") is not None
    return has_title and len(root.css("article")) == 1 and _size(article) > 0.6 * _size(root)


def _is_named(node: LexborNode, pattern: re.Pattern[str]) -> bool:
    """Return whether the class or id of `node` matches, and its text is short or mostly links."""
    names = node.attrs.get("class") or ""
    if node.tag not in ("a", "section") and "sect" not in names:  # their ids repeat their headings
        names += f" {node.id or ''}"
    if not pattern.search(_WORD_BREAK.sub(" ", names).lower()):
        return False
    return _size(node) < _SHORT or _is_mostly_links(node)


def _is_page_level(node: LexborNode) -> bool:
    """Return whether a header, footer or aside belongs to the page, and not to a part of it."""
    parent = node.parent
    while parent is not None and parent.tag not in ("article", "section", "blockquote", "figure"):
        parent = parent.parent
    return parent is None


def _navigation_bar(link: LexborNode) -> LexborNode | None:
    """Return the short block around a link to the next or previous page."""
    block = link.parent
    while block is not None and block.tag not in ("p", "div", "table", "ul"):
        block = block.parent
    if block is not None and _size(block) < _SHORT and block.css_first(HEADINGS) is None:
        return block
    return None


def _is_content(node: LexborNode, page_size: int) -> bool:
    """Return whether `node` must stay, whatever it is called."""
    if node.css_first("pre") is not None:
        return True
    if _is_mostly_links(node):
        return _size(node) > 0.9 * page_size
    return node.css_first("h1, .title") is not None or _size(node) > max(_SHORT, page_size / 2)


def _remove_links_above_title(body: LexborNode) -> None:
    """Remove the menus that have no telling name, but come before the first heading."""
    node = body.css_first(HEADINGS)
    above = []
    while node is not None and node.tag != "body":
        if node.prev is None:
            node = node.parent
        else:
            node = node.prev
            above.append(node)
    blocks = [node for node in above if node.tag in ("div", "table", "ul", "p", "center")]
    menus = [block for block in blocks if _is_mostly_links(block) and not block.css_first("pre")]
    if sum(map(_size, menus)) < _size(body) / 2:
        remove(menus)


def _is_mostly_links(node: LexborNode) -> bool:
    return 2 * sum(map(_size, node.css("a[href]"))) > _size(node)


def _size(node: LexborNode) -> int:
    return len(node.text(strip=True))
