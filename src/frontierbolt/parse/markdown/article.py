"""Finds the text of a news or blog article, whose markup says little about what surrounds it.

trafilatura chooses the text. Its own output loses structure, so the choice is applied to the page's
tree, which is then converted like any other. The choice is checked against that tree first: it must
lie in the page's <main>, and the rest of the prose, the lists and the figures there are added.
"""

from selectolax.lexbor import LexborHTMLParser, LexborNode

from frontierbolt.parse.markdown.main_content import (
    MAIN,
    declares,
    is_thread,
    remove,
)
from frontierbolt.parse.markdown.outline import (
    PARAGRAPH_CHARACTERS,
    Outline,
    TextBlock,
    blocks_in,
    ids_in,
    letters_of,
)
from frontierbolt.parse.trial import parse_tree

_ARTICLE_MARKUP = (
    'meta[property="og:type"][content*=article i], meta[property="article:published_time"],'
    ".hentry, .h-entry,"
    # Themes for manuals use microdata too, so it counts only on a page that is made for sharing.
    'head:has(meta[property^="og:"]) + body :is([itemprop~=articleBody], [itemtype$=Article])'
)
_MANUAL_MARKUP = "pre, h2[id] > a[href^='#'], a.headerlink"  # code, or links to its own headings
_NOT_SHOWN = (
    "script, style, noscript, template, svg, iframe, select, textarea, button, [hidden],"
    "[style*='display:none'], [style*='display: none'], .sr-only, .visually-hidden, .off-screen,"
    "div:is([id*=cookie], [class*=cookie-], [id*=consent]):not(:has(h1, main, article)),"
    # A card of links that opens over a name.
    "p span:is([class*=rollover], [class*=tooltip]):has(a ~ a):not(:has(> a + span))"
)
_MAX_ELEMENTS = 15_000  # trafilatura takes seconds for more
_PIECE_CHARACTERS = 25


def is_article(tree: LexborHTMLParser) -> bool:
    """Return whether the page says that it is an article, and does not look like a manual."""
    if tree.css_first(_MANUAL_MARKUP) is not None or is_thread(tree):
        return False
    declared = tree.css_first(_ARTICLE_MARKUP) or declares(tree, r"\w*(Article|BlogPosting)")
    return bool(declared) and len(tree.css("*")) <= _MAX_ELEMENTS


def article_content(page: LexborHTMLParser) -> LexborNode | None:
    """Return the page's body with only the article and its title, or None if none is found."""
    import trafilatura  # takes a second, which a crawl of manuals never needs to spend

    complete = page.html or ""
    tree = parse_tree(complete)  # a copy, since the answer may be not to trust trafilatura
    chosen = letters_of(trafilatura.extract(complete, include_comments=False) or "")
    body = tree.body
    assert body is not None
    remove(body.css(_NOT_SHOWN))
    blocks = blocks_in(body)
    kept = _matching(blocks, chosen)
    mains = [main for main in body.css(MAIN) if main.text(strip=True)]
    landmarks = set().union(*map(ids_in, mains or body.css("article:has(h1)")))
    inside = {index for index in kept if not landmarks or blocks[index].element.mem_id in landmarks}
    prose = [blocks[index] for index in sorted(inside) if blocks[index].is_prose()]
    if not prose:
        return None
    kept = inside if mains else kept
    outline = Outline(prose)
    kept = {index for index in kept if not outline.is_beside(blocks[index])}
    start = min(kept)
    kept.update(i for i, block in enumerate(blocks) if i > start and outline.continues(block))
    first, last = min(kept), max(kept)
    parts = outline.parts([blocks[index] for index in kept])
    kept.update(index for index, block in enumerate(blocks) if block.element.mem_id in parts)
    kept.update([index for index in range(first) if blocks[index].element.tag == "h1"][-1:])
    for index, block in enumerate(blocks):
        tag = block.element.tag
        is_structure = tag in ("td", "th") or (tag in ("h2", "h3", "h4") and index + 1 in kept)
        if index not in kept and not (is_structure and first < index < last):
            remove(block.texts)
    remove(node for node in body.css("img, picture") if node.mem_id not in parts)
    _remove_repeated_captions(body)
    remove(body.css("video, audio, hr, input"))
    containers = body.css("a, li, ul, ol, dl, table, blockquote, figure, h1, h2, h3, h4, h5, h6")
    remove([node for node in containers if not (node.text(strip=True) or node.css_first("img"))])
    return body


def _remove_repeated_captions(body: LexborNode) -> None:
    """Leave each caption once, since galleries repeat it, and so does an image's `alt`."""
    seen = set()
    for caption in body.css("figcaption"):
        if (text := letters_of(caption.text())) in seen:
            remove([caption])
        seen.add(text)
    captions = " ".join(seen) + "".join(letters_of(h.text()) for h in body.css("h1"))
    for image in body.css("img[alt]"):
        text = letters_of(image.attrs["alt"] or "")
        if text in seen or (len(text) > _PIECE_CHARACTERS and text in captions):
            image.attrs["alt"] = ""
        seen.add(text)


def _matching(blocks: list[TextBlock], chosen: str) -> set[int]:
    """Return the indexes of the chosen paragraphs, and of the chosen short blocks among them."""
    letters = [block.letters() for block in blocks]
    found = {index for index, text in enumerate(letters) if _is_mostly_in(text, chosen)}
    # A paragraph may be repeated, as a teaser above the article or a quotation inside it.
    paragraphs = {
        letters[index]: index
        for index in sorted(found, key=lambda index: (len(found & {index - 1, index + 1}), -index))
        if len(letters[index]) >= PARAGRAPH_CHARACTERS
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
        if len(letters[index]) < PARAGRAPH_CHARACTERS or chosen.count(letters[index]) > 1
    }


def _is_mostly_in(text: str, chosen: str) -> bool:
    starts = range(0, max(1, len(text) - _PIECE_CHARACTERS + 1), _PIECE_CHARACTERS)
    found = sum(text[start : start + _PIECE_CHARACTERS] in chosen for start in starts)
    return 2 * found > len(starts)
