"""Turns a URL as a person typed it into a normalised one."""

import re

from frontierbolt.parse.urls import normalise

_SCHEME = re.compile(r"https?://", re.IGNORECASE)
_ANY_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):(?://|(?!\d))", re.IGNORECASE)
_BARE = re.compile(
    r"""(?://)?
        (?: (?P<local> localhost | \d{1,3}(?:\.\d{1,3}){3} | \[[0-9a-f:.]+\] )
          | (?:[\w-]+\.)+ (?P<suffix> [^\W\d_]{2,} | xn--[\w-]+ ) \.?
          | [^\W\d][\w-]* (?=:\d)
        )
        (?: :(?P<port>\d{1,5}) )?
        (?: [/?\#] | $ )""",
    re.IGNORECASE | re.VERBOSE,
)
# `index.html` has the shape of a host. None of these is a top-level domain.
_FILE_SUFFIX = re.compile(r"html?|php|aspx?|jsp|pdf|txt|[ct]sv|xlsx?|xml|jsonl?|gz", re.IGNORECASE)
_HOST = re.compile(r"https?://(?:[\w.~%-]+|\[[0-9a-f:.]+\])(?::\d+)?/")
_HYPERLINK = re.compile(r'=HYPERLINK\(\s*"([^"]+)"', re.IGNORECASE)
_PADDING = " \t\xa0\u200b\u200e\u200f\u202f\u3000\ufeff"
_QUOTES = {'"': '"', "'": "'", "<": ">", "\u201c": "\u201d", "\u2018": "\u2019"}


def unwrap(cell: str) -> str:
    """Remove the spaces, quotes or spreadsheet formula around a value."""
    text = cell.strip(_PADDING)
    if len(text) > 1 and _QUOTES.get(text[0]) == text[-1]:
        return text[1:-1].strip(_PADDING)
    if text.startswith("=") and (link := _HYPERLINK.match(text)):
        return link[1]
    return text


def has_scheme(text: str) -> bool:
    return _SCHEME.match(text) is not None


def looks_like_url(text: str) -> bool:
    return has_scheme(text) or _with_scheme(text) is not None


def to_url(text: str) -> str:
    """Return the normalised URL, or raise ValueError with the reason."""
    full = text if has_scheme(text) else _with_scheme(text)
    if full is None:
        scheme = _ANY_SCHEME.match(text)
        if scheme and " " not in text and scheme[1].lower() not in ("http", "https"):
            raise ValueError("only http and https are crawled")
        raise ValueError("not a URL")
    if "\ufffd" in full or "\x00" in full:
        raise ValueError("a character is damaged")
    url = normalise(full)
    # Browsers accept a comma or a quote in a host's name. In a seed it is a mistake.
    if url is None or not _HOST.match(url):
        raise ValueError("not a valid URL")
    return url


def _with_scheme(text: str) -> str | None:
    """Complete `example.org` as a browser's address bar does."""
    bare = _BARE.match(text)
    if bare is None or _FILE_SUFFIX.fullmatch(bare["suffix"] or ""):
        return None
    secure = bare["port"] == "443" if bare["port"] or bare["local"] else True
    return f"{'https' if secure else 'http'}://{text.removeprefix('//')}"
