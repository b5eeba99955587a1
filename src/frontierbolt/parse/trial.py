"""Parses large pages in a child process first, with limits on time, memory and nesting.

Some markup takes the HTML parser quadratic time or memory: deep nesting, a tag with many
attributes, or unclosed formatting tags, which it copies into every later paragraph. The parser
cannot be interrupted, but a process can be.
"""

import functools
import signal
import time
from collections.abc import Iterator

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode, SelectolaxError

from frontierbolt.parse.child import call_in_child, stop_child
from frontierbolt.parse.errors import PageError

_MAX_ATTRIBUTES = 2000
_LEAST_SECONDS = 2
_SMALL_CHARACTERS = 100_000  # with few tags, such a page takes a second or two at worst
_PREFIX_CHARACTERS = 20_000  # tried first, so that most bad pages fail in milliseconds
_RESTART_AFTER_SECONDS = 0.5  # a slow page leaves the child holding much memory


def parse_tree(markup: str) -> LexborHTMLParser:
    # Mutation events only clone the selected <option>, in time quadratic in the number of options.
    return LexborHTMLParser(markup, options=LexborDocumentOptions.WO_EVENTS)


def exceeded_limit(markup: str, max_depth: int) -> str | None:
    """Return a message if `markup` exceeds a limit, or None if it is safe to parse."""
    if len(markup) < _SMALL_CHARACTERS:
        tags = markup.count("<")
        if tags <= max_depth or tags - markup.count("</") <= max_depth:
            return None
    seconds, mebibytes = max(_LEAST_SECONDS, len(markup) // 5_000_000), 256 + len(markup) // 10_000
    trial = functools.partial(_try_prefix_and_whole, markup, max_depth)
    started = time.monotonic()
    try:
        return call_in_child(trial, "parsing the page", seconds=seconds, mebibytes=mebibytes)
    except PageError as error:
        return str(error)
    finally:
        if time.monotonic() - started > _RESTART_AFTER_SECONDS:
            stop_child()


def _try_prefix_and_whole(markup: str, max_depth: int) -> str | None:
    try:
        prefix = parse_tree(markup[:_PREFIX_CHARACTERS])
        if message := _exceeded_shape(prefix.root, max_depth):
            return message
        tree = parse_tree(markup)
    except SelectolaxError as error:  # how lexbor reports that it is out of memory
        raise MemoryError from error
    signal.setitimer(signal.ITIMER_PROF, 0)  # the rest takes linear time
    return _exceeded_shape(tree.root, max_depth)


def _exceeded_shape(root: LexborNode | None, max_depth: int) -> str | None:
    level = [root] if root else []
    for _ in range(max_depth + 2):  # <html> and <body> do not count
        if any(len(node.attrs) > _MAX_ATTRIBUTES for node in level):
            return f"a tag has more than {_MAX_ATTRIBUTES} attributes"
        level = [child for node in level for child in _children(node) if child.is_element_node]
        if not level:
            return None
    return f"elements are nested more than {max_depth} deep"


def _children(node: LexborNode) -> Iterator[LexborNode]:
    """Return the children of `node`. A <template> keeps its children in a fragment."""
    if node.tag == "template" and node.first_child is None:
        node = next(iter(node.template_fragments()), node)
    return node.iter()
