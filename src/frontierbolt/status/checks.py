"""Names a check: a request that only finds out whether a link works.

The frontier holds a check under the link's URL plus a fragment, which no normalised URL has. So
checking a URL never keeps it from being crawled later, nor the other way round.
"""

_MARK = "#frontierbolt-check"


def as_check(url: str) -> str:
    return url + _MARK


def is_check(url: str) -> bool:
    return url.endswith(_MARK)


def checked_link(url: str) -> str:
    """Return the URL that a check requests."""
    return url.removesuffix(_MARK)
