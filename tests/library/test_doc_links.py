"""Every relative link in the README and the manual leads to a file, and to its heading."""

import re
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """Return the anchors that GitHub gives the page's headings."""
    titles = (text.content for tag, text in pairwise(tokens(page)) if tag.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def links(page):
    inline = (child for token in tokens(page) for child in token.children or [])
    return [link for child in inline if (link := child.attrGet("href") or child.attrGet("src"))]


def resolves(page, link):
    parts = urlsplit(link)
    target = page.parent / unquote(parts.path) if parts.path else page
    return target.exists() and (not parts.fragment or parts.fragment in anchors(target))


def broken_links(page):
    return [link for link in links(page) if not urlsplit(link).scheme and not resolves(page, link)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert broken_links(page) == []


def test_the_readme_lists_every_page():
    assert {ROOT / link for link in links(PAGES[0])} >= set(PAGES[1:])


def test_a_missing_file_heading_or_image_is_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# A `b`\n```\n# c\n```\n[1](#a-b) [2](a.md#c) [3](b.md) ![4](c.svg)")
    assert broken_links(page) == ["a.md#c", "b.md", "c.svg"]
