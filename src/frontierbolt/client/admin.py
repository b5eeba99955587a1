"""Blocking questions and orders to a frontier, none of which leases a URL.

Keys and crawl IDs are plain here: they are escaped on the way out and unescaped on the way back.
"""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any, NamedTuple, Self

import grpc

from frontierbolt.client.channel import open_channel, why_unreachable
from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.client.stubs import urlfrontier_pb2_grpc as rpc
from frontierbolt.errors import FrontierboltError
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.status.keys import escape, unescape
from frontierbolt.status.metadata import Metadata

_GREETING_SECONDS = 4.0
_ANSWER_SECONDS = 60.0  # a large frontier walks all its queues to count them

# Offsets shift as the frontier changes, and each page rescans from the start: ask for all at once.
_EVERYTHING = 2**31 - 1
_ITEMS_PER_READ = 1000
# Version 2.5 walks its queues while GetURLs rotates them, so one pass can miss some.
_PASSES = 20

_SILENCE = (grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED)


class UnreachableError(FrontierboltError):
    """The frontier did not answer. It may later."""


class UnsupportedError(FrontierboltError):
    """This frontier lacks the call."""


class Stats(NamedTuple):
    scheduled: int = 0  # in process and due later included
    in_process: int = 0
    completed: int = 0
    queues: int = 0
    active_queues: int = 0


class StoredUrl(NamedTuple):
    url: str
    key: str
    crawl_id: str
    due: int  # epoch seconds; 0 once it is completed
    created: int
    metadata: Metadata


class Admin:
    """Speaks of one crawl. Entering checks, within seconds, that every node answers."""

    def __init__(self, settings: FrontierSettings) -> None:
        self.crawl_id = unescape(settings.crawl_id_or_default)
        self.address = ", ".join(settings.addresses)
        self._settings = settings
        self._crawl = escape(self.crawl_id)
        self._nodes: dict[str, rpc.URLFrontierStub] = {}
        # A node answers for its whole cluster. Given them all, each is asked for its own part.
        self._local = len(settings.addresses) > 1

    def __enter__(self) -> Self:
        with ExitStack() as channels:
            for address in self._settings.addresses:
                channel = channels.enter_context(open_channel(self._settings, address))
                self._nodes[address] = rpc.URLFrontierStub(channel)
                self._greet(address)
            self._channels = channels.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._channels.close()

    def crawls(self) -> list[str]:
        answers = self._ask("ListCrawls", pb.Local(local=self._local))
        return sorted({unescape(name) for answer in answers for name in answer.values})

    def is_active(self) -> bool:
        return all(answer.state for answer in self._ask("GetActive", pb.Local(local=self._local)))

    def set_active(self, active: bool) -> None:
        self._ask("SetActive", pb.Active(state=active, local=self._local))

    def block(self, key: str, until: int) -> None:
        self._ask(
            "BlockQueueUntil", pb.BlockQueueParams(key=escape(key), crawlID=self._crawl, time=until)
        )

    def stats(self, key: str = "") -> Stats:
        """The frontier's own counters, for the crawl or one queue.

        The reference server's drift: each write to a completed URL moves one from `scheduled` to
        `completed`. So `scheduled` may be too low, even negative, but never too high.
        """
        request = pb.QueueWithinCrawlParams(key=escape(key), crawlID=self._crawl, local=self._local)
        answers = self._ask("GetStats", request)
        return Stats(
            scheduled=sum(_signed(answer.size) for answer in answers),
            in_process=sum(answer.inProcess for answer in answers),
            completed=sum(answer.counts.get("completed", 0) for answer in answers),
            queues=sum(answer.numberOfQueues for answer in answers),
            active_queues=sum(answer.counts.get("active_queues", 0) for answer in answers),
        )

    def queues(self, *, servable: bool = False) -> list[str]:
        """Every queue's key, or only of those that have URLs scheduled and are not blocked."""
        request = pb.Pagination(
            size=_EVERYTHING, include_inactive=not servable, crawlID=self._crawl, local=self._local
        )
        expected = 0 if servable else self.stats().queues
        keys: set[str] = set()
        for _ in range(_PASSES):
            keys.update(key for answer in self._ask("ListQueues", request) for key in answer.values)
            if len(keys) >= expected:
                break
        return sorted(map(unescape, keys))

    def urls(self, keys: Iterable[str] | None = None) -> Iterator[StoredUrl]:
        """Queue by queue, since the reference server holds a whole answer in its memory."""
        for key in self.queues() if keys is None else keys:
            for _ in range(_PASSES):
                first = None
                for stored in self._list(key):
                    if stored.url == first:  # the rotation has brought the queue round again
                        break
                    first = first or stored.url
                    yield stored
                if first or not ((stats := self.stats(key)).scheduled or stats.completed):
                    break

    def find(self, url: str, key: str) -> StoredUrl | None:
        request = pb.URLStatusRequest(url=url, key=escape(key), crawlID=self._crawl)
        for address, stub in self._nodes.items():
            with _translating(address, "GetURLStatus"):
                try:
                    return self._stored(stub.GetURLStatus(request, timeout=_ANSWER_SECONDS), key)
                except grpc.RpcError as error:
                    if error.code() is not grpc.StatusCode.NOT_FOUND:
                        raise
        return None

    def next_due(self) -> int | None:
        """The earliest date of a scheduled URL, or any date that has passed. None if none is."""
        now, earliest = time.time(), None
        for stored in self.urls():
            if stored.due and (earliest is None or stored.due < earliest):
                earliest = stored.due
                if earliest <= now:
                    break
        return earliest

    def is_finished(self, *, trust_counters: bool = False) -> bool:
        """Whether nothing is leased or scheduled.

        Counters of zero are confirmed by listing. That needs no doing on the embedded frontier
        and cannot be done on a sharded one, which raises `UnsupportedError`.
        """
        before = self.stats()
        if before.scheduled > 0 or before.in_process or before.active_queues:
            return False
        if trust_counters:
            return True
        # A write behind the listing's back shows in the counters, whatever their drift.
        return not any(stored.due for stored in self.urls()) and self.stats() == before

    def _greet(self, address: str) -> None:
        try:
            self._nodes[address].GetActive(pb.Local(local=True), timeout=_GREETING_SECONDS)
        except grpc.RpcError as error:
            if error.code() is grpc.StatusCode.UNIMPLEMENTED:  # a refusal is an answer too
                return
            cause = why_unreachable(self._settings, error)
            raise UnreachableError(f"cannot reach the frontier at {address}: {cause}") from error

    def _ask(self, call: str, request: object) -> list[Any]:
        answers = []
        for address, stub in self._nodes.items():
            with _translating(address, call):
                answers.append(getattr(stub, call)(request, timeout=_ANSWER_SECONDS))
        return answers

    def _list(self, key: str) -> Iterator[StoredUrl]:
        request = pb.ListUrlParams(size=_EVERYTHING, key=escape(key), crawlID=self._crawl)
        for address, stub in self._nodes.items():
            with _translating(address, "ListURLs"):
                stream = stub.ListURLs(request)
                try:
                    while items := _read_some(stream):
                        yield from (self._stored(item, key) for item in items)
                finally:
                    stream.cancel()

    def _stored(self, item: pb.URLItem, key: str) -> StoredUrl:
        info, due = item.known.info, item.known.refetchable_from_date
        metadata = {name: list(values.values) for name, values in sorted(info.metadata.items())}
        return StoredUrl(info.url, key, self.crawl_id, due, item.creation_date, metadata)


@contextmanager
def _translating(address: str, call: str) -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        frontier = f"the frontier at {address}"
        if error.code() is grpc.StatusCode.UNIMPLEMENTED:
            listing = call in ("ListURLs", "GetURLStatus")
            why = "it is sharded, or older than 2.4" if listing else "is it really a URLFrontier?"
            raise UnsupportedError(f"{frontier} has no {call}: {why}") from error
        if error.code() in _SILENCE:
            raise UnreachableError(f"{frontier} does not answer") from error
        cause = (error.details() or error.code().name).split("last error: ")[-1][:200]
        if error.code() is grpc.StatusCode.UNAVAILABLE:
            raise UnreachableError(f"cannot reach {frontier}: {cause}") from error
        raise FrontierboltError(f"{frontier} failed {call}: {cause!r}") from error


def _signed(number: int) -> int:
    return number - 2**64 if number >= 2**63 else number


def _read_some(stream: Any) -> list[pb.URLItem]:
    """A deadline on the whole call would also count the time that our own reader takes."""
    watchdog = threading.Timer(_ANSWER_SECONDS, stream.cancel)
    watchdog.start()
    try:
        return list(islice(stream, _ITEMS_PER_READ))
    finally:
        watchdog.cancel()
