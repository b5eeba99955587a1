"""The URLs and leases of a scripted frontier, in memory."""

import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Self

from frontierbolt.client.stubs import urlfrontier_pb2 as pb

_DEFAULT_LEASE_SECONDS = 30


@dataclass(frozen=True)
class Item:
    """A URL as it is on the wire. `due` is None if it is discovered, else epoch seconds or 0."""

    url: str
    key: str
    metadata: dict[str, list[str]] = field(default_factory=dict)
    crawl_id: str = "DEFAULT"
    due: int | None = None

    @classmethod
    def _from_info(cls, info: pb.URLInfo, due: int | None = None) -> Self:
        metadata = {name: list(values.values) for name, values in info.metadata.items()}
        return cls(info.url, info.key, metadata, info.crawlID, due)

    def _to_info(self) -> pb.URLInfo:
        metadata = {name: pb.StringList(values=values) for name, values in self.metadata.items()}
        return pb.URLInfo(url=self.url, key=self.key, metadata=metadata, crawlID=self.crawl_id)


def _identity(item: Item) -> tuple[str, str, str]:
    return item.crawl_id if item.crawl_id.strip() else "DEFAULT", item.key, item.url


class MemoryStore:
    """Guarded by `_lock`, since each stream has a thread, and the test has another."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._items: dict[tuple[str, str, str], Item] = {}
        self._leased_until: dict[tuple[str, str, str], float] = {}

    def by_url(self) -> dict[str, Item]:
        with self._lock:
            return {item.url: item for item in self._items.values()}

    def put(self, item: Item) -> bool:
        """Store an item. Return False if it is a discovered URL that is already stored."""
        identity = _identity(item)
        with self._lock:
            if item.due is None and identity in self._items:
                return False
            self._items[identity] = item
            self._leased_until.pop(identity, None)
            return True

    def expire_leases(self) -> None:
        with self._lock:
            self._leased_until.clear()

    def lease(self, request: pb.GetParams) -> list[Item]:
        """Lease URLs as the reference server does, but with no queue delay."""
        now = time.time()
        per_queue = request.max_urls_per_queue or None
        with self._lock:
            leases: Counter[tuple[str, str]] = Counter()
            ready: defaultdict[tuple[str, str], list[Item]] = defaultdict(list)
            for (crawl_id, key, url), item in self._items.items():
                if request.HasField("crawlID") and crawl_id != request.crawlID:
                    continue
                if self._leased_until.get((crawl_id, key, url), 0) > now:
                    leases[crawl_id, key] += 1
                elif request.key in ("", key) and (item.due is None or 0 < item.due <= now):
                    ready[crawl_id, key].append(item)
            queues = [queue for queue in ready if not per_queue or leases[queue] < per_queue]
            served = [
                item
                for queue in queues[: request.max_queues or None]
                for item in ready[queue][:per_queue]
            ]
            until = now + (request.delay_requestable or _DEFAULT_LEASE_SECONDS)
            self._leased_until.update((_identity(item), until) for item in served)
            return served
