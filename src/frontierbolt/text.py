"""Small helpers for text and messages."""

import fnmatch
import re
from collections.abc import Iterable

_SURROGATE = re.compile("[\ud800-\udfff]")
# Control characters, and the invisible marks that break a line or reverse what follows them.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def well_formed(text: str) -> str:
    """Return `text` with each lone surrogate, which UTF-8 cannot carry, replaced by U+FFFD."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def plain_json(text: str) -> str:
    """Escape the unprintable characters in a line of JSON. Its value does not change."""
    return UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def how_to_install(extra: str) -> str:
    return f'run `pip install ".[{extra}]"` in your clone of frontierbolt'


def duration(seconds: float) -> str:
    for unit, length in ("days", 86400), ("h", 3600), ("min", 60):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def wildcards(patterns: Iterable[str]) -> re.Pattern[str]:
    """Compile patterns in which `*` matches any text, and letter case does not matter."""
    choices = [fnmatch.translate(re.sub(r"[?\[]", r"[\g<0>]", pattern)) for pattern in patterns]
    return re.compile("|".join(choices) or "(?!)", re.IGNORECASE)
