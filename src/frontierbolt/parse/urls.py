"""One spelling for each URL, so that a page is fetched once however it is linked.

A URL is resolved as a browser would resolve it, then rewritten only in ways that leave it naming
the same resource. The order of the query, doubled slashes and escaped delimiters all stay.
"""

import re
import string
from urllib.parse import quote

from ada_url import join_url

from frontierbolt.text import well_formed

# Servers refuse far less. The time to encode a host name grows with the square of its length.
MAX_URL_LENGTH = 16_384

_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
# An escape, or a character that browsers leave bare and RFC 3986 forbids in a path or query.
_RESPELT = re.compile(r"%[0-9A-Fa-f]{2}|[%\[\\\]^`{|}]")
_SCHEME = re.compile(r"[\x00-\x20]*([A-Za-z][A-Za-z0-9+.-]*):")


def normalise(url: str, base: str | None = None) -> str | None:
    """Resolve `url` against `base`. None if that gives no http or https URL of a usable length.

    Normalising the result changes nothing.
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
        # Parsed afresh, because what is left may be an IP address in disguise.
        host = host.rstrip(".")
        return normalise(f"{scheme}://{host}{colon}{port}/{target}") if host else None
    path, _, query = _RESPELT.sub(_respell, target).partition("?")
    normal = f"{scheme}://{authority}/{path}{'?' if query else ''}{query}"
    return normal if len(normal) <= MAX_URL_LENGTH else None


def host_of(url: str) -> str:
    """The host of a normalised URL, without its port. An IPv6 address keeps its brackets."""
    authority = url.split("/", 3)[2]
    return authority if authority.endswith("]") else authority.rsplit(":", 1)[0]


def has_other_scheme(url: str) -> bool:
    """Whether this is a `mailto:`, `javascript:` or similar link, rather than a web address."""
    match = _SCHEME.match(url)
    return match is not None and match[1].lower() not in ("http", "https")


def _respell(match: re.Match[str]) -> str:
    found = match[0]
    if len(found) == 1:
        return quote(found)
    character = chr(int(found[1:], 16))
    return character if character in _UNRESERVED else found.upper()
