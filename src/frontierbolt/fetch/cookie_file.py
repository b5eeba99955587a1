"""Reads a Netscape cookie file, as curl, wget and browser extensions write it.

`MozillaCookieJar` refuses a file with no header line, and takes a session cookie as expired.
"""

import logging
import math
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from frontierbolt.errors import SettingsError
from frontierbolt.fetch.cookies import domain_of
from frontierbolt.fetch.set_cookie import parse_cookie
from frontierbolt.parse.urls import host_of, normalise
from frontierbolt.textfile import read_lines

logger = logging.getLogger(__name__)

_START = (
    r"(?P<domain>\S+)\s+(?P<subdomains>TRUE|FALSE)\s+(?P<path>/[^\t;]*?)\s+(?P<secure>TRUE|FALSE)"
)
_EXPIRES = r"(?P<expires>-?\d+(?:\.\d+)?)"
_LINE = re.compile(
    rf"{_START}\t{_EXPIRES}?\t(?P<name>[^\t=;]*)(?:\t|$)(?P<value>[^;]*);?", re.IGNORECASE
)
# Pasting a file turns its tabs into spaces.
_PASTED_LINE = re.compile(
    rf"{_START}\s+(?:{_EXPIRES}\s+)?+(?P<name>[^\s=;]+)(?:\s+|$)(?P<value>[^;]*);?", re.IGNORECASE
)


def read_cookie_file(
    path: str, notice: Callable[[str], None] = logger.info
) -> list[tuple[str, str]]:
    """Return a URL and a Set-Cookie header for each live cookie. Skip unusable lines."""
    cookies, unusable = [], []
    for number, match, url in _entries(path):
        if not match or not url:
            unusable.append(number)
        elif header := _set_cookie(match, host_of(url)):
            if parse_cookie(header, url, host_of(url), time.time()):
                cookies.append((url, header))
            else:
                unusable.append(number)
    if unusable:  # such a line may hold a secret, so it is not quoted
        more = f" and {len(unusable) - 1:,} more" if len(unusable) > 1 else ""
        problem = (
            f"{path}, line {unusable[0]}{more}: not a cookie in the Netscape format, which has "
            "seven fields separated by tabs"
        )
        if not cookies:
            raise SettingsError(f"{problem}. Export the cookies as cookies.txt")
        notice(f"skipped {problem}")
    if not cookies:
        raise SettingsError(f"{path} has no cookies, or all have expired: export them again")
    return cookies


def sites_in_cookie_file(path: str) -> set[str]:
    """Return the registered domains that the file has cookies for, even expired ones."""
    return {domain_of(url) for _, _, url in _entries(path) if url}


def _entries(path: str) -> Iterator[tuple[int, re.Match[str] | None, str | None]]:
    """Yield each line's number, its fields and its site's URL."""
    try:
        with Path(path).expanduser().open("rb") as file:
            lines = [line.strip().removeprefix("#HttpOnly_") for line in read_lines(file, path)]
    except OSError as error:
        raise SettingsError(f"cannot read the cookies in {path}: {error.strerror}") from None
    for number, line in enumerate(lines, 1):
        if line and not line.startswith("#"):
            match = _LINE.fullmatch(line) or _PASTED_LINE.fullmatch(line)
            yield number, match, match and normalise(f"https://{match['domain'].lstrip('.')}/")


def _set_cookie(match: re.Match[str], host: str) -> str | None:
    attributes = [f"{match['name']}={match['value']}", f"Path={match['path']}"]
    if match["subdomains"].upper() == "TRUE":
        attributes.append(f"Domain={host}")
    if match["secure"].upper() == "TRUE":
        attributes.append("Secure")
    if (expires := float(match["expires"] or 0)) > 0:
        if expires <= time.time():
            return None
        attributes.append(f"Max-Age={math.ceil(min(expires - time.time(), 2**31))}")
    return "; ".join(attributes)
