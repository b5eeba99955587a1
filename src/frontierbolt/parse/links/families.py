"""Groups URLs into families, such as `example.org/calendar?month=*`, by their form alone."""

import functools
import re
from typing import NamedTuple

_YEAR = r"(?:1[89]|2[01])\d\d"
_MONTH = (
    r"\b(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_DATE = re.compile(
    rf"(?<!\d){_YEAR}(?:[-/_.](?:w?\d\d?|{_MONTH})|(?:0[1-9]|1[0-2])(?:[0-3]\d)?)(?!\d)"
    rf"|(?:(?<!\d)\d\d?|{_MONTH})[-_.]{_YEAR}(?!\d)"
    rf"|\by={_YEAR}(?!\d)|(?<![a-z])(?:calendar|year|month|week|day|date)[=/]-?\d",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"(?:\B-)?\d+")
_DATE_PART = re.compile(rf"{_NUMBER.pattern}|{_MONTH}", re.IGNORECASE)
_NUMBERED = re.compile(r"/(?:page-?)?-?\d+(?:/|$)")

# A path of this many segments may be growing. Paths to files get more room: manuals are deep.
_LONG_PATH = 3
GROWN_PATH = 6


class Family(NamedTuple):
    """The form of a URL. Families that differ only in their query are in the same section."""

    section: str  # the host and the form of the path
    query: str
    is_dated: bool

    @property
    def pattern(self) -> str:
        return self.section + self.query


@functools.lru_cache(maxsize=16_384)
def family_of(url: str) -> Family | None:
    """Return the family of a normalised URL, or None if no trap has URLs of that form."""
    host, _, target = url.partition("://")[2].partition("/")
    path, _, query = target.partition("?")
    segments = path.rstrip("/").split("/")
    is_dated = _DATE.search(target) is not None
    has_room = "." in segments[-1] or (is_dated and _DATE.search(path))
    if len(segments) >= (GROWN_PATH if has_room else _LONG_PATH):
        path = _NUMBER.sub("*", segments[0]) + "/*"
    elif query or is_dated or _NUMBERED.search(f"/{path}"):
        path = (_DATE_PART if is_dated else _NUMBER).sub("*", path)
    else:
        return None
    return Family(f"{host}/{path}", _query_form(query), is_dated)


def _query_form(query: str) -> str:
    """Return one form for each single parameter, and one for all combinations of parameters."""
    if "&" in query:
        return "?*&*"
    name, equals, _ = query.partition("=")
    return f"?{name}=*" if equals else "?*" if query else ""
