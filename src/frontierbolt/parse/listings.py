"""Reads sitemaps (XML, index, text) and feeds (RSS, Atom), plain or gzipped.

The format is detected from the content, because servers often send the wrong type. Namespaces are
often wrong too, so they are ignored. No tree is built and no entity is resolved.
"""

import codecs
import contextlib
import gzip
import io
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field

from lxml import etree

from frontierbolt.parse.errors import PageError
from frontierbolt.parse.urls import normalise

_HEAD_BYTES = 64 * 1024
_MAX_AMPERSANDS = 1_000_000

_ROOT = re.compile(
    rb"(?:\s++|<\?[^>]*+>|<!--.*?-->|<!DOCTYPE[^>\[]*+(?:\[.*?\]\s*)?>)*+"
    rb"<(?:[\w.-]+:)?(urlset|sitemapindex|rss|RDF|feed)[\s/>]",
    re.DOTALL,
)
_FIRST_LINE_IS_URL = re.compile(rb"(?:\s++|#[^\r\n]*+)*+https?://\S+[ \t]*(?:[\r\n]|\Z)", re.I)
_LINE = re.compile(rb"\S[^\r\n]*")
_CDATA_OR_AMPERSAND = re.compile(
    rb"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9A-Fa-f]+);)", re.DOTALL
)
_ENTITY_REFERENCE = re.compile(r"&[\w.-]+;")
_XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"

_URL_IN_TEXT = {
    "urlset/url/loc",
    "sitemapindex/sitemap/loc",
    "sitemapindex/sitemap",  # some generators leave out <loc>
    "rss/channel/item/link",
    "RDF/item/link",
}
_URL_IN_HREF = {"urlset/url/link", "feed/entry/link", "rss/channel/item/link"}
_TITLES = {"rss/channel/title", "RDF/channel/title", "feed/title"}
_RSS_ITEM, _RSS_GUID = "rss/channel/item", "rss/channel/item/guid"


@dataclass
class Listing:
    """The content of a sitemap or feed."""

    is_feed: bool = False
    is_index: bool = False  # its links are sitemaps
    title: str | None = None
    links: list[str] = field(default_factory=list)
    unread: int = 0  # links past the limit
    malformed: int = 0


def read_listing(
    content: bytes, url: str, *, max_bytes: int, max_links: int, truncated: bool = False
) -> Listing | None:
    """Return the links that can be read, or None if `content` is not a sitemap or feed."""
    head = _gunzip(content, _HEAD_BYTES)
    root = _ROOT.match(_transcode(head))
    if root is None and not _FIRST_LINE_IS_URL.match(_transcode(head)):
        return None
    body = _gunzip(content, max_bytes + 1)
    if len(body) > max_bytes:
        raise PageError(f"the sitemap or feed is larger than {max_bytes} bytes")
    body = _transcode(body)
    if root is None:
        return _read_lines(body[: body.rfind(b"\n") + 1] if truncated else body, max_links)
    listing = Listing(root[1] in (b"rss", b"RDF", b"feed"), root[1] == b"sitemapindex")
    parser = etree.XMLParser(  # type: ignore[call-overload]
        target=_Collector(listing, url, max_links),
        recover=True,
        resolve_entities=False,
        no_network=True,
    )
    # Bare ampersands are the commonest fault in sitemaps, and recovery would delete them from the
    # URL. Escaping them also turns every entity reference into plain text.
    escaped = _CDATA_OR_AMPERSAND.sub(_escape_ampersand, body, _MAX_AMPERSANDS)
    # Cut at a tag's end, so that a truncated file does not yield half a URL.
    etree.fromstring(escaped[: escaped.rfind(b">") + 1], parser)
    if b"<!ENTITY" in body:
        whole = [link for link in listing.links if not _ENTITY_REFERENCE.search(link)]
        listing.malformed += len(listing.links) - len(whole)
        listing.links = whole
    return listing


def _gunzip(content: bytes, limit: int) -> bytes:
    if not content.startswith(b"\x1f\x8b"):
        return content[:limit]
    unzipped = bytearray()
    with gzip.open(io.BytesIO(content)) as file, contextlib.suppress(OSError, EOFError, zlib.error):
        while len(unzipped) < limit and (chunk := file.read1(limit - len(unzipped))):
            unzipped += chunk
    return bytes(unzipped)


def _transcode(body: bytes) -> bytes:
    """Convert UTF-16 to UTF-8, and remove any byte order mark and leading space."""
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        body = re.sub(rb"^<\?xml[^>]*>", b"", body.decode("utf-16", "replace").encode())
    return body.removeprefix(codecs.BOM_UTF8).lstrip()


def _escape_ampersand(match: re.Match[bytes]) -> bytes:
    return b"&amp;" if match[0] == b"&" else match[0]


def _read_lines(body: bytes, max_links: int) -> Listing:
    listing = Listing()
    for match in _LINE.finditer(body):
        line = match[0]
        if not line[:8].lower().startswith((b"http://", b"https://")):
            listing.malformed += not line.startswith(b"#")
        elif len(listing.links) < max_links:
            listing.links.append(line.decode(errors="replace"))
        else:
            listing.unread += 1
    return listing


class _Collector:
    """Receives the XML parser's events, and fills a listing."""

    def __init__(self, listing: Listing, url: str, max_links: int) -> None:
        self._listing = listing
        self._max_links = max_links
        self._url = url
        self._open = [("", url)]  # each open element's path and base URL
        self._text: list[str] = []
        self._permalink = ""  # of the current RSS item, used if it has no link
        self._linked = False
        self._guid_is_url = False

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        parent, base = self._open[-1]
        name = tag.rpartition("}")[2].rpartition(":")[2]
        path = f"{parent}/{name}" if parent else name
        if attributes and _XML_BASE in attributes:
            base = normalise(attributes[_XML_BASE], base) or base
        self._open.append((path, base))
        self._text.clear()
        if path in _URL_IN_HREF and attributes.get("rel", "alternate") == "alternate":
            self._add(attributes.get("href", ""))
        elif path == _RSS_ITEM:
            self._permalink, self._linked = "", False
        elif path == _RSS_GUID:
            self._guid_is_url = attributes.get("isPermaLink") != "false"

    def data(self, text: str) -> None:
        self._text.append(text)

    def end(self, tag: str) -> None:
        path = self._open[-1][0]
        text = "".join(self._text).strip()
        self._text.clear()
        if path in _URL_IN_TEXT:
            self._add(text)
        elif path in _TITLES:
            self._listing.title = self._listing.title or " ".join(text.split())
        elif path == _RSS_GUID and self._guid_is_url and "://" in text:
            self._permalink = text
        elif path == _RSS_ITEM and not self._linked:
            self._add(self._permalink)
        self._open.pop()

    def close(self) -> None:
        """The parser requires this method; the listing is already complete."""

    def _add(self, link: str) -> None:
        if not link:
            return
        self._linked = True
        base = self._open[-1][1]
        if len(self._listing.links) >= self._max_links:
            self._listing.unread += 1
        else:
            self._listing.links.append(link if base == self._url else normalise(link, base) or link)
