"""Finds the main content of a page from its markup: landmarks, and the usual names of its parts."""

import functools
import re
from collections.abc import Iterable, Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

HEADINGS = "h1, h2, h3, h4, h5, h6"
MAIN = "main, :is(div, section, article, td)[role=main]"

_NOT_TEXT = (
    "script, style, noscript, template, svg, canvas, iframe, noembed, noframes, select, textarea,"
    "dialog, button:not([aria-expanded], [role=tab]), [role=dialog], [role=search], [role=tooltip]"
)
_NAVIGATION = "nav, [role=navigation]"
_SURROUNDINGS = "header, footer, aside, [role=banner], [role=contentinfo], [role=complementary]"
_SIDEBARS = "aside:not([class*=footnote]), [class*=sidebar]"
_SEQUENCE_LINKS = "a[rel=next], a[rel=prev], a[rel=previous], a[rel=up], a[accesskey]"
_TITLE_OR_CODE = f"{HEADINGS}, [class$=title], pre"
_COMMENTS = ".comments-area, .comment-list, .commentlist, .comment-respond"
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
_LINE = 50  # characters of text
_SHORT = 200


def main_content(tree: LexborHTMLParser) -> LexborNode:
    """Return the element that holds the main content, having removed everything else from it."""
    body = tree.body
    assert body is not None
    has_replies = is_thread(tree)
    for diagram in body.css("svg:has(text ~ text)"):
        diagram.insert_before(" ".join(label.text() for label in diagram.css("text")))
    remove(body.css(_NOT_TEXT if has_replies else f"{_NOT_TEXT}, {_COMMENTS}"))
    title = _title(tree)
    root = _largest(body.css(MAIN)) or body
    _show_hidden_content(body, root)
    article = _largest(root.css("article"))
    if article is not None and not has_replies and _is_whole_content(article, root):
        root = article

    size = _size(root)
    others = root.css(_NAVIGATION)
    others += [node for node in root.css(_NAMED) if _is_named(node, _ANYWHERE_NAME)]
    if root is body:
        others += [node for node in root.css(_SURROUNDINGS) if _is_page_level(node)]
        others += [node for node in root.css(_NAMED) if _is_named(node, _OUTSIDE_MAIN_NAME)]
        others += filter(None, map(_navigation_bar, root.css(_SEQUENCE_LINKS)))
        others += filter(_is_menu, _beside_content(body))
        if body.css_first(_TITLE_OR_CODE) is not None:
            others += _top_menus(body, size, {node.mem_id for node in others})
    else:
        others += [node for node in root.css(_SIDEBARS) if _is_menu(node)]
    if has_replies:
        others = [node for node in others if not _is_replies(node)]
    distinct = {node.mem_id: node for node in others}.values()
    remove([node for node in distinct if not _is_content(node, size)])
    if root is body:
        _remove_site_title(body)
    if title is not None and title.css_first(f"{MAIN}, article") is None:
        _keep_title(title, root)
    return root


def declares(tree: LexborHTMLParser, types: str) -> bool:
    """Return whether the page's JSON-LD has a type that matches the pattern `types`."""
    pattern = re.compile(rf'"@type"\s*:\s*(\[[^\]]{{0,200}})?"{types}"')
    scripts = tree.css('script[type="application/ld+json"]')
    return any(pattern.search(script.text()) for script in scripts)


def is_thread(tree: LexborHTMLParser) -> bool:
    """Return whether the page is a discussion, whose replies are part of its content."""
    microdata = tree.css_first("[itemtype$=DiscussionForumPosting], [itemtype$=QAPage]")
    return microdata is not None or declares(tree, "(DiscussionForumPosting|QAPage)")


def remove(nodes: Iterable[LexborNode]) -> None:
    """Detach `nodes` from their tree. They may be repeated, and may contain each other."""
    for node in nodes:
        node.decompose(recursive=False)


def ancestors(node: LexborNode) -> Iterator[LexborNode]:
    while (parent := node.parent) is not None and parent.is_element_node:
        yield (node := parent)


def rename(node: LexborNode, tag: str) -> None:
    renamed = node.parser.create_node(tag)
    node.insert_before(renamed, move=True)
    for child in list(node.iter(include_text=True)):
        renamed.insert_child(child, move=True)
    remove([node])


def _title(tree: LexborHTMLParser) -> LexborNode | None:
    """Return Doxygen's title, or a heading that <title> repeats and that is not a link."""
    if doxygen := tree.css_first(".headertitle > div.title"):
        return doxygen
    element = tree.css_first("head > title")
    title = " ".join(element.text().split()) if element else ""
    headings = tree.css("h1:not(a *, :has(a[href]:not([href^='#'])))")[:10]
    repeated = [node for node in headings if _size(node) and " ".join(node.text().split()) in title]
    return _largest(repeated)


def _keep_title(title: LexborNode, root: LexborNode) -> None:
    """Put the title back at the top of `root` if it went with a header, and make it a heading."""
    is_there = any(node.mem_id == title.mem_id for node in root.css("h1, div.title"))
    if not is_there and root.first_child is not None:
        if title.tag == "h1" and root.css_first("h1") is not None:
            return
        root.first_child.insert_before(title, move=True)
    if title.tag != "h1" and title.parent is not None:
        for part in reversed(list(title.iter())):  # such as the groups that the page is in
            if part.tag == "div":
                title.insert_after(part, move=True)
        rename(title, "h1")


def _show_hidden_content(body: LexborNode, root: LexborNode) -> None:
    """Add the hidden parts of a page that shows next to nothing until a script reveals them."""
    hidden = [node for node in body.iter() if node.tag == "div" and "hidden" in node.attrs]
    if hidden and _size(root) - (sum(map(_size, hidden)) if root is body else 0) < _LINE:
        for node in hidden:
            del node.attrs["hidden"]
            if node.css_first(MAIN) is None:
                root.insert_child(node, move=True)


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
    if not pattern.search(_words(names[:_SHORT])):
        return False
    return is_mostly_links(node) or (_size(node) < _SHORT and not _is_section(node))


def _is_replies(node: LexborNode) -> bool:
    return "comment" in f"{node.attrs.get('class')} {node.id}".lower() and not is_mostly_links(node)


def _is_section(node: LexborNode) -> bool:
    """Return whether `node` is prose, so that its name may only be its subject."""
    if node.css_first("form, input") is not None:
        return False
    if node.css_first(HEADINGS) is not None:
        return any(_size(part) and not is_mostly_links(part) for part in node.css("p, li, dd, td"))
    return _is_in_main(node) and any(_size(p) > _LINE and not p.css("a") for p in node.css("p"))


def _is_in_main(node: LexborNode) -> bool:
    return any(
        p.tag in ("main", "article") or p.attrs.get("role") == "main" for p in ancestors(node)
    )


@functools.lru_cache(maxsize=4096)
def _words(names: str) -> str:
    return _WORD_BREAK.sub(" ", names).lower()


def _is_page_level(node: LexborNode) -> bool:
    """Return whether a header, footer or aside belongs to the page, and not to a part of it."""
    return all(p.tag not in ("article", "section", "blockquote", "figure") for p in ancestors(node))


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
    if is_mostly_links(node):
        return page_size - _size(node) < _LINE  # the page is an index, with little else on it
    return node.css_first("h1, .title") is not None or _size(node) > max(_SHORT, page_size / 2)


def _beside_content(body: LexborNode) -> list[LexborNode]:
    """Return the siblings of the element whose id says that it is the content."""
    content = body.css_first("div:is(#content, #main, #main-content)")
    if content is None or content.parent is None:
        return []
    siblings = content.parent.iter()
    return [node for node in siblings if node.tag == "div" and node.mem_id != content.mem_id]


def _top_menus(parent: LexborNode, page_size: int, known: set[int]) -> Iterator[LexborNode]:
    """Yield the blocks above the first heading or paragraph that are a menu, or little more.

    `known` holds the ids of the nodes that are already known not to be content.
    """
    for node in parent.iter():
        if node.css_first(_TITLE_OR_CODE) is not None or _size(node) > page_size / 2:
            if node.tag in ("div", "center"):
                yield from _top_menus(node, page_size, known)
            return
        if node.tag not in ("div", "table", "ul", "p", "center"):
            continue
        has_menu = any(part.mem_id in known for part in node.traverse())
        if is_mostly_links(node) or (has_menu and _size(node) < 2 * _SHORT):
            yield node
        elif _size(node) > _LINE:
            return


def _remove_site_title(body: LexborNode) -> None:
    """Remove a first heading that links to another page, if the page's own title follows it."""
    titles = body.css("h1")[:2]
    if [bool(title.css_first("a[href]:not([href^='#'])")) for title in titles] == [True, False]:
        remove(filter(is_mostly_links, titles[:1]))


def _is_menu(node: LexborNode) -> bool:
    return len(node.css("a[href]")) > 2 and node.css_first("h1") is None and is_mostly_links(node)


def is_mostly_links(node: LexborNode) -> bool:
    links = node.css("a[href]")
    return bool(links) and 2 * sum(map(_size, links)) >= _size(node)


def _size(node: LexborNode) -> int:
    return len(node.text(strip=True))
