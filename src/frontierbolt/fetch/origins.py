"""Splits a URL into its origin and the rest."""

import functools
import re

from frontierbolt.parse.urls import normalise

_ORIGIN = re.compile(r"[^:/?#]*://[^/?#\\]*")


def split_origin(url: str) -> tuple[str, str]:
    """Return the normalised scheme, host and port, and the path and query as they are spelled.

    Raise ValueError if `url` is not an http or https URL.
    """
    if (match := _ORIGIN.match(url)) is None or (origin := _normalised(match[0])) is None:
        raise ValueError("not an http or https URL")
    return origin, "/" + url[match.end() :].partition("#")[0].removeprefix("/")


@functools.lru_cache(maxsize=10_000)
def _normalised(origin: str) -> str | None:
    url = normalise(origin)
    return url and url.removesuffix("/")
