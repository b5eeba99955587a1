"""Reads a Netscape cookie file, as curl, wget and browser extensions write it.

`MozillaCookieJar` refuses a file with no header line, and takes a session cookie as expired.
"""

import math
import re
import time
from pathlib import Path

from frontierbolt.errors import SettingsError
from frontierbolt.parse.urls import host_of, normalise
from frontierbolt.textfile import read_lines

# Pasting a file turns its tabs into spaces.
_LINE = re.compile(
    r"(?P<domain>\S+)\s+(?P<subdomains>TRUE|FALSE)\s+(?P<path>/[^\t]*?)\s+(?P<secure>TRUE|FALSE)"
    r"\s+(?:(?P<expires>-?\d+(?:\.\d+)?)\s+)?(?P<name>[^\s=;]+)\s*(?P<value>.*)",
    re.IGNORECASE,
)


def read_cookie_file(path: str) -> list[tuple[str, str]]:
    """Return a URL and a Set-Cookie header for each cookie that has not expired."""
    try:
        with Path(path).expanduser().open("rb") as file:
            lines = [line.strip().removeprefix("#HttpOnly_") for line in read_lines(file, path)]
    except OSError as error:
        raise SettingsError(f"cannot read the cookies in {path}: {error.strerror}") from None
    cookies = []
    for number, line in enumerate(lines, 1):
        if not line or line.startswith("#"):
            continue
        match = _LINE.fullmatch(line)
        if not match or not (url := normalise(f"https://{match['domain'].lstrip('.')}/")):
            raise SettingsError(  # the line may hold a secret, so it is not quoted
                f"{path}, line {number}: not a cookie in the Netscape format, which has seven "
                "fields separated by tabs. Export the cookies as cookies.txt"
            )
        if header := _set_cookie(match, host_of(url)):
            cookies.append((url, header))
    if not cookies:
        raise SettingsError(f"{path} has no cookies, or all have expired: export them again")
    return cookies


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
