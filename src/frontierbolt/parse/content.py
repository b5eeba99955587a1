"""Reads a fetched body into the page's record and links, according to its type."""

import hashlib
import re
from collections import Counter

from w3lib.encoding import html_to_unicode

from frontierbolt.parse import directives
from frontierbolt.parse.errors import PageError
from frontierbolt.parse.html import read_document
from frontierbolt.parse.listings import Listing, read_listing
from frontierbolt.parse.outlinks import IS_FEED, IS_SITEMAP, Outlinks, is_flagged, link_limit
from frontierbolt.parse.page import CONTENT_TYPE, Page
from frontierbolt.parse.resolve import Resolver
from frontierbolt.parse.scope import Drop
from frontierbolt.parse.trial import exceeded_limit
from frontierbolt.parse.urls import normalise
from frontierbolt.settings.fetcher import FetcherSettings
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.status.fetch_keys import TRIMMED
from frontierbolt.status.metadata import OLD_SIGNATURE, SIGNATURE, first, put

_HTML_TYPES = ("text/html", "application/xhtml+xml")
_UNKNOWN_TYPES = (None, "unknown/unknown", "application/unknown", "*/*")
_STARTS_LIKE_HTML = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?<(?:!--|(?:!doctype\s+html|html|head|body|title"
    rb"|meta|script|style|iframe|table|div|font|h1|br|[abp])[\s>])",
    re.IGNORECASE,
)


class ContentReader:
    def __init__(self, settings: ParserSettings, fetcher: FetcherSettings) -> None:
        self._settings = settings
        self._names = fetcher.robots_names
        self._max_listing_bytes = fetcher.sitemap_bytes if fetcher.sitemap_bytes >= 0 else 2**31

    def read(self, page: Page, url: str, outlinks: Outlinks, *, is_seed: bool) -> None:
        """Read the page at the normalised `url`. Raise PageError if it exceeds a limit."""
        _add_signature(page)
        if TRIMMED in page.metadata:
            page.record["truncated"] = True
        if not self._settings.skip_robots_headers:
            headers = page.metadata.get("protocol.x-robots-tag", ())
            page.record |= directives.from_headers(headers, self._names)
        flagged = is_flagged(page.metadata, IS_SITEMAP) or is_flagged(page.metadata, IS_FEED)
        if (flagged or is_seed) and (listing := self._listing(page, url)) is not None:
            _add_listing(page, url, listing, outlinks)
        elif _is_html(page):
            self._read_html(page, url, outlinks, is_seed)
        elif flagged and page.content.strip():
            raise PageError("the content is neither a sitemap nor a feed")
        if "noindex" in page.record:
            page.record.update(title=None, text=None)

    def _listing(self, page: Page, url: str) -> Listing | None:
        return read_listing(
            page.content,
            url,
            max_bytes=self._max_listing_bytes,
            max_links=link_limit(self._settings),
            truncated="truncated" in page.record,
        )

    def _read_html(self, page: Page, url: str, outlinks: Outlinks, is_seed: bool) -> None:
        codec, markup = html_to_unicode(first(page.metadata, CONTENT_TYPE), page.content, url=url)
        if message := exceeded_limit(markup, self._settings.max_nesting):
            raise PageError(message)
        page._markup = markup
        document = read_document(markup)
        page.record.update(title=document.title, text=document.text)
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
        outlinks.add_links(document.links, resolve, nofollow="nofollow" in page.record)


def _add_listing(page: Page, url: str, listing: Listing, outlinks: Outlinks) -> None:
    put(page.metadata, IS_FEED if listing.is_feed else IS_SITEMAP, "true")
    page.record["title"] = listing.title
    outlinks.drops += Counter({Drop.TOO_MANY: listing.unread, Drop.MALFORMED: listing.malformed})
    if listing.is_index:
        outlinks.add_sitemaps(listing.links, Resolver(url), listed=True)
    else:
        links = dict.fromkeys(listing.links, True)
        outlinks.add_links(links, Resolver(url), nofollow="nofollow" in page.record)


def _is_html(page: Page) -> bool:
    if page.record["content_type"] in _UNKNOWN_TYPES:
        return _STARTS_LIKE_HTML.match(page.content) is not None
    return page.record["content_type"] in _HTML_TYPES


def _add_signature(page: Page) -> None:
    """Store the hash that the adaptive scheduler compares. StormCrawler uses MD5 for it."""
    if previous := page.metadata.get(SIGNATURE):
        put(page.metadata, OLD_SIGNATURE, *previous)
    page.metadata[SIGNATURE] = [hashlib.md5(page.content, usedforsecurity=False).hexdigest()]
