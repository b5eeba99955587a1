"""Converts the main content of an HTML page to Markdown.

`main_content` and `article` find the content, and html-to-markdown converts it. The other modules
first rewrite the markup that Markdown cannot express, or that the converter would misread.
"""

import functools
import re

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborNode

from frontierbolt.parse.child import call_in_child
from frontierbolt.parse.composition import compose
from frontierbolt.parse.errors import PageError
from frontierbolt.parse.markdown.article import article_content, is_article
from frontierbolt.parse.markdown.code_blocks import rewrite_code_blocks
from frontierbolt.parse.markdown.formulas import MARK, mark_formulas, unmarked
from frontierbolt.parse.markdown.layout import label_tabs, unwrap_layout
from frontierbolt.parse.markdown.main_content import HEADINGS, main_content, remove
from frontierbolt.parse.trial import parse_tree

_MAX_CHARACTERS = 32 * 2**20  # indentation and absolute links can multiply a page's size
_PERMALINK_TEXTS = frozenset({"", "¶", "§", "#", "◆", "🔗", "⚓", "\N{ZERO WIDTH SPACE}", "\uf0c1"})
_SCRIPT_OR_DATA = re.compile(r"[\0- ]*(javascript|vbscript|data):", re.IGNORECASE)
_IGNORED_IN_URLS = re.compile(r"[\t\n\r]")
_CODE_OR_ESCAPE = re.compile(r"\\(.)|`(`*+)(?:[^`]++|`++)*?`\2(?!`)")
_END_OF_MARKER = re.compile(r"[\\=#-]{0,200}(?:\s|\Z)")
_LINE_MARKERS = " \t>*+-.0123456789"


def to_markdown(markup: str, base_url: str) -> str:
    """Return the page's main content as Markdown, with its links resolved against `base_url`.

    The caller applies the page's <base> to `base_url`. Raise PageError if the page takes too much
    time or memory. Only one thread may call this.
    """
    return call_in_child(
        functools.partial(_convert_page, markup, base_url),
        "converting the page to Markdown",
        seconds=5 + len(markup) // 1_000_000,
        mebibytes=512 + len(markup) // 10_000,
    )


def _convert_page(markup: str, base_url: str) -> str:
    tree = parse_tree(markup)
    if tree.body is None:  # a frameset
        return ""
    compose(tree)
    mark_formulas(tree.body)
    label_tabs(tree.body)
    root = (is_article(tree) and article_content(tree)) or main_content(tree)
    rewrite_code_blocks(root)
    _clean_links(root)
    unwrap_layout(root)
    return _convert(root.inner_html or "", base_url)


def _clean_links(root: LexborNode) -> None:
    """Remove permalinks, tooltips and targets that are not addresses."""
    for image in root.css("img"):
        if not _is_address(image.attrs.get("src") or None):
            image.replace_with(image.attrs.get("alt") or "")
    for link in root.css("a"):
        if not _is_address(link.attrs.get("href")):
            link.unwrap(delete_empty=True)
        elif _is_permalink(link):
            link.replace_with(" " if link.text().isspace() else "")
        else:
            if "title" in link.attrs:
                del link.attrs["title"]
            if link.prev and (link.prev.text_content or "").endswith("!"):  # or it is an image
                link.insert_before(MARK)
    for link in root.css(f":is({HEADINGS}) a[href^='#']"):
        link.unwrap(delete_empty=True)
    remove(root.css("input:not(li input[type=checkbox])"))


def _is_address(target: str | None) -> bool:
    return target is not None and not _SCRIPT_OR_DATA.match(_IGNORED_IN_URLS.sub("", target))


def _is_permalink(link: LexborNode) -> bool:
    """Return whether `link` is empty, or only a sign or an icon that leads to part of a page."""
    text = link.text().strip()
    if "#" in (link.attrs["href"] or ""):
        return text in _PERMALINK_TEXTS
    return not text and link.css_first("img") is None


def _convert(markup: str, base_url: str) -> str:
    options = ConversionOptions(
        base_url=base_url,
        extract_metadata=False,
        preprocessing=PreprocessingOptions(enabled=False),
        compact_tables=True,
        bullets="-",
        sub_symbol="~",
        sup_symbol="^",
        escape_misc=True,
        escape_asterisks=True,
        expand_abbreviations=False,
        hidden_content="reachable",
        highlight_style="none",
    )
    result = convert(markup, options)
    if any("skipped" in warning.message for warning in result.warnings):
        raise PageError("elements are nested too deep to convert the page to Markdown")
    markdown = (result.content or "").strip()
    if len(markdown) > _MAX_CHARACTERS:
        raise PageError(f"the page's Markdown is longer than {_MAX_CHARACTERS:,} characters")
    markdown = _CODE_OR_ESCAPE.sub(_unescape_if_safe, markdown)
    return markdown.replace(f"!{MARK}[", "\\![").replace(MARK, "")


def _unescape_if_safe(match: re.Match[str]) -> str:
    """Unwrap a formula, or drop the backslash from a sign that is special only as a line starts."""
    sign, start = match[1], match.start()
    if match[0].startswith(f"`{MARK}"):
        return unmarked(match[0])
    if sign is None or sign not in "-+=.#)>":
        return match[0]
    before = match.string[max(0, start - 80) : start].rpartition("\n")[2]
    starts_line = not before.strip(_LINE_MARKERS)
    is_marker = sign == ">" or _END_OF_MARKER.match(match.string, match.end())
    return match[0] if starts_line and is_marker else sign
