"""Compiles Java's regular expressions, and refuses those that Python would read differently."""

import re
import warnings
from collections.abc import Callable

# One piece of a pattern: a quotation, an escape, a character class, or a named group's start.
_PIECE = re.compile(r"\\Q(.*?)(?:\\E|$)|\\k<(\w+)>|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?<(?=\w)")
_REPLACEMENT_PIECE = re.compile(r"\\(.)|\$(\d)|\$\{(\w+)\}")
_RESPELLED = {r"\z": r"\Z", "(?<": "(?P<"}


def compile_java(pattern: str) -> re.Pattern[str]:
    """Compile `pattern`, or raise ValueError with the syntax that Python lacks."""
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            return re.compile(_PIECE.sub(_translate, pattern), re.ASCII)
    except re.error as error:
        hint = "; write (?i:...) around that part" if "global flags" in error.msg else ""
        problem = f"{error.msg}{hint}"
    except ValueError as error:
        problem = str(error)
    raise ValueError(f"Python cannot use the regular expression {pattern}: {problem}")


def java_replacer(pattern: str, replacement: str) -> Callable[[str], str]:
    """Return a function that does what Java's `replaceAll` does."""
    compiled = compile_java(pattern)
    template = _REPLACEMENT_PIECE.sub(_translate_replacement, replacement)
    try:
        compiled.sub(template, "")
    except (re.error, IndexError) as error:
        raise ValueError(f"the substitution {replacement} for {pattern}: {error}") from None
    return lambda text: compiled.sub(template, text)


def _translate(piece: re.Match[str]) -> str:
    text, quoted, name = piece[0], piece[1], piece[2]
    if quoted is not None:
        return re.escape(quoted)
    if name is not None:
        return f"(?P={name})"
    if text.startswith("[") and re.search(r"\[|&&", re.sub(r"\\.", "_", text[1:])):
        raise ValueError(f"{text} nests or intersects character classes")
    return _RESPELLED.get(text, text)


def _translate_replacement(piece: re.Match[str]) -> str:
    return piece[1].replace("\\", r"\\") if piece[1] else rf"\g<{piece[2] or piece[3]}>"
