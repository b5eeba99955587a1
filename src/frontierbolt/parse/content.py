"""Reads a fetched body into the page's record and links, according to its type."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple
from urllib.parse import unquote

from w3lib.encoding import resolve_encoding

from frontierbolt.parse import directives, xhtml
from frontierbolt.parse.charset import decode_page
from frontierbolt.parse.errors import PageError
from frontierbolt.parse.hashing import hash_of_bytes, hash_of_text
from frontierbolt.parse.html import read_document
from frontierbolt.parse.links.outlinks import IS_FEED, IS_SITEMAP, Outlinks, is_flagged
from frontierbolt.parse.links.resolve import Resolver
from frontierbolt.parse.links.scope import Drop
from frontierbolt.parse.listings import Listing, read_listing
from frontierbolt.parse.mime import mime_type
from frontierbolt.parse.page import Page, note_incomplete
from frontierbolt.parse.trial import exceeded_limit
from frontierbolt.parse.urls import normalise
from frontierbolt.settings.content import ContentSettings
from frontierbolt.settings.fetcher import FetcherSettings
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.status.fetch_keys import INCOMPLETE, TRIMMED, TRIMMED_REASON
from frontierbolt.status.metadata import OLD_SIGNATURE, SIGNATURE, first, put
from frontierbolt.text import how_to_install

_HTML, _XHTML = "text/html", "application/xhtml+xml"
_XML_TYPES = ("application/xml", "text/xml")
_UNKNOWN_TYPES = (None, "unknown/unknown", "application/unknown")
_GENERIC_TYPES = (*_UNKNOWN_TYPES, "application/octet-stream", "binary/octet-stream")
_TEXT_TYPES = ("text/plain", "text/markdown", "text/x-markdown")
_TEXT_SUFFIXES = (".txt", ".md", ".markdown")  # servers often know no type for Markdown
_XHTML_ROOT = re.compile(
    rb"(?:[^<]|<[?!])*+<html\s[^>]*xmlns\s*=\s*[\"']http://www\.w3\.org/1999/xhtml"
)
_STARTS_LIKE_HTML = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?<(?:!--|(?:!doctype\s+html|html|head|body|title"
    rb"|meta|script|style|iframe|table|div|font|h1|br|[abp])[\s>])",
    re.IGNORECASE,
)


class HtmlLinks(NamedTuple):
    """An HTML page's links as they are written, and how to resolve them."""

    markup: str
    links: Iterable[str]
    resolve: Resolver


class ContentReader:
    """Reads bodies. The modules for Markdown, fields and PDFs are imported only when needed."""

    def __init__(
        self, settings: ParserSettings, fetcher: FetcherSettings, content: ContentSettings
    ) -> None:
        self._to_markdown: Callable[[str, str], str] | None = None
        if content.markdown:
            from frontierbolt.parse.markdown.convert import to_markdown

            self._to_markdown = to_markdown
        self._content = content
        self._settings = settings
        self._names = fetcher.robots_names
        self._max_listing_bytes = fetcher.sitemap_bytes if fetcher.sitemap_bytes >= 0 else 2**31
        self._discovers_sitemaps = fetcher.sitemap_discovery

    def read(self, page: Page, url: str, outlinks: Outlinks, *, is_seed: bool) -> HtmlLinks | None:
        """Read the page at the normalised `url`. Raise PageError if it exceeds a limit."""
        html = None
        _add_signature(page)
        if self._to_markdown:
            page.record["markdown"] = None
        page.record |= dict.fromkeys(self._content.field_names)
        if TRIMMED in page.metadata:
            page.record["truncated"] = True
        for note in page.metadata.get(INCOMPLETE, ()):
            note_incomplete(page, unquote(note))
        if not self._settings.skip_robots_headers:
            headers = page.metadata.get("protocol.x-robots-tag", ())
            page.record |= directives.from_headers(headers, self._names)
        flagged = is_flagged(page.metadata, IS_SITEMAP) or is_flagged(page.metadata, IS_FEED)
        # With discovery any page may be a sitemap: if a link led to it first, it has no flag.
        may_be_listing = flagged or is_seed or self._discovers_sitemaps
        if may_be_listing and (listing := self._listing(page, url, flagged, is_seed)):
            # A feed that is only linked gets no flag, or it would be revisited as often as a seed.
            if flagged or is_seed or not listing.is_feed:
                put(page.metadata, IS_FEED if listing.is_feed else IS_SITEMAP, "true")
            _add_listing(page, url, listing, outlinks)
        else:
            if kind := _html_type(page):
                html = self._read_html(page, kind, url, outlinks, is_seed)
            elif "noindex" not in page.record:
                self._read_file(page, url)
            if flagged:
                _report(page, outlinks, "the content is neither a sitemap nor a feed")
        if page.record["content_hash"] is None:
            page.record["content_hash"] = hash_of_bytes(page.content)
        if "noindex" in page.record:
            page.record.update(title=None, text=None)
        return html

    def whole_markup(self, page: Page, url: str) -> str | None:
        """Return the page's HTML, if all of it was fetched and it is within the limits."""
        if not (page.content and TRIMMED not in page.metadata and (kind := _html_type(page))):
            return None
        _, markup = _decode(page, kind, url)
        markup = xhtml.as_html(markup) if kind == _XHTML else markup
        return None if exceeded_limit(markup, self._settings.max_nesting) else markup

    def _listing(self, page: Page, url: str, flagged: bool, is_seed: bool) -> Listing | None:
        listing = read_listing(
            page.content,
            url,
            max_bytes=self._max_listing_bytes,
            expected=flagged,
            truncated="truncated" in page.record,
        )
        if listing and listing.is_text and listing.malformed and not (flagged or is_seed):
            return None  # a text file that merely starts with a URL
        return listing

    def _read_html(
        self, page: Page, kind: str, url: str, outlinks: Outlinks, is_seed: bool
    ) -> HtmlLinks:
        codec, markup = _decode(page, kind, url)
        if kind == _XHTML:
            markup = xhtml.as_html(markup)
        if message := exceeded_limit(markup, self._settings.max_nesting):
            raise PageError(message)
        page._markup = markup
        document = read_document(markup)
        page.record.update(title=document.title, text=document.text, language=document.language)
        page._is_empty_shell = document.is_empty_shell
        if not self._settings.skip_robots_meta:
            page.record |= directives.from_meta(document.meta, self._names)
        for instruction in page.metadata.get("protocol.refresh", ()):
            document.add_refresh(instruction)

        base = (document.base and normalise(document.base, url)) or url
        resolve = Resolver(base, codec)
        if document.redirect is not None:
            if (target := resolve(document.redirect)) is None:
                outlinks.add_unusable(document.redirect)
            elif target != url:
                page.record["redirect_to"] = target
                outlinks.add_redirect(target, from_seed=is_seed)
        nofollow = "nofollow" in page.record
        outlinks.add_html_links(document, resolve, nofollow=nofollow)
        if document.canonical is not None:
            page.record["canonical"] = resolve(document.canonical)
        content = document.text or " ".join([*document.sources, *outlinks.found])
        page.record["content_hash"] = hash_of_text(document.title, content)
        if "noindex" not in page.record:
            self._add_requested(page, markup, kind, base, resolve)
        return HtmlLinks(markup, document.links, resolve)

    def _add_requested(
        self, page: Page, markup: str, kind: str, base: str, resolve: Resolver
    ) -> None:
        """Add the Markdown and the fields of an HTML page, if the settings ask for them."""
        if self._to_markdown:
            with _noting_failure(page):
                page.record["markdown"] = self._to_markdown(markup, base)
        if self._content.field_names:
            from frontierbolt.parse.fields.select import select_fields

            with _noting_failure(page):
                selected = select_fields(markup, self._content, resolve, is_xhtml=kind == _XHTML)
                page.record |= selected.values
                for note in selected.notes:
                    note_incomplete(page, note)

    def _read_file(self, page: Page, url: str) -> None:
        """Add the text of a PDF, or of a text or Markdown file."""
        text = _read_pdf(page) if _is_pdf(page) else _read_text(page, url)
        if text is not None:
            page.record["text"] = " ".join(text.split())
            if self._to_markdown:
                page.record["markdown"] = text


def _decode(page: Page, kind: str, url: str) -> tuple[str, str]:
    """Return the page's codec and its text."""
    charset = resolve_encoding(mime_type(page.metadata).charset or "") or ""
    return decode_page(f"{kind}; charset={charset}", page.content, url)


def _is_pdf(page: Page) -> bool:
    declared = page.record["content_type"]
    return declared == "application/pdf" or page.content.startswith(b"%PDF-")


def _read_pdf(page: Page) -> str | None:
    from frontierbolt.parse.pdf import can_read_pdf, read_pdf

    if not can_read_pdf():
        page._is_skipped_pdf = True
        note_incomplete(page, f"the PDF's text was not read: {how_to_install('pdf')}")
        return None
    if TRIMMED in page.metadata:  # its index is at the end, so little or none of it can be read
        is_too_long = first(page.metadata, TRIMMED_REASON) in (None, "length")
        remedy = "raise http.content.limit" if is_too_long else "the connection was lost"
        note_incomplete(page, f"the PDF was cut at {len(page.content):,} bytes: {remedy}")
    with suppress(PageError) if TRIMMED in page.metadata else _noting_failure(page):
        pdf = read_pdf(page.content)
        page.record["title"] = pdf.title
        if pdf.truncated:
            note_incomplete(page, "only part of the PDF's text was read")
        return pdf.text
    return None


def _read_text(page: Page, url: str) -> str | None:
    declared = page.record["content_type"]
    named_as_text = url.partition("?")[0].lower().endswith(_TEXT_SUFFIXES)
    if declared in _TEXT_TYPES or (declared in _GENERIC_TYPES and named_as_text):
        _, text = _decode(page, "text/plain", url)
        if "\0" not in text:  # some servers call every unknown file text/plain
            return text
    return None


@contextmanager
def _noting_failure(page: Page) -> Iterator[None]:
    """Note a PageError in the record. The page keeps its other fields and its links."""
    try:
        yield
    except PageError as error:
        note_incomplete(page, str(error))


def _add_listing(page: Page, url: str, listing: Listing, outlinks: Outlinks) -> None:
    page.record["title"] = listing.title
    outlinks.add_unlisted(Drop.TOO_MANY, listing.unread)
    outlinks.add_unlisted(Drop.MALFORMED, listing.malformed)
    links = [*listing.links, *listing.alternates]  # so a limit cuts the alternates first
    if listing.is_index:
        outlinks.add_sitemaps(links, Resolver(url), listed=True)
    else:
        outlinks.add_listed_links(links, Resolver(url), nofollow="nofollow" in page.record)
    if listing.damage:
        _report(page, outlinks, listing.damage)


def _report(page: Page, outlinks: Outlinks, problem: str) -> None:
    """Report a bad sitemap or feed. It is an ERROR if it has content but gave no link."""
    if page.content.strip() and not outlinks.found:
        raise PageError(problem)
    note_incomplete(page, problem)


def _html_type(page: Page) -> str | None:
    """Return the type to parse the page as, or None if it is neither HTML nor XHTML."""
    declared: str | None = page.record["content_type"]
    if declared in _UNKNOWN_TYPES:
        return _HTML if _STARTS_LIKE_HTML.match(page.content) else None
    if declared in _XML_TYPES:
        return _XHTML if _XHTML_ROOT.match(page.content[:4096]) else None
    return declared if declared in (_HTML, _XHTML) else None


def _add_signature(page: Page) -> None:
    """Store the hash that the adaptive scheduler compares. StormCrawler uses MD5 for it."""
    if previous := page.metadata.get(SIGNATURE):
        put(page.metadata, OLD_SIGNATURE, *previous)
    page.metadata[SIGNATURE] = [hashlib.md5(page.content, usedforsecurity=False).hexdigest()]
