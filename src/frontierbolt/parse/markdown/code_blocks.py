"""Rewrites a page's code blocks as plain text with a language, whatever highlighted them."""

import re

from selectolax.lexbor import LexborNode

from frontierbolt.parse.markdown.main_content import remove

_LINE_NUMBERS = (
    ".lineno, .linenos, .line-number, .linenumber, .source-line-no, .lnt, .ln, .gutter,"
    "pre[class*=line-num], td[class*=line]:has(pre)"
)
_LANGUAGE = re.compile(
    r"(?:^|\s)(?:language-|lang-|highlight-(?:source-)?|brush:\s*|sourceCode\s+|src-)"
    r"([a-z][\w+#-]{0,29})(?![^\s;])"
)
_NOT_LANGUAGES = frozenset({"default", "none", "plaintext", "text", "numberSource"})
_WRAPPERS = 3  # how many ancestors of a block may name its language


def rewrite_code_blocks(root: LexborNode) -> None:
    """Leave each code block under `root` as <pre><code class="language-x">text</code></pre>."""
    remove(node for node in root.css(_LINE_NUMBERS) if _is_numbers(node))
    for block in root.css("pre, .fragment:has(> div.line)"):
        code = root.parser.create_node("code")
        if language := _language(block):
            code.attrs["class"] = f"language-{language}"
        code.insert_child(_text(block))
        pre = root.parser.create_node("pre")
        pre.insert_child(code)
        block.insert_before(pre)
        remove([block])
    # Tabs hide all but one of their examples.
    for node in root.css(":is([hidden], [style*=none]):has(pre)"):
        for name in {"hidden", "style"}.intersection(node.attrs):
            del node.attrs[name]


def _is_numbers(node: LexborNode) -> bool:
    return "".join(node.text().split()).isdigit()


def _language(block: LexborNode) -> str | None:
    nodes = [*block.css("code")[:1], block]
    while len(nodes) < 2 + _WRAPPERS and (parent := nodes[-1].parent) and parent.tag == "div":
        nodes.append(parent)
    for node in nodes:
        declared = node.attrs.get("data-language") or node.attrs.get("data-lang")
        match = _LANGUAGE.search(f"lang-{declared}" if declared else node.attrs.get("class") or "")
        if match:
            return None if match[1] in _NOT_LANGUAGES else match[1]
    return None


def _text(block: LexborNode) -> str:
    """Return the text of a block, whose lines may end in a newline, a <br> or a </div>."""
    for line_break in block.css("br"):
        line_break.replace_with("\n")
    lines = block.css(":is(div.line, pre div):not(:has(div))")
    if block.tag != "pre":
        return "\n".join(line.text().rstrip("\n") for line in lines).replace("\xa0", " ")
    for line in lines:
        following = line.next.text() if line.next and line.next.is_text_node else ""
        if not line.text().endswith("\n") and not following.startswith("\n"):
            line.insert_child("\n")
    return block.text()
