"""Normalises URLs, so that a page is fetched once however it is linked.

A URL is resolved as a browser would resolve it, then rewritten only in ways that keep it naming
the same resource. The order of the query, doubled slashes and escaped delimiters do not change.
"""

import ipaddress
import re
import string
from urllib.parse import quote

from ada_url import join_url

from frontierbolt.text import well_formed

# Far above what servers accept. The time to encode a host name grows with the square of its length.
MAX_URL_LENGTH = 16_384

_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
# An escape, or a character that browsers do not escape but RFC 3986 forbids in a path or query.
_ESCAPE_OR_UNSAFE = re.compile(r"%[0-9A-Fa-f]{2}|[%\[\\\]^`{|}]")
_SCHEME = re.compile(r"[\x00-\x20]*([A-Za-z][A-Za-z0-9+.-]*):")


def normalise(url: str, base: str | None = None) -> str | None:
    """Resolve `url` against `base` and normalise it. Normalising the result changes nothing.

    Return None if the result is not an http or https URL, or is too long.
    """
    if len(url.partition("#")[0]) > MAX_URL_LENGTH:
        return None
    try:
        resolved = join_url(well_formed(base) if base else "about:blank", well_formed(url))
    except ValueError:
        return None
    scheme, _, rest = resolved.partition("#")[0].partition("://")
    if scheme not in ("http", "https"):
        return None
    authority, _, target = rest.partition("/")
    authority = authority.rpartition("@")[2]  # a password must not reach the frontier or a record
    host, colon, port = authority.partition(":")
    if host.endswith("."):
        # Parse it again, because the rest may be an IP address such as 0x7f.1.
        host = host.rstrip(".")
        return normalise(f"{scheme}://{host}{colon}{port}/{target}") if host else None
    path, _, query = _ESCAPE_OR_UNSAFE.sub(_normalise_escape, target).partition("?")
    normal = f"{scheme}://{authority}/{path}{'?' if query else ''}{query}"
    return normal if len(normal) <= MAX_URL_LENGTH else None


def host_of(url: str) -> str:
    """Return a normalised URL's host, without the port. An IPv6 address keeps its brackets."""
    authority = url.split("/", 3)[2]
    return authority if authority.endswith("]") else authority.rsplit(":", 1)[0]


def stays_on_loopback(page: str, link: str) -> bool:
    """Return whether both are on loopback. The page's author can then already reach the link."""
    return is_loopback(host_of(link)) and is_loopback(host_of(page))


def is_loopback(host: str) -> bool:
    """Return whether a normalised URL's host is `localhost` or a loopback address."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def has_other_scheme(url: str) -> bool:
    """Return whether `url` has a scheme other than http or https, such as `mailto:`."""
    match = _SCHEME.match(url)
    return match is not None and match[1].lower() not in ("http", "https")


def _normalise_escape(match: re.Match[str]) -> str:
    found = match[0]
    if len(found) == 1:
        return quote(found)
    character = chr(int(found[1:], 16))
    return character if character in _UNRESERVED else found.upper()
