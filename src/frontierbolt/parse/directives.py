"""Reads `noindex` and `nofollow` from X-Robots-Tag headers and meta tags, as record fields."""

from collections.abc import Collection, Iterable

# These take a value after a colon, so what precedes that colon is not a crawler's name.
_WITH_VALUE = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")


def from_headers(values: Iterable[str], names: Collection[str]) -> dict[str, bool]:
    """Return the directives for all crawlers and for `names`, as in `somebot: noindex`."""
    found: set[str] = set()
    for value in values:
        applies = True
        for part in value.lower().split(","):
            name, colon, rest = part.strip().partition(":")
            if colon and name not in _WITH_VALUE and " " not in name.strip():
                applies, part = name.strip() in {"*", *names}, rest
            if applies:
                found |= _words(part)
    return dict.fromkeys(sorted(found), True)


def from_meta(tags: Iterable[tuple[str, str]], names: Collection[str]) -> dict[str, bool]:
    found: set[str] = set()
    for name, content in tags:
        if name == "robots" or name in names:
            for part in content.lower().split(","):
                found |= _words(part)
    return dict.fromkeys(sorted(found), True)


def _words(part: str) -> set[str]:
    if part.strip() == "none":  # but not the "none" of "max-image-preview: none"
        return {"noindex", "nofollow"}
    return {"noindex", "nofollow"}.intersection(part.replace(";", " ").split())
