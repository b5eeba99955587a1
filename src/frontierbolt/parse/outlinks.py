"""Sorts one page's links into those to follow and those dropped, each under its reason."""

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
HOPS = "frontierbolt.hops"  # steps that added no depth, so that no chain of them is endless

_MAX_CHARACTERS = 16 * 2**20  # of one page's URLs together: they cross Storm as one message


def is_flagged(metadata: Metadata, key: str) -> bool:
    return (first(metadata, key) or "").lower() == "true"


def link_limit(settings: ParserSettings) -> int:
    return sys.maxsize if settings.max_links < 0 else settings.max_links


class Outlinks:
    """`url` is the page's, normalised. `accepts` is asked last, about URLs that pass the rest."""

    def __init__(
        self,
        url: str,
        metadata: Metadata,
        settings: ParserSettings,
        scope: Scope,
        accepts: Callable[[str], bool],
    ) -> None:
        self.found: dict[str, Drop | None] = {}  # the page's links in order, and their fate
        self.followed: dict[str, Metadata | None] = {}  # with what each does not inherit
        self.drops: Counter[Drop] = Counter()
        self._url = url
        self._metadata = metadata
        self._settings = settings
        self._scope = scope
        self._accepts = accepts
        self._roots = tuple(values_of(metadata, SCOPE))
        self._depth = count_of(metadata, DEPTH)

    def add_links(
        self, links: Mapping[str, bool], resolve: Resolver, *, nofollow: bool = False
    ) -> None:
        """Add the links of a document, each with whether it is free of `nofollow`."""
        barred = self._bar_on_links(nofollow)
        obey_nofollow = self._settings.obey_nofollow
        for url, free in self._resolved(links, resolve).items():
            if url in self.followed:
                self.found[url] = None
                continue
            reason = self._scope.refusal(url, self._roots) or barred
            if reason is None and not free and obey_nofollow:
                reason = Drop.NOFOLLOW
            self.found[url] = self._decide(url, reason, None)

    def add_sitemaps(self, links: Iterable[str], resolve: Resolver, *, listed: bool) -> None:
        """Add sitemaps, which are `listed` in this page or else named by its site's robots.txt."""
        own = self._same_depth() | {IS_SITEMAP: ["true"]}
        for url in self._resolved(dict.fromkeys(links, True), resolve):
            reason = self._signpost_refusal(url, self._roots)
            if not self._settings.follow_links:
                reason = Drop.SWITCHED_OFF
            reason = self._decide(url, reason or self._bar_on_chain(), own)
            if listed:
                self.found[url] = reason

    def add_redirect(self, url: str, *, from_seed: bool) -> None:
        """Add the page's new address, which takes its place: at its depth, and in its role."""
        own = self._same_depth()
        own |= {key: ["true"] for key in (IS_SITEMAP, IS_FEED) if is_flagged(self._metadata, key)}
        if from_seed:
            # The scope grows, or a site that has moved would end the crawl. The leave to reach
            # private addresses does not: only the user can give that.
            roots = tuple(dict.fromkeys([*self._roots, host_of(url)]))
            own |= {IS_SEED: ["true"], SCOPE: list(roots)}
            reason = self._signpost_refusal(url, roots)
        elif IS_SITEMAP in own:
            reason = self._signpost_refusal(url, self._roots)
        else:
            reason = self._scope.refusal(url, self._roots)
        if not self._settings.follow_redirects:
            reason = Drop.SWITCHED_OFF
        self.found[url] = self._decide(url, reason or self._bar_on_chain(), own)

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
        most, room = link_limit(self._settings), _MAX_CHARACTERS
        for position, (link, free) in enumerate(links.items()):
            url = resolve(link)
            if url is None:
                self.add_unusable(link)
            elif url in urls:
                urls[url] |= free
            elif url != self._url:
                room -= len(url)
                if len(urls) >= most or room < 0:
                    self.drops[Drop.TOO_MANY] += len(links) - position
                    break
                urls[url] = free
        return urls

    def _decide(self, url: str, reason: Drop | None, own: Metadata | None) -> Drop | None:
        if reason is None and not self._accepts(url):
            reason = Drop.FILTER
        if reason is None:
            self.followed[url] = own
        else:
            self.drops[reason] += 1
        return reason

    def _bar_on_links(self, nofollow: bool) -> Drop | None:
        if not self._settings.follow_links:
            return Drop.SWITCHED_OFF
        if nofollow and self._settings.obey_nofollow:
            return Drop.NOFOLLOW
        try:
            limit = int(first(self._metadata, MAX_DEPTH) or self._settings.max_depth)
        except ValueError:
            limit = self._settings.max_depth
        return Drop.DEPTH if 0 <= limit <= self._depth else None

    def _bar_on_chain(self) -> Drop | None:
        too_long = count_of(self._metadata, HOPS) >= self._settings.max_redirects
        return Drop.LONG_CHAIN if too_long else None

    def _signpost_refusal(self, url: str, roots: tuple[str, ...]) -> Drop | None:
        """Seeds and sitemaps lead to the pages that the user included, and need not be such."""
        reason = self._scope.refusal(url, roots)
        return None if reason is Drop.NOT_INCLUDED else reason

    def _same_depth(self) -> Metadata:
        return {DEPTH: [str(self._depth)], HOPS: [str(count_of(self._metadata, HOPS) + 1)]}
