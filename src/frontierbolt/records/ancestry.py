"""Gives a URL the metadata that it was queued with, since a frontier keeps none once it is done.

A record says so itself, in its origin. Older records have none, so theirs is traced through the
referrers, back to a seed.
"""

from typing import NamedTuple

from frontierbolt.parse.links.outlinks import IS_SITEMAP
from frontierbolt.parse.links.scope import IS_SEED, seed_metadata
from frontierbolt.parse.origin import metadata_from
from frontierbolt.parse.urls import host_of, stays_on_loopback
from frontierbolt.records.index import RecordIndex, Row
from frontierbolt.status.checks import checked_link
from frontierbolt.status.metadata import DEPTH, PRIVATE_HOSTS, SCOPE, URL_PATH, Metadata, values_of
from frontierbolt.status.outcome import Cause


class _Traced(NamedTuple):
    """What a page has from its seed, and what is needed to pass that on to its links."""

    inherited: Metadata | None  # none if its seed is unknown. Pages share it, so it never changes
    depth: int
    redirects: tuple[str, ...]


class Origins:
    """Without `has_referrers`, no older record can be traced to its seed."""

    def __init__(self, index: RecordIndex, *, has_referrers: bool = True) -> None:
        self._index = index
        self._has_referrers = has_referrers
        self._referrers: dict[str, _Traced] = {}  # so that each is traced only once

    def metadata_of(self, row: Row) -> Metadata | None:
        """Return None only for an older link check whose page has no record."""
        if (metadata := metadata_from(row.summary)) is not None:
            return metadata
        if row.is_check:
            return self._of_check(row)
        first = self._first_visit(row)
        inherited = self._traced(first, row, self._trace(_referrer(first))).inherited
        inherited = inherited or {SCOPE: [host_of(row.url)]}
        return {key: list(values) for key, values in inherited.items()} | _position(first)

    def _of_check(self, check: Row) -> Metadata | None:
        """A check has the scope of the page that led to it, perhaps through redirects."""
        hop: Row | None = check
        seen = set()
        while hop and (url := checked_link(_referrer(hop) or "")) not in seen:
            if (page := self._index.row(url)) and (inherited := self.metadata_of(page)):
                allowed = list(values_of(inherited, PRIVATE_HOSTS))
                if stays_on_loopback(url, check.url):
                    allowed.append(host_of(check.url))
                scope = list(values_of(inherited, SCOPE))
                return {SCOPE: scope, PRIVATE_HOSTS: allowed} | _position(check)
            seen.add(url)
            hop = self._index.row(url, checks=True)
        return None

    def _trace(self, url: str | None) -> _Traced | None:
        """Walk up to a referrer that has been traced, and then down again."""
        path: dict[str, tuple[Row, Row]] = {}
        while url and url not in self._referrers and url not in path:
            if (row := self._index.row(url)) is None:
                break
            path[url] = self._first_visit(row), row
            url = _referrer(path[url][0])
        traced = self._referrers.get(url or "")
        for page, (first, row) in reversed(path.items()):
            traced = self._referrers[page] = self._traced(first, row, traced)
        return traced

    def _traced(self, first: Row, latest: Row, parent: _Traced | None) -> _Traced:
        depth = first.summary.get("depth") or 0
        inherited = None
        if _referrer(first) is None and not depth and self._has_referrers:
            inherited = seed_metadata(first.url)
            if Cause.PRIVATE_ADDRESS in (first.cause, latest.cause):
                del inherited[PRIVATE_HOSTS]  # another tool added it, without the permission
        elif parent:
            inherited = _passed_on(parent, first.url, depth)
        redirects = tuple(filter(None, {first.redirect_to, latest.redirect_to}))
        return _Traced(inherited, depth, redirects)

    def _first_visit(self, row: Row) -> Row:
        return row if row.is_first else self._index.first_row(row.url) or row


def _passed_on(parent: _Traced, url: str, depth: int) -> Metadata | None:
    if (metadata := parent.inherited) is None:
        return None
    if url in parent.redirects:
        if IS_SEED in metadata and host_of(url) not in metadata[SCOPE]:
            return metadata | {SCOPE: [*metadata[SCOPE], host_of(url)]}
        return metadata
    if IS_SEED in metadata or IS_SITEMAP in metadata:
        metadata = {
            key: value for key, value in metadata.items() if key not in (IS_SEED, IS_SITEMAP)
        }
    # Apart from a redirect's target, only a sitemap is as deep as its referrer.
    return metadata | {IS_SITEMAP: ["true"]} if depth == parent.depth else metadata


def _referrer(row: Row) -> str | None:
    return row.summary.get("referrer")


def _position(row: Row) -> Metadata:
    depth = {DEPTH: [str(row.summary.get("depth") or 0)]}
    return depth | {URL_PATH: [referrer]} if (referrer := _referrer(row)) else depth
