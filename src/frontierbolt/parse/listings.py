"""Reads sitemaps (XML, index, text) and feeds (RSS, Atom), plain or gzipped.

The format is detected from the content, because servers often send the wrong type. Namespaces are
often wrong too, so they are ignored. No tree is built and no entity is resolved.
"""

import gzip
import html
import io
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field

from lxml import etree
from w3lib.encoding import html_body_declared_encoding, read_bom, to_unicode

from frontierbolt.parse.errors import PageError
from frontierbolt.parse.urls import normalise

_HEAD_BYTES = 64 * 1024
_MAX_AMPERSANDS = 1_000_000
_MAX_READ_LINKS = 500_000  # bounds memory; the protocol allows a sitemap 50,000

_ROOT = re.compile(rb"<(?:[\w.-]+:)?(urlset|sitemapindex|rss|RDF|feed)[\s/>]")
_PROLOG = re.compile(
    rb"(?:\s++|<\?[^>]*+>|<!--.*?-->|<!DOCTYPE[^>\[]*+(?:\[.*?\]\s*)?>)*+", re.DOTALL
)
_DECLARATION = re.compile(rb"<\?xml\s[^<>]*+>")
_PAGE_TAG = re.compile(rb"<(?:!doctype\s+html|html|head|body|title|script|textarea)[\s>]", re.I)
_ANY_LINE_IS_URL = re.compile(rb"^[ \t]*+https?://\S+\s*?$", re.IGNORECASE | re.MULTILINE)
_FIRST_LINE_IS_URL = re.compile(rb"(?:\s++|#[^\r\n]*+)*+https?://\S+[ \t]*(?:[\r\n]|\Z)", re.I)
_LINE = re.compile(rb"\S[^\r\n]*")
_CDATA_OR_AMPERSAND = re.compile(
    rb"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9A-Fa-f]+);)"
    # References in and around the range of surrogates, which some generators write for an emoji.
    rb"|&#(?:x0{0,9}[Dd][0-9A-Fa-f]{3}|0{0,9}5[5-7]\d{3});",
    re.DOTALL,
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
    is_text: bool = False
    title: str | None = None
    links: dict[str, None] = field(default_factory=dict)  # an ordered set
    alternates: dict[str, None] = field(default_factory=dict)  # translations of those pages
    unread: int = 0  # links past the limit
    malformed: int = 0
    damage: str | None = None  # why links may be missing

    def add(self, link: str, *, alternate: bool = False) -> None:
        links = self.alternates if alternate else self.links
        if link in links or len(links) < _MAX_READ_LINKS:
            links[link] = None
        else:
            self.unread += 1


def read_listing(
    content: bytes, url: str, *, max_bytes: int, expected: bool, truncated: bool
) -> Listing | None:
    """Return the links that can be read, or None if `content` is not a sitemap or feed.

    Other text, such as a PHP notice, may come first. That is accepted if a listing is `expected`,
    or if the content ends with the listing's end tag.
    """
    head, _ = _unzip(content, _HEAD_BYTES + (max_bytes if expected else 0))
    start = _PROLOG.match(head).end()  # type: ignore[union-attr]  # it matches the empty string
    page_tag = _PAGE_TAG.search(head, start)
    root = _ROOT.search(head, start, page_tag.start() if page_tag else len(head))
    is_text = _FIRST_LINE_IS_URL.match(head) or (
        expected and not page_tag and _ANY_LINE_IS_URL.search(head)
    )
    if root is None and not is_text:
        return None
    body, size = _unzip(content, max_bytes + 1)
    is_guess = root is not None and root.start() > start and not expected
    if root and is_guess and not body.rstrip().endswith(root[0][1:-1] + b">"):
        return None
    if size is not None and size > max_bytes:
        raise PageError(f"the sitemap or feed is larger than {max_bytes} bytes")
    is_cut = truncated or size is None
    if root is not None:
        listing = _read_xml(body, root, url, max_bytes)
    else:
        listing = _read_lines(body[: body.rfind(b"\n") + 1] if is_cut else body)
    if is_cut:
        listing.damage = "the file is cut short"
    elif any("\ufffd" in link for link in listing.links):
        listing.damage = "a URL has bytes that are not valid in the file's encoding"
    return listing


def _unzip(content: bytes, limit: int) -> tuple[bytes, int | None]:
    """Return up to `limit` bytes without a byte order mark, and how many were read.

    UTF-16 is converted to UTF-8. The number is None if the gzip data is damaged.
    """
    body, is_damaged = content[:limit], False
    if content.startswith(b"\x1f\x8b"):
        unzipped = bytearray()
        try:
            with gzip.open(io.BytesIO(content)) as file:
                while len(unzipped) < limit and (chunk := file.read1(limit - len(unzipped))):
                    unzipped += chunk
        except (OSError, EOFError, zlib.error):
            is_damaged = True
        body = bytes(unzipped)
    size = None if is_damaged else len(body)
    encoding, mark = read_bom(body)
    if encoding is not None:
        text = to_unicode(body.removeprefix(mark or b""), encoding)
        body = _DECLARATION.sub(b"", text.encode(), count=1)  # the mark overrides it
    return body, size


def _read_xml(body: bytes, root: re.Match[bytes], url: str, max_bytes: int) -> Listing:
    declaration = _DECLARATION.search(body, 0, root.start())
    encoding = html_body_declared_encoding(declaration[0]) if declaration else None
    xml = to_unicode(body[root.start() :], encoding or "utf-8").encode()
    listing = Listing(root[1] in (b"rss", b"RDF", b"feed"), root[1] == b"sitemapindex")
    collector = _Collector(listing, url, max_bytes, has_entities=b"<!ENTITY" in body)
    parser = etree.XMLParser(  # type: ignore[call-overload]
        target=collector, recover=True, resolve_entities=False, no_network=True
    )
    # Bare ampersands are the commonest fault in sitemaps, and recovery would delete them from the
    # URL. Escaping them also turns every entity reference into plain text.
    escaped = _CDATA_OR_AMPERSAND.sub(_escape_ampersand, xml, _MAX_AMPERSANDS)
    # Cut at a tag's end, so that a truncated file does not yield half a URL.
    etree.fromstring(escaped[: escaped.rfind(b">") + 1] or escaped, parser)
    if errors := parser.error_log.filter_from_fatals():
        listing.damage = f"the XML is damaged: {errors[0].message.strip():.200}"
    elif collector.elements > 1 and not (listing.is_feed or listing.links or listing.malformed):
        listing.damage = "the sitemap has no URL in a <loc> element"
    return listing


def _escape_ampersand(match: re.Match[bytes]) -> bytes:
    if match[0].startswith(b"&#"):  # lxml raises on a surrogate, and this makes it U+FFFD
        return html.unescape(match[0].decode()).encode()
    return b"&amp;" if match[0] == b"&" else match[0]


def _read_lines(body: bytes) -> Listing:
    listing = Listing(is_text=True)
    for match in _LINE.finditer(body):
        line = match[0]
        if line[:8].lower().startswith((b"http://", b"https://")):
            listing.add(line.decode(errors="replace"))
        elif not line.startswith(b"#"):
            listing.malformed += 1
    return listing


class _Collector:
    """Receives the XML parser's events, and fills a listing."""

    def __init__(self, listing: Listing, url: str, room: int, *, has_entities: bool) -> None:
        self.elements = 0
        self._listing = listing
        self._room = room  # characters for links that xml:base makes longer
        self._has_entities = has_entities
        self._url = url
        self._open = [("", url)]  # each open element's path and base URL
        self._text: list[str] = []
        self._permalink = ""  # of the current RSS item, used if it has no link
        self._linked = False
        self._guid_is_url = False

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self.elements += 1
        parent, base = self._open[-1]
        name = tag.rpartition("}")[2].rpartition(":")[2]
        path = f"{parent}/{name}" if parent else name
        if attributes and _XML_BASE in attributes:
            base = normalise(attributes[_XML_BASE], base) or base
        self._open.append((path, base))
        self._text.clear()
        if path in _URL_IN_HREF and attributes.get("rel", "alternate") == "alternate":
            self._add(attributes.get("href", ""), alternate=not self._listing.is_feed)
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

    def _add(self, link: str, *, alternate: bool = False) -> None:
        if not link:
            return
        self._linked = True
        base = self._open[-1][1]
        if self._has_entities and _ENTITY_REFERENCE.search(link):
            self._listing.malformed += 1
        elif base == self._url:
            self._listing.add(link, alternate=alternate)
        elif self._room > 0:
            self._room -= len(base) + len(link)
            self._listing.add(normalise(link, base) or link, alternate=alternate)
        else:
            self._listing.unread += 1
