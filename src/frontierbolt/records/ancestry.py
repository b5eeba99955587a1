"""Rebuilds a URL's metadata from the records, since a frontier keeps none for a completed URL."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from frontierbolt.parse.outlinks import IS_SITEMAP
from frontierbolt.parse.scope import IS_SEED, seed_metadata
from frontierbolt.parse.urls import host_of
from frontierbolt.records.reading import all_records
from frontierbolt.status.metadata import DEPTH, PRIVATE_HOSTS, SCOPE, URL_PATH, Metadata


class _Origin(NamedTuple):
    referrer: str | None
    depth: int


class Ancestry:
    """How each URL with a record was reached. Without `has_referrers`, no seed can be traced."""

    def __init__(self, pages: Path, *, has_referrers: bool) -> None:
        self._has_referrers = has_referrers
        self._origins: dict[str, _Origin] = {}
        self._redirects: set[tuple[str, str]] = set()
        self._refused: set[str] = set()  # as private addresses
        for record in all_records(pages):
            url = record["url"]
            self._origins.setdefault(url, _Origin(record["referrer"], record["depth"]))
            if target := record.get("redirect_to"):
                self._redirects.add((url, target))
            if str(record.get("error")).startswith("private address"):
                self._refused.add(url)

    def __contains__(self, url: str) -> bool:
        return url in self._origins

    def metadata_of(self, url: str) -> Metadata:
        """Return the URL's depth, referrer and flags, and the scope and permission of its seed."""
        referrer, depth = self._origins[url]
        path = self._path_to(url)
        metadata = self._inherited_along(path) if path else {SCOPE: [host_of(url)]}
        return metadata | {DEPTH: [str(depth)]} | ({URL_PATH: [referrer]} if referrer else {})

    def _inherited_along(self, path: list[str]) -> Metadata:
        metadata = seed_metadata(path[0])
        if path[0] in self._refused:  # another tool added this seed, without the permission
            del metadata[PRIVATE_HOSTS]
        for parent, child in pairwise(path):
            if (parent, child) in self._redirects:
                if IS_SEED in metadata and host_of(child) not in metadata[SCOPE]:
                    metadata[SCOPE].append(host_of(child))
                continue
            metadata.pop(IS_SEED, None)
            metadata.pop(IS_SITEMAP, None)
            # Apart from a redirect's target, only a sitemap is as deep as its referrer.
            if self._origins[parent].depth == self._origins[child].depth:
                metadata[IS_SITEMAP] = ["true"]
        return metadata

    def _path_to(self, url: str) -> list[str]:
        """Return the URLs from a seed to `url`, or none if a record is missing or they loop."""
        path: dict[str, None] = {}
        while self._has_referrers and url in self._origins and url not in path:
            path[url] = None
            referrer, depth = self._origins[url]
            if referrer is None:
                return [] if depth else list(reversed(path))
            url = referrer
        return []
