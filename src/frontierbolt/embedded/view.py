"""A frontier that serves only some of another frontier's URLs, and the new links that they lead to.

`crawl --retry` runs on one, since no URLFrontier can be asked to pass over its other URLs. Each
write is stored in the real frontier first. So that one always holds the whole crawl, its other URLs
are not touched, and the view can be thrown away at any moment.
"""

import math
import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from frontierbolt.client.admin import Admin
from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.embedded import leasing
from frontierbolt.embedded.rows import UrlRow
from frontierbolt.embedded.store import AckStatus, UrlStore, UrlWrite
from frontierbolt.status.keys import escape
from frontierbolt.status.rules import LATEST_DATE

_PAUSES_SECONDS = 1.0  # between two looks at the real frontier's pauses


class ViewStore(UrlStore):
    """Starts with the `chosen` URLs, which `real` must have already. `path` must be a new file."""

    def __init__(self, path: Path, queue_delay: float, real: Admin, chosen: Iterable[UrlWrite]):
        super().__init__(path, queue_delay)
        super().put(chosen)
        self._real = real
        self._name = secrets.token_hex(4)  # a sharded 2.5 confuses equal IDs of two clients
        self._blocked: set[str] = set()
        self._look_at = -math.inf

    def put(self, writes: Iterable[UrlWrite]) -> list[AckStatus]:
        """Keep the writes that the real frontier stores. It skips a link that it already has."""
        writes = list(writes)
        items = [_item(f"{self._name}-{n}", *write) for n, write in enumerate(writes)]
        answers: dict[str, Any] = self._real.put(item.SerializeToString() for item in items)
        statuses = [answers.get(item.ID, pb.AckMessage.FAIL) for item in items]
        answered = zip(writes, statuses, strict=True)
        super().put(write for write, status in answered if status == pb.AckMessage.OK)
        return statuses

    def lease(self, crawl_id: str | None, params: leasing.LeaseParams) -> list[UrlRow]:
        if self.clock() >= self._look_at:
            self._copy_pauses()  # raises while the real frontier is down, so nothing is served
            self._look_at = self.clock() + _PAUSES_SECONDS
        return super().lease(crawl_id, params)

    def _copy_pauses(self) -> None:
        self.active = self._real.is_active()
        crawl = self.crawl(escape(self._real.crawl_id))
        waiting = [key for key, queue in crawl.queues.items() if queue.scheduled]
        blocked = set(self._real.blocked_among(waiting))
        for key in blocked ^ self._blocked:
            self.block(crawl, crawl.queues[key], LATEST_DATE if key in blocked else 0)
        self._blocked = blocked


def _item(id: str, info: pb.URLInfo, due: int | None) -> pb.URLItem:
    if due is None:
        return pb.URLItem(ID=id, discovered=pb.DiscoveredURLItem(info=info))
    return pb.URLItem(ID=id, known=pb.KnownURLItem(info=info, refetchable_from_date=due))
