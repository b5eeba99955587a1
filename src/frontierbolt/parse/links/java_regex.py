"""Compiles Java's regular expressions. The `regex` library reads nearly all of their syntax."""

import functools
import re
from collections.abc import Callable

import regex

from frontierbolt.patterns import Pattern

# One piece of a pattern: a quotation, a named reference, an escape or a character class.
_PIECE = re.compile(r"\\Q(.*?)(?:\\E|$)|\\k<(\w+)>|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]")
_SET_OPERATOR = re.compile(r"([-~|])\1")  # Java has only &&
_REPLACEMENT_PIECE = re.compile(r"\\(.)|\$(\d)|\$\{(\w+)\}")


def compile_java(pattern: str) -> Pattern:
    """Compile `pattern`, or raise ValueError with the syntax that Python lacks."""
    return Pattern(_PIECE.sub(_translate, pattern), regex.ASCII | regex.VERSION1)


def java_replacer(pattern: str, replacement: str) -> Callable[[str], str]:
    """Return a function that does what Java's `replaceAll` does."""
    compiled = compile_java(pattern)
    for _, number, name in _REPLACEMENT_PIECE.findall(replacement):
        if (number or name) and not compiled.has_group(name or int(number)):
            raise ValueError(f"the substitution {replacement} for {pattern}: no such group")
    template = _REPLACEMENT_PIECE.sub(_translate_replacement, replacement)
    return functools.partial(compiled.replace, template)


def _translate(piece: re.Match[str]) -> str:
    text, quoted, name = piece[0], piece[1], piece[2]
    if quoted is not None:
        return re.escape(quoted)
    if name is not None:
        return f"(?P={name})"
    return _SET_OPERATOR.sub(r"\1\\\1", text)


def _translate_replacement(piece: re.Match[str]) -> str:
    return piece[1].replace("\\", r"\\") if piece[1] else rf"\g<{piece[2] or piece[3]}>"
