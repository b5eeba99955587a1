"""Parses large pages in a child process first, with limits on time, memory and nesting.

Some markup takes the HTML parser quadratic time or memory: deep nesting, a tag with many
attributes, or unclosed formatting tags, which it copies into every later paragraph. The parser
cannot be interrupted, but a process can be. The child runs this file, which imports nothing from
the package so that it starts quickly. Only one thread may use it.
"""

import contextlib
import functools
import pickle
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Iterator

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode, SelectolaxError

_MAX_ATTRIBUTES = 2000
_SMALL_CHARACTERS = 100_000  # with few tags, such a page takes a second or two at worst
_PREFIX_CHARACTERS = 20_000  # tried first, so that most bad pages fail in milliseconds
_RESTART_AFTER_SECONDS = 0.25  # a slow page leaves the child holding much memory


class TrialError(Exception):
    """The child process cannot run. No page is at fault."""


def parse_tree(markup: str) -> LexborHTMLParser:
    # Mutation events only clone the selected <option>, in time quadratic in the number of options.
    return LexborHTMLParser(markup, options=LexborDocumentOptions.WO_EVENTS)


def exceeded_limit(markup: str, max_depth: int) -> str | None:
    """Return a message if `markup` exceeds a limit, or None if it is safe to parse."""
    start_tags = markup.count("<") - markup.count("</")
    if len(markup) < _SMALL_CHARACTERS and start_tags <= max_depth:
        return None
    seconds = max(2, len(markup) // 5_000_000)
    for _ in range(2):  # the first child may have been killed for some other reason
        child, started = _child(), time.monotonic()
        assert child.stdin and child.stdout
        with contextlib.suppress(BrokenPipeError, EOFError):
            child.stdin.write(pickle.dumps((markup, max_depth, seconds)))
            child.stdin.flush()
            message: str | None = pickle.load(child.stdout)
            if time.monotonic() - started > _RESTART_AFTER_SECONDS:
                _stop_child()
            return message
        _stop_child()
        if child.returncode == -signal.SIGPROF:
            return f"parsing the page takes more than {seconds} s"
    if child.returncode >= 0:
        raise TrialError(f"{__file__} exited with code {child.returncode}")
    return f"the page crashes the HTML parser (signal {-child.returncode})"


@functools.cache
def _child() -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", __file__]
    try:
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    except OSError as error:
        raise TrialError(f"cannot start {__file__}: {error}") from error


def _stop_child() -> None:
    _child().communicate()
    _child.cache_clear()


def _serve() -> None:
    """Answer requests until the parent closes standard input or dies."""
    usual_memory = resource.getrlimit(resource.RLIMIT_DATA)
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        markup, max_depth, seconds = pickle.load(sys.stdin.buffer)
        mebibytes = 256 + len(markup) // 10_000
        with contextlib.suppress(ValueError):  # the system may not allow this limit
            resource.setrlimit(resource.RLIMIT_DATA, (mebibytes * 2**20, usual_memory[1]))
        try:
            message = _try(markup[:_PREFIX_CHARACTERS], max_depth, seconds)
            message = message or _try(markup, max_depth, seconds)
        except (MemoryError, SelectolaxError):
            message = f"parsing the page takes more than {mebibytes} MiB"
        resource.setrlimit(resource.RLIMIT_DATA, usual_memory)
        sys.stdout.buffer.write(pickle.dumps(message))
        sys.stdout.buffer.flush()


def _try(markup: str, max_depth: int, seconds: int) -> str | None:
    signal.setitimer(signal.ITIMER_PROF, seconds)  # after this much CPU time, SIGPROF kills us
    root = parse_tree(markup).root
    signal.setitimer(signal.ITIMER_PROF, 0)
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


if __name__ == "__main__":
    _serve()
