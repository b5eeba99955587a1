"""A crawl's frontier, as the plan reads and writes it."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

from frontierbolt.client.admin import Admin, StoredUrl, UnsupportedError
from frontierbolt.runner.plan.core import Entry
from frontierbolt.seeds import Seed
from frontierbolt.seeds.loader import load_seeds
from frontierbolt.settings.status import KeySettings
from frontierbolt.status.keys import QueueKeys, host_of, registered_domain
from frontierbolt.status.metadata import Metadata


class Queue:
    def __init__(self, conf: Mapping[str, Any], admin: Admin) -> None:
        self._conf = conf
        self._admin = admin
        self._keys = QueueKeys(KeySettings.read(conf))

    def size(self) -> int:
        """Return the number of URLs. Unlike its two parts, it does not drift."""
        stats = self._admin.stats()
        return stats.scheduled + stats.completed

    def count_scheduled(self) -> int:
        """Return the frontier's counter, which on the reference server may be too low."""
        return self._admin.stats().scheduled

    def entries(self, host: str | None = None) -> Iterator[Entry]:
        """Yield all URLs, or at least the host's. Raises `UnsupportedError` if it is sharded."""
        keys = None if host is None else self._possible_keys(f"http://{host}/")
        if self._admin.has_bulk:
            yield from map(self._entry, self._admin.urls(keys))
            return
        for key in self._admin.queues() if keys is None else keys:
            # The reference server cuts a listing short if the caller writes to the queue meanwhile.
            yield from map(self._entry, list(self._admin.urls([key])))

    def scheduled(self) -> Iterator[Entry]:
        if not self._admin.has_bulk:
            return (entry for entry in self.entries() if entry.due)
        keys = [queue.key for queue in self._admin.longest_queues()]
        return (self._entry(stored) for stored in self._admin.urls(keys) if stored.due)

    def find(self, url: str) -> Entry | None:
        """Return the URL's entry. A sharded frontier cannot tell, and so seems to have none."""
        with suppress(UnsupportedError):
            for key in self._possible_keys(url):
                if stored := self._admin.find(url, key):
                    return self._entry(stored)
        return None

    def write(self, entries: Collection[Entry]) -> None:
        """Replace whatever the frontier holds for these URLs."""
        self._load([Seed(url, url, metadata, key, due=due) for url, due, metadata, key in entries])

    def discover(self, links: Collection[tuple[str, Metadata]]) -> int:
        """Add the URLs that the frontier does not have, and return their number."""
        return self._load([Seed(url, url, metadata) for url, metadata in links])

    def _load(self, seeds: list[Seed]) -> int:
        return load_seeds(self._conf, [seeds], notify=lambda _: None).new if seeds else 0

    def _possible_keys(self, url: str) -> list[str]:
        """Return the URL's key under these settings, then under other partition modes."""
        host = host_of(url)
        return list(dict.fromkeys([self._keys.key_for(url, {}), host, registered_domain(host)]))

    def _entry(self, stored: StoredUrl) -> Entry:
        is_usual = stored.key == self._keys.key_for(stored.url, {})
        return Entry(stored.url, stored.due, stored.metadata, "" if is_usual else stored.key)
