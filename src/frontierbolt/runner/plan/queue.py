"""A crawl's frontier, as the plan reads and writes it.

Writes are sent as they are, without the status updater's retries: a plan that fails is run again.
"""

import secrets
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

from frontierbolt.client.admin import Admin, StoredUrl, UnsupportedError
from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.errors import FrontierboltError
from frontierbolt.runner.plan.core import Entry
from frontierbolt.settings.status import KeySettings
from frontierbolt.status.keys import QueueKeys, escape, host_of, registered_domain
from frontierbolt.status.metadata import Metadata
from frontierbolt.status.rules import LATEST_DATE, NEVER
from frontierbolt.text import counted
from frontierbolt.updater.model import EncodedItem
from frontierbolt.updater.wire import encode_single, make_item

T = TypeVar("T")

_PORTION = 2500


class Queue:
    def __init__(self, conf: Mapping[str, Any], admin: Admin) -> None:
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
        return self._list(self._admin.queues() if host is None else self._possible_keys(host))

    def scheduled(self) -> Iterator[Entry]:
        return (entry for entry in self._list(self._maybe_scheduled()) if entry.due)

    def notable(self, hosts: Iterable[str]) -> Iterator[Entry]:
        """Yield at least the URLs that are scheduled, or in a queue that is none of the hosts'."""
        usual = {self._keys.key_for(f"http://{host}/", {}) for host in hosts}
        return self._list(sorted({*self._maybe_scheduled(), *set(self._admin.queues()) - usual}))

    def find(self, urls: Collection[str]) -> dict[str, Entry]:
        """Return the entries of these URLs. A sharded frontier cannot tell, and so gives none."""
        found: dict[str, Entry] = {}
        keys = {url: self._possible_keys(host_of(url)) for url in urls}
        with suppress(UnsupportedError):
            while names := [(url, left.pop(0)) for url, left in keys.items() if left]:
                for stored in self._admin.find_all(names):
                    found[stored.url] = self._entry(stored)
                    del keys[stored.url]
        return found

    def write(self, entries: Iterable[Entry]) -> None:
        """Replace whatever the frontier holds for these URLs."""
        self._put([self.encoded(entry) for entry in entries])

    def discover(self, links: Iterable[tuple[str, Metadata]]) -> int:
        """Add the URLs that the frontier does not have, and return their number."""
        items = (self.encoded(Entry(url, NEVER, metadata)) for url, metadata in links)
        return self._put([EncodedItem(item.identity, item.info, None) for item in items])

    def encoded(self, entry: Entry) -> EncodedItem:
        url, due, metadata, key = entry
        key = escape(key or self._keys.key_for(url, metadata))
        return make_item(url, key, escape(self._admin.crawl_id), metadata, min(due, LATEST_DATE))

    def _put(self, items: list[EncodedItem]) -> int:
        """Write the items, and return how many were stored."""
        if not items:
            return 0
        name = secrets.token_hex(4)  # a sharded 2.5 confuses equal IDs of two clients
        messages = (encode_single(f"{name}-{n}", item) for n, item in enumerate(items))
        statuses = Counter(self._admin.put(messages).values())
        skipped = statuses[pb.AckMessage.SKIPPED] if items[0].due is None else 0
        if failed := len(items) - statuses[pb.AckMessage.OK] - skipped:
            raise FrontierboltError(
                f"the frontier at {self._admin.address} did not store {counted(failed, 'URL')}: "
                "check its disk and its log, and run the command again"
            )
        return statuses[pb.AckMessage.OK]

    def _maybe_scheduled(self) -> list[str]:
        if not self._admin.has_bulk:  # the reference server's counters drift
            return self._admin.queues()
        return [queue.key for queue in self._admin.longest_queues()]

    def _list(self, keys: list[str]) -> Iterator[Entry]:
        if self._admin.has_bulk:
            for some in in_portions(keys):  # so that they fit in one message
                yield from map(self._entry, self._admin.urls(some))
            return
        for key in keys:
            # The reference server cuts a listing short if the caller writes to the queue meanwhile.
            yield from map(self._entry, list(self._admin.urls([key])))

    def _possible_keys(self, host: str) -> list[str]:
        """Return the host's key under these settings, then under other partition modes."""
        usual = self._keys.key_for(f"http://{host}/", {})
        return list(dict.fromkeys([usual, host, registered_domain(host)]))

    def _entry(self, stored: StoredUrl) -> Entry:
        is_usual = stored.key == self._keys.key_for(stored.url, {})
        return Entry(stored.url, stored.due, stored.metadata, "" if is_usual else stored.key)


def in_portions(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while some := list(islice(remaining, _PORTION)):
        yield some
