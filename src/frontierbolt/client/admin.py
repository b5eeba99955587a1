"""Blocking calls that inspect or change a frontier. Only `borrow` leases URLs.

Callers use unescaped keys and crawl IDs. A name with an underscore is looked up both escaped, as
frontierbolt writes it, and unescaped, as other clients do.
"""

import copy
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from itertools import chain, islice, product
from typing import Any, NamedTuple, Self

import grpc

from frontierbolt.client import bulk, deadlines
from frontierbolt.client.channel import open_channel, why_unreachable
from frontierbolt.client.listing import IncompleteListingError, list_queue
from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.client.stubs import urlfrontier_pb2_grpc as rpc
from frontierbolt.errors import FrontierboltError
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.status.keys import escape, unescape
from frontierbolt.status.metadata import Metadata

# Holds the tasks' reports. No crawl ID is likely to be its prefix, which would make the reference
# server's DeleteCrawl unsafe.
REPORTS_CRAWL_ID = "~frontierbolt-reports"

_CONNECT_SECONDS = 4.0
_BORROW_SECONDS = 5.0
_ANSWER_SECONDS = 60.0  # a large frontier walks all its queues to count them

_EVERYTHING = 2**31 - 1  # the server rescans from the start for each page, so ask for one page
_ITEMS_PER_READ = 1000
_CALLS_AT_ONCE = 32
_FINDING_THREADS = 8
_NAMES_PER_CALL = 250  # so that long URLs fit in one message
_LIST_QUEUES_ATTEMPTS = 20  # version 2.5 can miss queues while GetURLs rotates them

_PUT_URLS = "/urlfrontier.URLFrontier/PutURLs"
_TIMEOUTS = (grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED)


class UnreachableError(FrontierboltError):
    """The frontier did not answer. A later attempt may succeed."""


class UnsupportedError(FrontierboltError):
    """The frontier does not implement the call."""


class Stats(NamedTuple):
    scheduled: int = 0  # includes URLs that are in process or due later
    in_process: int = 0
    completed: int = 0
    queues: int = 0
    active_queues: int = 0


class QueueStats(NamedTuple):
    key: str
    scheduled: int = 0
    in_process: int = 0
    completed: int = 0
    blocked: bool = False  # it has URLs scheduled, and may not be served


class StoredUrl(NamedTuple):
    url: str
    key: str
    crawl_id: str
    due: int  # epoch seconds; 0 once it is completed
    created: int
    metadata: Metadata


class Admin:
    """A client for one crawl. Entering it checks, within seconds, that every address answers."""

    def __init__(self, settings: FrontierSettings) -> None:
        self.crawl_id = unescape(settings.crawl_id_or_default)
        self.address = ", ".join(settings.addresses)
        self._settings = settings
        self._channels = ExitStack()
        self._channel_to: dict[str, grpc.Channel] = {}
        self._stubs: dict[str, rpc.URLFrontierStub] = {}
        self._reported_nodes: list[str] = []

    def __enter__(self) -> Self:
        with ExitStack() as on_error:
            on_error.push(self)
            self._nodes = self._settings.addresses
            self._reported_nodes, *others = map(self._connect, self._nodes)
            self._settings.require_one_frontier(self._reported_nodes)
            if any(nodes != self._reported_nodes for nodes in others):
                raise self._settings.not_one_frontier("they list different nodes")
            on_error.pop_all()
        # Given every node, ask each for its own part. Otherwise ask one to answer for them all.
        self._has_all_nodes = len(self._nodes) >= len(self._reported_nodes)
        if not self._has_all_nodes:
            self._nodes = self._nodes[:1]
        self._local = len(self._nodes) > 1
        return self

    def __exit__(self, *_: object) -> None:
        self._channels.close()

    @cached_property
    def has_bulk(self) -> bool:
        """Whether the frontier has the bulk service, with which listings are cheap."""
        alone = len(self._nodes) == 1 and self._has_all_nodes
        return alone and bulk.is_offered_blocking(self._channel_to[self._nodes[0]])

    def require_all_nodes(self) -> None:
        """Raise `SettingsError` if the settings leave out a node of a sharded frontier."""
        self._settings.require_nodes(self._reported_nodes)

    def crawls(self) -> list[str]:
        answers = self._ask("ListCrawls", pb.Local(local=self._local))
        names = {unescape(name) for answer in answers for name in answer.values}
        return sorted(names - {REPORTS_CRAWL_ID})

    def for_crawl(self, crawl_id: str) -> Self:
        """Return a client for another crawl, which shares this one's connections."""
        other = copy.copy(self)
        other.crawl_id = crawl_id
        return other

    def is_active(self) -> bool:
        return all(answer.state for answer in self._ask("GetActive", pb.Local(local=self._local)))

    def set_active(self, active: bool) -> None:
        self._control("SetActive", pb.Active(state=active, local=self._local))

    def block(self, key: str, until: int) -> None:
        for name in self._wire_names(key):
            self._control("BlockQueueUntil", pb.BlockQueueParams(time=until, **name))

    def delete_queue(self, key: str) -> None:
        for name in self._wire_names(key):
            self._ask("DeleteQueue", pb.QueueWithinCrawlParams(local=self._local, **name))

    def borrow(self, key: str) -> list[Metadata]:
        """Return the metadata of a queue's due URLs, by leasing them for a second."""
        self.require_all_nodes()  # only the queue's owner serves it
        name: dict[str, Any] = {"crawlID": escape(self.crawl_id), "key": escape(key)}
        self._ask("SetDelay", pb.QueueDelayParams(delay_requestable=0, local=True, **name))
        request = pb.GetParams(delay_requestable=1, **name)
        give_up_at = time.monotonic() + _BORROW_SECONDS
        while self.is_active() and time.monotonic() < give_up_at:
            for address in self._nodes:
                with _translating(address, "GetURLs"):
                    if urls := list(_read(self._stubs[address].GetURLs(request), _ITEMS_PER_READ)):
                        return list(map(_metadata, urls))
            time.sleep(0.2)  # a queue is served at most once a second
        return []

    def stats(self, key: str = "") -> Stats:
        """Return the frontier's own counters for the crawl, or for one queue.

        On the reference server, each write to a completed URL moves one from `scheduled` to
        `completed`. So `scheduled` may be too low, even negative, but is never too high.
        """
        requests = [
            pb.QueueWithinCrawlParams(local=self._local, **name) for name in self._wire_names(key)
        ]
        answers = self._ask("GetStats", *requests)
        return Stats(
            scheduled=sum(map(_scheduled, answers)),
            in_process=sum(answer.inProcess for answer in answers),
            completed=sum(answer.counts.get("completed", 0) for answer in answers),
            queues=sum(answer.numberOfQueues for answer in answers),
            active_queues=sum(answer.counts.get("active_queues", 0) for answer in answers),
        )

    def queues(self, *, servable: bool = False) -> list[str]:
        """Return every queue's key, or only those that have URLs scheduled and are not blocked."""
        options: Any = {"size": _EVERYTHING, "include_inactive": not servable, "local": self._local}
        requests = [pb.Pagination(crawlID=crawl, **options) for crawl in _spellings(self.crawl_id)]
        expected = 0 if servable else self.stats().queues
        found: set[tuple[int, str]] = set()  # two answers may each have a queue with the same key
        for _ in range(_LIST_QUEUES_ATTEMPTS):
            for index, answer in enumerate(self._ask("ListQueues", *requests)):
                found.update((index, key) for key in answer.values)
            if len(found) >= expected:
                break
        if len(found) < expected and len(found) < self.stats().queues:
            raise IncompleteListingError(len(found), expected, "queues")
        return sorted({unescape(key) for _, key in found})

    def queue_stats(self) -> list[QueueStats]:
        """Return the counters of every queue, in the order of their keys."""
        return self._bulk_queues(None) if self.has_bulk else self._ask_each(self.queues())

    def longest_queues(self, count: int = _EVERYTHING) -> list[QueueStats]:
        """Return the queues that have URLs scheduled, the longest first."""
        if self.has_bulk:
            queues = self._bulk_queues(count)
        else:
            keys = self.queues(servable=True)
            some_are_blocked = len(keys) < self.stats().active_queues
            queues = self._ask_each(self.queues() if some_are_blocked else keys)
        active = [queue for queue in queues if queue.scheduled > 0]
        return sorted(active, key=lambda queue: -queue.scheduled)[:count]

    def urls(self, keys: Iterable[str] | None = None) -> Iterator[StoredUrl]:
        """Yield the URLs of these queues or of all, or raise `IncompleteListingError`."""
        if self.has_bulk:
            yield from self._bulk_urls(keys, sample=None)
            return
        # Queues are listed one by one, since the reference server holds a whole answer in memory.
        for key in self.queues() if keys is None else keys:
            for address, name in product(self._nodes, self._wire_names(key)):
                read = partial(self._list, address, name)
                count = partial(self._count, address, name)
                yield from (self._stored(item, key) for item in list_queue(key, read, count))

    def scheduled_urls(self, sample: int) -> Iterator[StoredUrl]:
        """Yield at least each queue's URL that is due first, and the `sample` that are due last."""
        if self.has_bulk:
            return self._bulk_urls(None, sample)
        # A queue whose size has drifted to zero cannot be told from an empty one, so list them all.
        return (stored for stored in self.urls() if stored.due)

    def blocked_among(self, keys: Iterable[str]) -> list[str]:
        """Return the keys, as they were given, of the queues that have URLs and are blocked."""
        servable = set(self.queues(servable=True))
        if len(servable) >= self.stats().active_queues:
            return []
        doubtful = (key for key in keys if unescape(key) not in servable)
        return [key for key in doubtful if self.stats(unescape(key)).active_queues]

    def put(self, items: Iterable[bytes]) -> dict[str, int]:
        """Write encoded URLItems, with no retry. Return the status of each ID that got one."""
        address = self._nodes[0]  # any node takes any write
        start: Any = self._channel_to[address].stream_stream
        with _translating(address, "PutURLs"):
            if self.has_bulk:
                frames = start(bulk.method("PutURLs"), None, bulk.decode_answers)(
                    bulk.frames(items)
                )
                return {id: statuses[0] for answers in _read(frames, 1) for id, statuses in answers}
            acks = start(_PUT_URLS, None, pb.AckMessage.FromString)(iter(items))
            return {ack.ID: ack.status for ack in _read(acks, _ITEMS_PER_READ)}

    def find_all(self, names: Collection[tuple[str, str]]) -> list[StoredUrl]:
        """Do the same as `find` for each URL and key, and return those that it finds."""
        if self.has_bulk:
            wanted = [(url, spelling) for url, key in names for spelling in _spellings(key)]
            queries = [
                bulk.UrlNames(crawl, wanted[start : start + _NAMES_PER_CALL])
                for crawl in _spellings(self.crawl_id)
                for start in range(0, len(wanted), _NAMES_PER_CALL)
            ]
            with suppress(UnsupportedError):  # it is served by an earlier release
                return list(self._url_entries("GetURLStatus", queries))
        with ThreadPoolExecutor(_FINDING_THREADS) as threads:
            return list(filter(None, threads.map(lambda name: self.find(*name), names)))

    def find(self, url: str, key: str) -> StoredUrl | None:
        for address, name in product(self._nodes, self._wire_names(key)):
            request = pb.URLStatusRequest(url=url, **name)
            with _translating(address, "GetURLStatus"):
                try:
                    item = _answer(self._stubs[address].GetURLStatus, request, _ANSWER_SECONDS)
                    return self._stored(item, key)
                except grpc.RpcError as error:
                    if error.code() is not grpc.StatusCode.NOT_FOUND:
                        raise
        return None

    def next_due(self) -> int | None:
        """Return the earliest date of a scheduled URL, or the first one found that has passed."""
        now, earliest = time.time(), None
        for stored in self.scheduled_urls(sample=0):
            if earliest is None or stored.due < earliest:
                earliest = stored.due
                if earliest <= now:
                    break
        return earliest

    def is_finished(self, *, trust_counters: bool = False) -> bool:
        """Return whether nothing is leased or scheduled.

        Unless the counters are trusted, a listing confirms them. A sharded frontier cannot list,
        and raises `UnsupportedError`.
        """
        before = self.stats()
        if before.scheduled > 0 or before.in_process or before.active_queues:
            return False
        if trust_counters:
            return True
        # A write during the listing changes the counters, even if they have drifted.
        return not any(stored.due for stored in self.urls()) and self.stats() == before

    def _connect(self, address: str) -> list[str]:
        """Open a channel, and return the nodes that the frontier there reports."""
        self._open(address)
        try:
            nodes = _answer(self._stubs[address].ListNodes, pb.Empty(), _CONNECT_SECONDS)
            return sorted(nodes.values)
        except grpc.RpcError as error:
            if error.code() is grpc.StatusCode.UNIMPLEMENTED:
                return []
            cause = why_unreachable(self._settings, error)
            raise UnreachableError(f"cannot reach the frontier at {address}: {cause}") from error

    def _open(self, address: str) -> None:
        """Use a new channel from now on. The last stays open, as another thread may be using it."""
        channel = self._channel_to[address] = open_channel(self._settings, address)
        self._channels.callback(deadlines.close, channel)
        self._stubs[address] = rpc.URLFrontierStub(channel)

    def _call(self, address: str, call: str, request: object) -> Any:
        with _translating(address, call):
            try:
                return _answer(getattr(self._stubs[address], call), request, _ANSWER_SECONDS)
            except grpc.RpcError as error:
                if error.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
                    self._open(address)  # the connection may never recover
                raise

    def _ask(self, call: str, *requests: object) -> list[Any]:
        return [self._call(node, call, request) for node, request in product(self._nodes, requests)]

    def _ask_each(self, keys: list[str]) -> list[QueueStats]:
        """Return the counters of these queues, with a call for each and several in flight."""
        servable = set(self.queues(servable=True))
        requests = (
            (key, pb.QueueWithinCrawlParams(local=self._local, **name))
            for key in keys
            for name in self._wire_names(key)
        )
        parts = []
        while some := list(islice(requests, _CALLS_AT_ONCE)):
            for address in self._nodes:
                send = partial(self._stubs[address].GetStats.future, timeout=_ANSWER_SECONDS)
                with _translating(address, "GetStats"):
                    for key, call in [(key, send(request)) for key, request in some]:
                        stats = deadlines.result_of(call, _ANSWER_SECONDS)
                        parts.append(_queue_stats(key, stats, key in servable))
        return _merged(parts)

    def _bulk_queues(self, longest: int | None) -> list[QueueStats]:
        queries = [bulk.QueueQuery(crawl, longest) for crawl in _spellings(self.crawl_id)]
        entries = map(bulk.decode_queue_entry, self._bulk_call("ListQueues", queries))
        return _merged(QueueStats(unescape(entry.key), *entry[1:]) for entry in entries)

    def _bulk_urls(self, keys: Iterable[str] | None, sample: int | None) -> Iterator[StoredUrl]:
        names = None if keys is None else [name for key in keys for name in _spellings(key)]
        queries = [bulk.UrlQuery(crawl, names, sample) for crawl in _spellings(self.crawl_id)]
        return self._url_entries("ListURLs", queries)

    def _url_entries(self, call: str, queries: Iterable[object]) -> Iterator[StoredUrl]:
        for entry in map(bulk.decode_url_entry, self._bulk_call(call, queries)):
            key, metadata = unescape(entry.key), _metadata(pb.URLInfo.FromString(entry.metadata))
            yield StoredUrl(entry.url, key, self.crawl_id, entry.due, entry.created, metadata)

    def _bulk_call(self, call: str, queries: Iterable[object]) -> Iterator[bytes]:
        address = self._nodes[0]
        start = self._channel_to[address].unary_stream(
            bulk.method(call), bulk.encode, bulk.decode_messages
        )
        for query in queries:
            with _translating(address, call):
                yield from chain.from_iterable(_read(start(query), at_once=1))

    def _control(self, call: str, request: object) -> None:
        """Send a call that must reach every node, including those that the settings leave out."""
        if self._has_all_nodes or self._forwards_control_calls():
            self._ask(call, request)
            return
        for address in self._reported_nodes:  # all are checked before any is changed
            with suppress(UnreachableError):
                if self._connect(address) == self._reported_nodes:
                    continue
            self.require_all_nodes()
        for address in self._reported_nodes:
            self._call(address, call, request)

    def _forwards_control_calls(self) -> bool:
        """Return whether a sharded frontier is 2.6 or later, which added PurgeURLs too."""
        matches_nothing = pb.PurgeUrlParams(crawlID="frontierbolt-version-check", days=_EVERYTHING)
        try:
            self._ask("PurgeURLs", matches_nothing)
        except UnsupportedError:
            return False
        return True

    def _wire_names(self, key: str) -> list[dict[str, Any]]:
        """Return the request fields for each way in which a queue may be named."""
        names = product(_spellings(self.crawl_id), _spellings(key))
        return [{"crawlID": crawl_id, "key": key} for crawl_id, key in names]

    def _count(self, address: str, name: dict[str, Any]) -> int:
        """Return a queue's size. The sum of the two counters does not drift."""
        stats = self._call(address, "GetStats", pb.QueueWithinCrawlParams(**name))
        return _scheduled(stats) + int(stats.counts.get("completed", 0))

    def _list(self, address: str, name: dict[str, Any], start: int) -> Iterator[pb.URLItem]:
        with _translating(address, "ListURLs"):
            request = pb.ListUrlParams(start=start, size=_EVERYTHING, **name)
            yield from _read(self._stubs[address].ListURLs(request), _ITEMS_PER_READ)

    def _stored(self, item: pb.URLItem, key: str) -> StoredUrl:
        info, due = item.known.info, item.known.refetchable_from_date
        return StoredUrl(info.url, key, self.crawl_id, due, item.creation_date, _metadata(info))


def _metadata(info: pb.URLInfo) -> Metadata:
    return {name: list(info.metadata[name].values) for name in sorted(info.metadata)}


def _queue_stats(key: str, stats: pb.Stats, servable: bool) -> QueueStats:
    blocked = stats.counts.get("active_queues", 0) > 0 and not servable
    completed = stats.counts.get("completed", 0)
    return QueueStats(key, _scheduled(stats), stats.inProcess, completed, blocked)


def _merged(parts: Iterable[QueueStats]) -> list[QueueStats]:
    """Add up the parts of each queue, which come from its spellings and from the nodes."""
    queues: dict[str, QueueStats] = {}
    for part in parts:
        other = queues.get(part.key, QueueStats(part.key))
        queues[part.key] = QueueStats(
            part.key,
            part.scheduled + other.scheduled,
            part.in_process + other.in_process,
            part.completed + other.completed,
            part.blocked or other.blocked,
        )
    return sorted(queues.values())


def _spellings(name: str) -> list[str]:
    return sorted({escape(name), name})


def _answer(method: Any, request: object, seconds: float) -> Any:
    return deadlines.result_of(method.future(request, timeout=seconds), seconds)


@contextmanager
def _translating(address: str, call: str) -> Iterator[None]:
    """Turn a gRPC error into one of ours."""
    try:
        yield
    except grpc.RpcError as error:
        frontier = f"the frontier at {address}"
        if error.code() is grpc.StatusCode.UNIMPLEMENTED:
            listing = call in ("ListURLs", "GetURLStatus")
            why = "it is sharded, or older than 2.4" if listing else "is it really a URLFrontier?"
            raise UnsupportedError(f"{frontier} has no {call}: {why}") from error
        if error.code() in _TIMEOUTS:
            raise UnreachableError(f"{frontier} does not answer") from error
        cause = (error.details() or error.code().name).split("last error: ")[-1][:200]
        if error.code() is grpc.StatusCode.UNAVAILABLE:
            raise UnreachableError(f"cannot reach {frontier}: {cause}") from error
        raise FrontierboltError(f"{frontier} failed {call}: {cause!r}") from error


def _scheduled(stats: pb.Stats) -> int:
    """Return the size as a signed number, since it can drift below zero."""
    return stats.size - 2**64 if stats.size >= 2**63 else stats.size


def _read(stream: Any, at_once: int) -> Iterator[Any]:
    """Read in chunks, each with a timeout. The call's deadline would include the caller's time."""
    try:
        while True:
            watchdog = threading.Timer(_ANSWER_SECONDS, stream.cancel)
            watchdog.start()
            try:
                chunk = list(islice(stream, at_once))
            finally:
                watchdog.cancel()
            yield from chunk
            if len(chunk) < at_once:
                return
    finally:
        stream.cancel()
