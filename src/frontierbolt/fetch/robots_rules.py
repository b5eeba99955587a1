"""Matches a URL against the Allow and Disallow rules of robots.txt (RFC 9309, 2.2.2 and 2.2.3).

Both are compared as bytes, whatever their charset and whether or not they are escaped. protego
reads them as UTF-8, so it takes `%E8` for `%E9`.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

_ESCAPED_SLASH = re.compile("%2[Ff]")
_ESCAPED_PERCENT_OR_SLASH = re.compile("%2[5Ff]")
_PATH = re.compile(r"(?:\w+://[^/?#]*)?/?([^#]*)")


class _Rule(NamedTuple):
    length: int
    allows: bool
    pieces: list[bytes]  # the text between the wildcards
    is_anchored: bool

    def matches(self, path: bytes) -> bool:
        if not path.startswith(self.pieces[0]):
            return False
        end = len(self.pieces[0])
        for piece in self.pieces[1:]:
            if (start := path.find(piece, end)) < 0:
                return False
            end = start + len(piece)
        if not self.is_anchored or end == len(path):
            return True
        return len(self.pieces) > 1 and path.endswith(self.pieces[-1])


class PathRules:
    """Rules such as `disallow: /*.pdf$`. The longest that matches decides, and Allow wins a tie."""

    def __init__(self, lines: Iterable[str]) -> None:
        rules = [_rule(spelling) for line in lines for spelling in _spellings(line)]
        self._rules = sorted(rules, reverse=True)
        # Most URLs start like none of the plain rules, which one call finds out.
        self._prefixes = tuple(rule.pieces[0] for rule in rules if len(rule.pieces) == 1)
        self._wildcard_rules = [rule for rule in self._rules if len(rule.pieces) > 1]

    def allows(self, url: str) -> bool:
        if not self._rules or not (match := _PATH.match(url)) or match[1] == "robots.txt":
            return True
        path = _octets(f"/{match[1]}")
        rules = self._rules if path.startswith(self._prefixes) else self._wildcard_rules
        return next((rule.allows for rule in rules if rule.matches(path)), True)


def _rule(line: str) -> _Rule:
    kind, _, pattern = line.partition(": ")
    is_anchored = pattern.endswith("$")
    pieces = [_octets(piece) for piece in re.split(r"\*+", pattern.removesuffix("$"))]
    return _Rule(len(b"*".join(pieces)) + is_anchored, kind == "allow", pieces, is_anchored)


def _spellings(line: str) -> set[str]:
    """Return the rule with its query's slashes both bare and escaped. In a path, they differ."""
    path, mark, query = line.partition("?")
    bare = _ESCAPED_SLASH.sub("/", query)
    return {line, path + mark + bare, path + mark + bare.replace("/", "%2F")}


def _octets(text: str) -> bytes:
    """Undo the escapes, except that of a slash, and that of `%`, which could spell one."""
    kept = _ESCAPED_PERCENT_OR_SLASH.sub(lambda match: f"%25{match[0][1:].upper()}", text)
    return unquote_to_bytes(kept)
