"""Reads a Set-Cookie header as a browser does (RFC 6265, 5.1 to 5.3).

`http.cookiejar` follows older rules, and libcurl's engine serves only libcurl's own requests.
"""

import ipaddress
import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime

from frontierbolt.parse.urls import host_of

_MAX_HEADER_BYTES = 5 * 1024  # browsers allow 4096 for the name and value
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_BLANKS = " \t"

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE_TOKEN = re.compile(r"[0-9A-Za-z:]+")
_DATE_PARTS = {
    "time": re.compile(r"(\d\d?):(\d\d?):(\d\d?)(?!\d)"),
    "day": re.compile(r"\d\d?(?!\d)"),
    "month": re.compile("|".join(_MONTHS)),
    "year": re.compile(r"\d{2,4}(?!\d)"),
}


@dataclass(frozen=True, slots=True)
class Cookie:
    name: str
    value: str
    domain: str  # with a leading dot if subdomains get the cookie too
    path: str
    secure: bool
    http_only: bool
    expires: float  # in epoch seconds

    def goes_to(self, host: str, path: str, *, secure: bool) -> bool:
        is_wide = self.domain.startswith(".")
        if not (f".{host}".endswith(self.domain) if is_wide else host == self.domain):
            return False
        is_below = path == self.path or path.startswith(self.path.removesuffix("/") + "/")
        return is_below and (secure or not self.secure)


def parse_cookie(header: str, url: str, site: str, now: float) -> Cookie | None:
    """Return the cookie that `url` sets, unless it is refused. `site` is its registered domain."""
    if len(header) > _MAX_HEADER_BYTES or _CONTROL_CHARACTER.search(header):
        return None
    pair, *attributes = header.split(";")
    name, value = _split(pair if "=" in pair else f"={pair}")
    given: dict[str, str] = {}
    expiry: dict[str, float] = {}
    for key, text in map(_split, attributes):
        key = key.lower()
        if key == "max-age" and re.fullmatch(r"[+-]?[0-9]+", text):
            expiry[key] = now + float(text)
        elif key == "expires" and (date := _cookie_date(text)) is not None:
            expiry[key] = date
        elif text or key != "domain":
            given[key] = text
    host, path, secure = host_of(url), given.get("path", ""), "secure" in given
    domain = given.get("domain", "").lower().removeprefix(".")
    if not (name or value) or (secure and not is_secure(url)):
        return None
    # It may be the host, or a parent up to the registered domain.
    if domain and not (f".{host}".endswith(f".{domain}") and len(domain) >= len(site)):
        return None
    if not path.startswith("/"):
        path = path_of(url).rpartition("/")[0] or "/"
    expires = expiry.get("max-age", expiry.get("expires", math.inf))
    domain = f".{domain}" if domain and "." in host and not is_address(host) else host
    return Cookie(name, value, domain, path, secure, "httponly" in given, expires)


def is_secure(url: str) -> bool:
    """Return whether the URL may set and get Secure cookies. As in browsers, this machine may."""
    if url.startswith("https:") or f".{(host := host_of(url))}".endswith(".localhost"):
        return True
    return is_address(host) and ipaddress.ip_address(host.strip("[]")).is_loopback


def is_address(host: str) -> bool:
    return ":" in host or bool(re.fullmatch(r"(?:\d+\.){3}\d+", host))


def path_of(url: str) -> str:
    return "/" + "".join(url.partition("?")[0].split("/", 3)[3:])


def _split(pair: str) -> tuple[str, str]:
    name, _, value = pair.partition("=")
    return name.strip(_BLANKS), value.strip(_BLANKS)


def _cookie_date(text: str) -> float | None:
    """Read a date's parts in any order: each token is the first missing part that it can be."""
    found: dict[str, re.Match[str]] = {}
    for token in _DATE_TOKEN.findall(text.lower()):
        for part, pattern in _DATE_PARTS.items():
            if part not in found and (match := pattern.match(token)):
                found[part] = match
                break
    try:
        year, month = int(found["year"][0]), _MONTHS.index(found["month"][0]) + 1
        year += 2000 if year < 70 else 1900 if year < 100 else 0
        hour, minute, second = map(int, found["time"].groups())
        date = datetime(year, month, int(found["day"][0]), hour, minute, second, tzinfo=UTC)
    except (KeyError, ValueError):
        return None
    return date.timestamp()
