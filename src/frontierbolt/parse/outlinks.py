"""Decides which of a page's links to follow, and records why the others are dropped."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from frontierbolt.parse.resolve import Resolver
from frontierbolt.parse.scope import IS_SEED, Drop, Scope
from frontierbolt.parse.urls import has_other_scheme, host_of
from frontierbolt.settings.parser import ParserSettings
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

_MAX_CHARACTERS = 16 * 2**20  # of one page's URLs together: they cross Storm as one message


def is_flagged(metadata: Metadata, key: str) -> bool:
    return (first(metadata, key) or "").lower() == "true"


def link_limit(settings: ParserSettings) -> int:
    return sys.maxsize if settings.max_links < 0 else settings.max_links


class Outlinks:
    """The links of the page at the normalised `url`. `accepts` is the last filter applied."""

    def __init__(
        self,
        url: str,
        metadata: Metadata,
        settings: ParserSettings,
        scope: Scope,
        accepts: Callable[[str], bool],
    ) -> None:
        self.found: dict[str, Drop | None] = {}  # every link in order; None if it is followed
        self.followed: dict[str, Metadata | None] = {}  # each with its own metadata, if any
        self.drops: Counter[Drop] = Counter()
        self._url = url
        self._metadata = metadata
        self._settings = settings
        self._scope = scope
        self._accepts = accepts
        self._hosts = tuple(values_of(metadata, SCOPE))
        self._depth = count_of(metadata, DEPTH)

    def add_links(
        self, links: Mapping[str, bool], resolve: Resolver, *, nofollow: bool = False
    ) -> None:
        """Add the links of a document, each with whether it may be followed (no `nofollow`)."""
        page_reason = self._page_drop_reason(nofollow)
        obey_nofollow = self._settings.obey_nofollow
        for url, allowed in self._resolved(links, resolve).items():
            if url in self.followed:
                self.found[url] = None
                continue
            reason = self._scope.drop_reason(url, self._hosts) or page_reason
            if reason is None and not allowed and obey_nofollow:
                reason = Drop.NOFOLLOW
            self.found[url] = self._decide(url, reason, None)

    def add_sitemaps(self, links: Iterable[str], resolve: Resolver, *, listed: bool) -> None:
        """Add sitemaps, which are `listed` in this page or else named by its site's robots.txt."""
        own = self._same_depth() | {IS_SITEMAP: ["true"]}
        for url in self._resolved(dict.fromkeys(links, True), resolve):
            reason = self._drop_reason_without_include(url, self._hosts)
            if not self._settings.follow_links:
                reason = Drop.SWITCHED_OFF
            reason = self._decide(url, reason or self._chain_drop_reason(), own)
            if listed:
                self.found[url] = reason

    def add_redirect(self, url: str, *, from_seed: bool) -> None:
        """Add a redirect's target. It keeps the page's depth and its seed or sitemap flag."""
        own = self._same_depth()
        own |= {key: ["true"] for key in (IS_SITEMAP, IS_FEED) if is_flagged(self._metadata, key)}
        if from_seed:
            # Add the target's host to the scope, or the crawl of a site that has moved would end.
            # Permission for private addresses is not extended: only the user can give that.
            hosts = tuple(dict.fromkeys([*self._hosts, host_of(url)]))
            own |= {IS_SEED: ["true"], SCOPE: list(hosts)}
            reason = self._drop_reason_without_include(url, hosts)
        elif IS_SITEMAP in own:
            reason = self._drop_reason_without_include(url, self._hosts)
        else:
            reason = self._scope.drop_reason(url, self._hosts)
        if not self._settings.follow_redirects:
            reason = Drop.SWITCHED_OFF
        self.found[url] = self._decide(url, reason or self._chain_drop_reason(), own)

    def add_unusable(self, link: str) -> None:
        if has_other_scheme(link):
            self.drops[Drop.SCHEME] += 1
        else:
            overlong = len(link) > self._settings.max_url_length
            self.drops[Drop.TOO_LONG if overlong else Drop.MALFORMED] += 1

    def dropped(self) -> dict[str, list[str]]:
        by_reason: dict[str, list[str]] = {}
        for url, reason in self.found.items():
            if reason is not None:
                by_reason.setdefault(reason.value, []).append(url)
        return by_reason

    def _resolved(self, links: Mapping[str, bool], resolve: Resolver) -> dict[str, bool]:
        urls: dict[str, bool] = {}
        limit, room = link_limit(self._settings), _MAX_CHARACTERS
        for position, (link, allowed) in enumerate(links.items()):
            url = resolve(link)
            if url is None:
                self.add_unusable(link)
            elif url in urls:
                urls[url] |= allowed
            elif url != self._url:
                room -= len(url)
                if len(urls) >= limit or room < 0:
                    self.drops[Drop.TOO_MANY] += len(links) - position
                    break
                urls[url] = allowed
        return urls

    def _decide(self, url: str, reason: Drop | None, own: Metadata | None) -> Drop | None:
        if reason is None and not self._accepts(url):
            reason = Drop.FILTER
        if reason is None:
            self.followed[url] = own
        else:
            self.drops[reason] += 1
        return reason

    def _page_drop_reason(self, nofollow: bool) -> Drop | None:
        if not self._settings.follow_links:
            return Drop.SWITCHED_OFF
        if nofollow and self._settings.obey_nofollow:
            return Drop.NOFOLLOW
        try:
            limit = int(first(self._metadata, MAX_DEPTH) or self._settings.max_depth)
        except ValueError:
            limit = self._settings.max_depth
        return Drop.DEPTH if 0 <= limit <= self._depth else None

    def _chain_drop_reason(self) -> Drop | None:
        too_long = count_of(self._metadata, HOPS) >= self._settings.max_redirects
        return Drop.LONG_CHAIN if too_long else None

    def _drop_reason_without_include(self, url: str, hosts: tuple[str, ...]) -> Drop | None:
        """Check a seed or sitemap. It only leads to pages, so `include` does not apply to it."""
        reason = self._scope.drop_reason(url, hosts)
        return None if reason is Drop.NOT_INCLUDED else reason

    def _same_depth(self) -> Metadata:
        return {DEPTH: [str(self._depth)], HOPS: [str(count_of(self._metadata, HOPS) + 1)]}
