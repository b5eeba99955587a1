"""Turns a page's bytes into text, as a browser does."""

from w3lib.encoding import html_to_unicode


def decode_page(content_type: str | None, body: bytes, url: str | None = None) -> tuple[str, str]:
    """Return the body's codec and its text."""
    if body[-5:].lower() == b"<meta":  # w3lib 2.6 panics, since it reads the byte that follows
        body += b" "
    return html_to_unicode(content_type, body, url=url)
