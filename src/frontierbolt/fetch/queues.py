"""Decides which request may start, and when. No I/O: the time is passed in.

Invariants:

- Every turn that is added is granted, rejected or evicted, exactly once.
- No turn is granted after its `start_by`, or while its host is paused.
- A host's requests start at least the earlier one's `delay` apart. If the host gets one request
  at a time, the delay counts from the end of the earlier one.
- A host's turns are granted in order, and hosts in the order in which they became ready. No host
  holds more than half of the slots, so a slow one cannot starve the rest.
- No page is granted while `page_slots()` pages are in flight. robots.txt does not count.
"""

import heapq
import itertools
import math
import sys
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from cachetools import LRUCache

from frontierbolt.fetch.backoff import MAX_HOSTS

T = TypeVar("T")

_NEWEST_WEIGHT = 0.3  # the latest request's weight in a host's average duration


@dataclass(slots=True, eq=False)
class Turn(Generic[T]):
    """One request's place in a host's queue."""

    host: str
    delay: float  # seconds to wait after this request; it may change until `finish`
    start_by: float
    waiter: T
    started_at: float | None = None
    is_page: bool = True


@dataclass(slots=True, eq=False)
class _Host(Generic[T]):
    waiting: deque[Turn[T]] = field(default_factory=deque)
    in_flight: int = 0
    ready_at: float = -math.inf
    average_seconds: float = 0.0
    scheduled: bool = False  # whether it has an entry in the heap


class HostQueues(Generic[T]):
    def __init__(
        self, slots: int, slots_per_host: int, page_slots: Callable[[], int] = lambda: sys.maxsize
    ) -> None:
        self._page_slots = page_slots
        self._pages_in_flight = 0
        self._slots = slots
        self._slots_per_host = max(1, min(slots_per_host, slots // 2))
        self._hosts: dict[str, _Host[T]] = {}
        self._idle: LRUCache[str, _Host[T]] = LRUCache(MAX_HOSTS)  # kept for their delays
        # Hosts by the time of their next turn, which may be too early: for robots.txt, and pages.
        self._heaps: tuple[list[tuple[float, int, str]], ...] = ([], [])
        self._order = itertools.count()
        self.in_flight = 0

    def __len__(self) -> int:
        return len(self._hosts)

    def add(self, turn: Turn[T], now: float) -> bool:
        """Queue `turn`. Return False instead if it is not expected to start in time."""
        host = self._host(turn.host)
        seconds = self._seconds_per_request(host, turn.delay)
        admitted = max(now, host.ready_at) + len(host.waiting) * seconds <= turn.start_by
        if admitted:
            host.waiting.append(turn)
        self._reschedule(turn.host, host, now)
        return admitted

    def due(self, now: float) -> Iterator[Turn[T]]:
        """Yield the turns that are due. One with no `started_at` was too late, and is rejected."""
        while (heap := self._next_heap()) and heap[0][0] <= now:
            name = heapq.heappop(heap)[2]
            host = self._hosts[name]
            host.scheduled = False
            turn = host.waiting.popleft() if host.ready_at <= now else None
            if turn is not None and now <= turn.start_by:
                turn.started_at = now
                host.ready_at = now + turn.delay
                host.in_flight += 1
                self.in_flight += 1
                self._pages_in_flight += turn.is_page
            self._reschedule(name, host, now)
            if turn is not None:
                yield turn

    @property
    def next_due_at(self) -> float:
        return heap[0][0] if (heap := self._next_heap()) else math.inf

    def count_without_slot(self, now: float) -> tuple[int, int]:
        """Count the ready hosts that lack a slot, and those that lack a page slot."""
        ready = sum(entry[0] <= now for heap in self._heaps for entry in heap)
        if self.in_flight >= self._slots:
            return ready, 0
        return 0, ready if self._pages_in_flight >= self._page_slots() else 0

    def finish(self, turn: Turn[T], now: float) -> None:
        assert turn.started_at is not None
        host = self._hosts[turn.host]
        host.in_flight -= 1
        self.in_flight -= 1
        self._pages_in_flight -= turn.is_page
        host.average_seconds += _NEWEST_WEIGHT * (now - turn.started_at - host.average_seconds)
        counted_from = now if self._slots_per_host == 1 else turn.started_at
        host.ready_at = max(host.ready_at, counted_from + turn.delay)
        self._reschedule(turn.host, host, now)

    def pause(self, name: str, until: float, now: float) -> None:
        host = self._host(name)
        host.ready_at = max(host.ready_at, until)
        self._reschedule(name, host, now)

    def ready_at(self, name: str) -> float:
        """Return the earliest time at which the host could take another request."""
        host = self._hosts.get(name) or self._idle.get(name)
        return -math.inf if host is None else host.ready_at

    def expire(self, now: float, *, everything: bool = False) -> list[Turn[T]]:
        """Remove the turns that can no longer start in time, or all that are waiting."""
        evicted = []
        for name, host in list(self._hosts.items()):
            earliest = max(now, host.ready_at)
            if late := {turn for turn in host.waiting if everything or turn.start_by < earliest}:
                evicted += [turn for turn in host.waiting if turn in late]
                host.waiting = deque(turn for turn in host.waiting if turn not in late)
                host.scheduled = host.scheduled and bool(host.waiting)
                self._reschedule(name, host, now)
        if evicted:
            scheduled = {name for name, host in self._hosts.items() if host.scheduled}
            for heap in self._heaps:
                heap[:] = sorted(entry for entry in heap if entry[2] in scheduled)
        return evicted

    def delayed(self, now: float) -> Iterator[Turn[T]]:
        """Yield the first turn of each host that is waiting for a delay or a pause to end."""
        for host in self._hosts.values():
            if host.waiting and host.ready_at > now:
                yield host.waiting[0]

    def ready(self, now: float) -> Iterator[str]:
        """Yield the hosts that could start a request now, if there were a slot."""
        for name, host in self._hosts.items():
            if host.scheduled and host.ready_at <= now:
                yield name

    def _next_heap(self) -> list[tuple[float, int, str]]:
        """Return the heap with the earliest turn for which there is a slot, or an empty one."""
        robots, pages = self._heaps
        if self.in_flight >= self._slots:
            return []
        if not pages or self._pages_in_flight >= self._page_slots():
            return robots
        return robots if robots and robots[0] < pages[0] else pages

    def _seconds_per_request(self, host: _Host[T], delay: float) -> float:
        """Return the expected time between the starts of the host's requests."""
        if self._slots_per_host == 1:
            return host.average_seconds + delay
        return max(host.average_seconds / self._slots_per_host, delay)

    def _host(self, name: str) -> _Host[T]:
        if (host := self._hosts.get(name)) is None:
            host = self._hosts[name] = self._idle.pop(name) if name in self._idle else _Host()
        return host

    def _reschedule(self, name: str, host: _Host[T], now: float) -> None:
        """Schedule a host that can start a request, or move one with no work to the idle hosts."""
        if host.scheduled:
            return
        if host.waiting and host.in_flight < self._slots_per_host:
            host.scheduled = True
            heap = self._heaps[host.waiting[0].is_page]
            heapq.heappush(heap, (max(now, host.ready_at), next(self._order), name))
        elif not host.waiting and not host.in_flight:
            self._idle[name] = self._hosts.pop(name)
