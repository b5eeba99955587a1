"""Writes each formula once, as its TeX between dollar signs, whatever typeset it.

The converter would escape TeX, so a formula passes through it as code that starts with a mark.
"""

import re

from selectolax.lexbor import LexborNode

from frontierbolt.parse.markdown.main_content import remove

MARK = "\ufdd0"  # Unicode reserves it for a program's own use

_FORMULAS = (
    ".katex-display, .katex, .mwe-math-element, mjx-container, math, script[type^='math/tex'],"
    ":is(span, div, img):is(.math, .arithmatex), img[class^=formula]"
)
_DRAWINGS = (
    ".katex-mathml ~ .katex-html, mjx-container:has(math) > [aria-hidden=true],"
    ":is(.MathJax_Preview, [class^=MathJax]:has(+ script[type^='math/tex']))"
)
_DISPLAYED = "div, .katex-display, [display=block], [display=true], [type*=display], .formulaDsp"
_DELIMITED = re.compile(r"\\\((.*)\\\)|\\\[(.*)\\\]|\$+([^$]*)\$+|(\\begin\{.*)")
_STARTS_MARKUP = re.compile(r"<(?=[\w/!?])|\](?=[(\[:])")  # TeX ignores a space after these


def mark_formulas(root: LexborNode) -> None:
    remove(root.css(_DRAWINGS))
    replaced: set[int] = set()
    for node in root.css(_FORMULAS):
        if node.mem_id in replaced or not (tex := _tex(node)):
            continue
        replaced.update(part.mem_id for part in node.traverse())
        signs = "$$" if node.css_matches(_DISPLAYED) else "$"
        code = root.parser.create_node("code")
        code.insert_child(f"{MARK}{signs}{tex.replace('`', '')}{signs}")
        wrapper = root.parser.create_node("p" if node.tag == "div" else "span")
        for part in MARK, code, MARK:  # or the converter would join it to code beside it
            wrapper.insert_child(part)
        node.insert_before(wrapper)
        remove([node])


def unmarked(code: str) -> str:
    """Return the formula in a marked code span. No part of it can be read as a tag or a link."""
    return _STARTS_MARKUP.sub(r"\g<0> ", code.replace("`", "").replace(MARK, ""))


def _tex(node: LexborNode) -> str:
    """Return the TeX of a formula on one line, or "" if the page does not have it."""
    if not {"math", "arithmatex"}.isdisjoint((node.attrs.get("class") or "").split()):
        return _written_tex(node)  # an element of that class can be anything, even a whole page
    if source := node.css_first("annotation[encoding$=tex i], script[type^='math/tex']"):
        return " ".join(source.text().split())
    if math := node.css_first("math[alttext]"):
        return " ".join((math.attrs["alttext"] or "").split())
    return _written_tex(node)


def _written_tex(node: LexborNode) -> str:
    """Return the TeX that is all the text of `node`, or that describes its only image."""
    for number in list(node.iter()):
        if number.tag == "span" and number.attrs.get("class") == "eqno":
            node.insert_before(number, move=True)
    images = [] if node.text(strip=True) else node.css("img")
    image = images[0] if len(images) == 1 else None
    text = " ".join(((image.attrs.get("alt") or "") if image else node.text()).split())
    if match := _DELIMITED.fullmatch(text):
        return "".join(match.groups("")).strip()
    return text if image else ""
