"""Resolves a document's links, with a cache because a site's menu is on every page."""

import functools
import re
from urllib.parse import quote

from frontierbolt.parse.urls import normalise

_MAX_CACHED_LENGTH = 300
_ABSOLUTE = ("http://", "https://")
# Starts with a path and has no scheme, so the base's last segment and query do not matter.
_RELATIVE_PATH = re.compile(r"[\w./%~-][^:?]*(?:\?|\Z)")
# A path that normalising leaves as it is: no escape, query, dot segment or doubled slash.
_PLAIN_PATH = re.compile(r"/?(?:[\w~-][\w.~-]*+/?)++|/", re.ASCII)
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")

_cached_normalise = functools.lru_cache(maxsize=32_768)(normalise)


class Resolver:
    """Resolves the links of one document. `base` is normalised; `codec` is the document's."""

    def __init__(self, base: str, codec: str = "utf-8") -> None:
        self._base = base
        self._folder = base.partition("?")[0].rpartition("/")[0] + "/"
        self._origin = "/".join(base.split("/", 3)[:3])
        self._max_cached = _MAX_CACHED_LENGTH - len(self._folder)
        self._query_codec = None if codec.startswith("utf") else codec

    def __call__(self, link: str) -> str | None:
        if "#" in link:
            link = link.partition("#")[0]
            if link[-1:] <= " ":
                link += "#"  # or white space before the fragment would be trimmed
        if self._query_codec and not link.isascii():
            link = _encode_query(link, self._query_codec)
        if len(link) <= self._max_cached:
            if link.startswith(_ABSOLUTE):
                return _cached_normalise(link)
            if _PLAIN_PATH.fullmatch(link):
                return (self._origin if link[0] == "/" else self._folder) + link
            if _RELATIVE_PATH.match(link):
                return _cached_normalise(link, self._folder)
        return self._base if link == "#" else normalise(link, self._base)


def _encode_query(link: str, codec: str) -> str:
    """Escape the link's query in the page's encoding, as browsers do and old sites expect."""
    path, mark, query = link.partition("?")
    query = _NON_ASCII.sub(lambda run: quote(run[0].encode(codec, "xmlcharrefreplace")), query)
    return path + mark + query
