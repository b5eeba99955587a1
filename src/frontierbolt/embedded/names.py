"""The reference server's rules for blank and invalid keys and crawl IDs."""

import re

_MAX_KEY_UNITS = 255
_END_OF_HOST = re.compile(r"[:/?&]")


def crawl_name(crawl_id: str) -> str:
    return crawl_id if crawl_id.strip() else "DEFAULT"


def derive_key(url: str) -> str:
    """Return the key for a URL that came without one, exactly as the reference server does."""
    return _END_OF_HOST.split(url.split("://", 1)[-1], maxsplit=1)[0]


def is_usable_key(key: str) -> bool:
    return 0 < len(key.encode("utf-16-le")) // 2 <= _MAX_KEY_UNITS
