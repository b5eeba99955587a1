"""Links as written, to normalised URLs, without resolving a site's menu again on every page."""

import functools
import re
from urllib.parse import quote

from frontierbolt.parse.urls import normalise

_MAX_REMEMBERED_LENGTH = 300
_ABSOLUTE = ("http://", "https://")
# Starts with a path and has no scheme, so the base's last segment and query play no part.
_RELATIVE_PATH = re.compile(r"[\w./%~-][^:?]*(?:\?|\Z)")
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]+")

_remembered = functools.lru_cache(maxsize=32_768)(normalise)


class Resolver:
    """Resolves the links of one document. `base` is normalised; `codec` is the document's."""

    def __init__(self, base: str, codec: str = "utf-8") -> None:
        self._base = base
        self._folder = base.partition("?")[0].rpartition("/")[0] + "/"
        self._max_remembered = _MAX_REMEMBERED_LENGTH - len(self._folder)
        self._query_codec = None if codec.startswith("utf") else codec

    def __call__(self, link: str) -> str | None:
        if "#" in link:
            link = link.partition("#")[0]
            if link[-1:] <= " ":
                link += "#"  # or white space before the fragment would be trimmed
        if self._query_codec and not link.isascii():
            link = _encode_query(link, self._query_codec)
        if len(link) <= self._max_remembered:
            if link.startswith(_ABSOLUTE):
                return _remembered(link)
            if _RELATIVE_PATH.match(link):
                return _remembered(link, self._folder)
        return self._base if link == "#" else normalise(link, self._base)


def _encode_query(link: str, codec: str) -> str:
    """Browsers send a query in the page's own encoding, and old sites expect it."""
    path, mark, query = link.partition("?")
    query = _BEYOND_ASCII.sub(lambda run: quote(run[0].encode(codec, "xmlcharrefreplace")), query)
    return path + mark + query
