"""Decides which of a page's links to follow, and records why the others are dropped."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from frontierbolt.parse.html import Document
from frontierbolt.parse.links.parameters import ParameterStripper
from frontierbolt.parse.links.resolve import Resolver
from frontierbolt.parse.links.scope import IS_SEED, UNDECIDED, Drop, Scope
from frontierbolt.parse.links.traps import TrapDetector
from frontierbolt.parse.links.url_filters import UrlFilters
from frontierbolt.parse.urls import has_other_scheme, host_of
from frontierbolt.patterns import SlowPattern
from frontierbolt.settings.links import LinkSettings
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.status.checks import checked_link
from frontierbolt.status.data import DATA, SEED_FIELDS
from frontierbolt.status.fetch_keys import DETOUR
from frontierbolt.status.metadata import (
    DEPTH,
    MAX_DEPTH,
    SCOPE,
    Metadata,
    count_of,
    first,
    values_of,
)

IS_SITEMAP = "isSitemap"
IS_FEED = "isFeed"
HOPS = "frontierbolt.hops"  # counts redirects and sitemap indexes in a row, which add no depth

_REDIRECTED = DETOUR, DATA, SEED_FIELDS  # a redirect passes these on, and a link does not

MAX_CHARACTERS = 16 * 2**20  # of one page's URLs together: they cross Storm as one message


def is_flagged(metadata: Metadata, key: str) -> bool:
    return (first(metadata, key) or "").lower() == "true"


class LinkRules:
    """The rules for links, which all the pages of one task share."""

    def __init__(self, conf: Mapping[str, Any]) -> None:
        settings = LinkSettings.read(conf)
        self.scope = Scope(ParserSettings.read(conf))
        self.strip = ParameterStripper(settings)
        self.filters = UrlFilters(settings.filters_file) if settings.filters_file else None
        self.traps = TrapDetector(settings.allowed_traps) if settings.detect_traps else None


class Outlinks:
    """The links of the page at the normalised `url`. `accepts` is the last filter applied."""

    def __init__(
        self,
        url: str,
        metadata: Metadata,
        settings: ParserSettings,
        rules: LinkRules,
        accepts: Callable[[str], bool],
    ) -> None:
        self.found: dict[str, Drop | None] = {}  # every link in order; None if it is followed
        self.followed: dict[str, Metadata | None] = {}  # each with its own metadata, if any
        self.drops: Counter[Drop] = Counter()
        self.unlisted: Counter[Drop] = Counter()  # the drops that are not in `found`
        self.url = url
        self._metadata = metadata
        self.settings = settings
        self._rules = rules
        self._scope = rules.scope
        self._rejected: set[str] = set()  # by the URL filters
        self._undecided: set[str] = set()  # a pattern took too long on them
        self._accepts = accepts
        self._hosts = tuple(values_of(metadata, SCOPE))
        self._depth = count_of(metadata, DEPTH)

    def add_html_links(self, document: Document, resolve: Resolver, *, nofollow: bool) -> None:
        """Add an HTML page's links."""
        follow = self.settings.follow_links
        reason = self._page_drop_reason(nofollow) if follow else Drop.SWITCHED_OFF
        self._add_links(self._resolved(document.links, resolve), reason, self.settings.max_links)
        if traps := self._rules.traps:
            ordinary = [url for url, own in self.followed.items() if own is None]
            for url in traps.links_to_cut(self.url, document.text, ordinary, document.media):
                del self.followed[url]
                self.found[url] = Drop.TRAP
                self.drops[Drop.TRAP] += 1

    def add_listed_links(self, links: Iterable[str], resolve: Resolver, *, nofollow: bool) -> None:
        """Add the links of a sitemap or feed."""
        urls = self._resolved(dict.fromkeys(links, True), resolve)
        self._add_links(urls, self._page_drop_reason(nofollow), self.settings.max_listed_links)

    def add_discovered(self, links: Mapping[str, Metadata], resolve: Resolver) -> None:
        """Add the links that the `discover` hook returned, each with its own metadata.

        The user asked for these, so the page's own `nofollow` and the trap rules do not apply.
        """
        too_deep = self._page_drop_reason(nofollow=False)
        capacity = self._capacity(self.settings.max_links)
        for link, own in links.items():
            url = self.url_of(link, resolve)
            if url is None:
                self.add_unusable(link)
            elif url in self.followed:
                self.followed[url] = own | (self.followed[url] or {}) or None
            elif url != self.url:
                if earlier := self.found.get(url):
                    self.drops -= Counter([earlier])
                reason = self._scope_reason(url, self._hosts) or too_deep
                self.found[url] = self._decide(url, reason, own or None, capacity)

    def add_sitemaps(self, links: Iterable[str], resolve: Resolver, *, listed: bool) -> None:
        """Add sitemaps, which are `listed` in this page or else named by its site's robots.txt.

        A site in scope may keep its sitemaps on any host. That host may lead to more sitemaps on
        itself, but its own robots.txt is about another site, so the crawl cannot drift away.
        """
        own = self.same_depth() | {IS_SITEMAP: ["true"]}
        own_host = host_of(self.url)
        in_scope = self._scope.covers(own_host, self._hosts)
        if not in_scope and not listed:
            return
        capacity = self._capacity(self.settings.max_listed_links)
        for url in self._resolved(dict.fromkeys(links, True), resolve):
            reason = self._drop_reason_with_host(url, host_of(url) if in_scope else own_host)
            reason = self._decide(url, reason or self._chain_drop_reason(), own, capacity)
            if listed:
                self.found[url] = reason
            elif reason is not None:
                self.unlisted[reason] += 1

    def add_redirect(self, url: str, *, from_seed: bool) -> None:
        """Add a redirect's target. It keeps the page's depth, data, and seed or sitemap flag.

        It is never rewritten. A site that insists on a parameter would redirect again, to a URL
        that the frontier already knows, and the page would be lost.
        """
        self._filtered(url)  # only to note whether it is rejected
        own = self.same_depth()
        own |= {key: ["true"] for key in (IS_SITEMAP, IS_FEED) if is_flagged(self._metadata, key)}
        own |= {key: self._metadata[key] for key in _REDIRECTED if key in self._metadata}
        if from_seed:
            # Add the target's host to the scope, or the crawl of a site that has moved would end.
            # Permission for private addresses is not extended: only the user can give that.
            hosts = dict.fromkeys([*self._hosts, host_of(url)])
            own |= {IS_SEED: ["true"], SCOPE: list(hosts)}
        if from_seed or IS_SITEMAP in own:
            reason = self._drop_reason_with_host(url, host_of(url))
        else:
            reason = self._scope_reason(url, self._hosts)
        if not self.settings.follow_redirects:
            reason = Drop.SWITCHED_OFF
        self.found[url] = self._decide(url, reason or self._chain_drop_reason(), own, math.inf)

    def list_redirect(self, url: str) -> None:
        """List a redirect's target without following it."""
        self._filtered(url)  # only to note whether it is rejected
        self.found[url] = self._chain_drop_reason()

    def may_request(self, url: str) -> bool:
        """Return whether the user's filters allow a request for a URL that is not followed."""
        try:
            if url in self._rejected or self._scope.excludes(url):
                return False
        except SlowPattern:
            self._undecided.add(url)
        return not self._scope.covers(host_of(url), self._hosts) or self._accepts(url)

    def follow(self, url: str, own: Metadata | None) -> None:
        """Queue a page or a check. If it is undecided, it gets an error from the fetcher."""
        is_undecided = self._undecided and checked_link(url) in self._undecided
        self.followed[url] = (own or {}) | {UNDECIDED: ["true"]} if is_undecided else own

    def same_depth(self) -> Metadata:
        """Return the metadata of a link that adds no depth."""
        return {DEPTH: [str(self._depth)], HOPS: [str(count_of(self._metadata, HOPS) + 1)]}

    def url_of(self, link: str, resolve: Resolver) -> str | None:
        """Return a link's URL as it is listed and requested."""
        url = resolve(link)
        return url and self._rewritten(url)

    def add_unusable(self, link: str) -> None:
        if has_other_scheme(link):
            self.drops[Drop.SCHEME] += 1
        else:
            overlong = len(link) > self.settings.max_url_length
            self.add_unlisted(Drop.TOO_LONG if overlong else Drop.MALFORMED, 1)

    def add_unlisted(self, reason: Drop, number: int) -> None:
        """Count links that the record cannot list."""
        if number:
            self.drops[reason] += number
            self.unlisted[reason] += number

    def dropped(self) -> dict[str, list[str]]:
        by_reason: dict[str, list[str]] = {}
        for url, reason in self.found.items():
            if reason is not None:
                by_reason.setdefault(reason.value, []).append(url)
        return by_reason

    def _scope_reason(self, url: str, hosts: tuple[str, ...]) -> Drop | None:
        try:
            return self._scope.drop_reason(url, hosts)
        except SlowPattern:
            self._undecided.add(url)
            return None

    def _add_links(self, urls: Mapping[str, bool], page_reason: Drop | None, limit: int) -> None:
        capacity = self._capacity(limit)
        obey_nofollow = self.settings.obey_nofollow
        for url, allowed in urls.items():
            if url in self.followed:
                self.found[url] = None
                continue
            reason = self._scope_reason(url, self._hosts) or page_reason
            if reason is None and not allowed and obey_nofollow:
                reason = Drop.NOFOLLOW
            self.found[url] = self._decide(url, reason, None, capacity)

    def _capacity(self, limit: int) -> float:
        """Return the size of `followed` after `limit` more links. -1 is no limit."""
        return math.inf if limit < 0 else len(self.followed) + limit

    def _resolved(self, links: Mapping[str, bool], resolve: Resolver) -> dict[str, bool]:
        urls: dict[str, bool] = {}
        room = MAX_CHARACTERS
        for position, (link, allowed) in enumerate(links.items()):
            url = resolve(link)
            if url is None:
                self.add_unusable(link)
            elif (url := self._rewritten(url)) in urls:
                urls[url] |= allowed
            elif url != self.url:
                room -= len(url)
                if room < 0:
                    self.add_unlisted(Drop.TOO_MANY, len(links) - position)
                    break
                urls[url] = allowed
        return urls

    def _rewritten(self, url: str) -> str:
        """Strip the link's parameters and apply the URL filters, noting it if they reject it."""
        return self._filtered(self._rules.strip(url))

    def _filtered(self, url: str) -> str:
        if self._rules.filters is None or url in self._undecided:
            return url
        try:
            filtered = self._rules.filters.apply(url, self.url)
        except SlowPattern:
            self._undecided.add(url)
            return url
        if filtered is None:
            self._rejected.add(url)
        return filtered or url

    def _decide(
        self, url: str, reason: Drop | None, own: Metadata | None, capacity: float
    ) -> Drop | None:
        if reason is None and url in self._rejected:
            reason = Drop.URL_FILTER
        if reason is None and len(self.followed) >= capacity:
            reason = Drop.TOO_MANY
        if reason is None and not self._accepts(url):
            reason = Drop.FILTER
        if reason is None:
            self.follow(url, own)
        else:
            self.drops[reason] += 1
        return reason

    def _page_drop_reason(self, nofollow: bool) -> Drop | None:
        if nofollow and self.settings.obey_nofollow:
            return Drop.NOFOLLOW
        try:
            limits = [int(first(self._metadata, MAX_DEPTH) or "")]
        except ValueError:
            filters = self._rules.filters
            limits = [self.settings.max_depth, filters.max_depth if filters else -1]
        return Drop.DEPTH if any(0 <= limit <= self._depth for limit in limits) else None

    def _chain_drop_reason(self) -> Drop | None:
        too_long = count_of(self._metadata, HOPS) >= self.settings.max_redirects
        return Drop.LONG_CHAIN if too_long else None

    def _drop_reason_with_host(self, url: str, host: str) -> Drop | None:
        """Check a seed or sitemap as if `host` were in scope. `include` applies only to pages."""
        reason = self._scope_reason(url, (*self._hosts, host))
        return None if reason is Drop.NOT_INCLUDED else reason
