"""Who may send a request, and when. No I/O: the time is passed in.

Invariants:

- Every ticket that is added is granted, turned away or evicted, once.
- No ticket is granted after its `start_by`, nor while its host is paused.
- A host's requests start at least the earlier one's `delay` apart. If it takes one at a time, the
  delay counts from the end of the earlier one.
- A host's tickets are granted in order, and hosts in the order in which they became ready. No host
  holds more than half of the slots, so a slow one cannot starve the rest.
"""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from cachetools import LRUCache

from frontierbolt.fetch.backoff import MAX_HOSTS

T = TypeVar("T")

_NEWEST_WEIGHT = 0.3  # of the latest request, in a host's typical duration


@dataclass(slots=True, eq=False)
class Ticket(Generic[T]):
    """A place in a host's queue."""

    host: str
    delay: float  # the gap to leave after this request; it may change until `finish`
    start_by: float
    holder: T
    started_at: float | None = None


@dataclass(slots=True, eq=False)
class _Host(Generic[T]):
    waiting: deque[Ticket[T]] = field(default_factory=deque)
    in_flight: int = 0
    ready_at: float = -math.inf
    typical_seconds: float = 0.0
    scheduled: bool = False  # whether it has an entry in the agenda


class HostQueues(Generic[T]):
    def __init__(self, slots: int, slots_per_host: int) -> None:
        self._slots = slots
        self._slots_per_host = max(1, min(slots_per_host, slots // 2))
        self._hosts: dict[str, _Host[T]] = {}
        self._resting: LRUCache[str, _Host[T]] = LRUCache(MAX_HOSTS)  # their delays still run
        self._agenda: list[tuple[float, int, str]] = []  # a heap; an entry may be too early
        self._order = itertools.count()
        self.in_flight = 0

    def __len__(self) -> int:
        return len(self._hosts)

    def add(self, ticket: Ticket[T], now: float) -> bool:
        """Queue `ticket`, unless its turn would clearly come too late."""
        host = self._host(ticket.host)
        pace = self._pace(host, ticket.delay)
        admitted = max(now, host.ready_at) + len(host.waiting) * pace <= ticket.start_by
        if admitted:
            host.waiting.append(ticket)
        self._file(ticket.host, host, now)
        return admitted

    def due(self, now: float) -> Iterator[Ticket[T]]:
        """Tickets whose turn has come. One with no `started_at` has missed it instead."""
        while self.next_due_at <= now:
            name = heapq.heappop(self._agenda)[2]
            host = self._hosts[name]
            host.scheduled = False
            ticket = host.waiting.popleft() if host.ready_at <= now else None
            if ticket is not None and now <= ticket.start_by:
                ticket.started_at = now
                host.ready_at = now + ticket.delay
                host.in_flight += 1
                self.in_flight += 1
            self._file(name, host, now)
            if ticket is not None:
                yield ticket

    @property
    def next_due_at(self) -> float:
        return self._agenda[0][0] if self._agenda and self.in_flight < self._slots else math.inf

    def finish(self, ticket: Ticket[T], now: float) -> None:
        assert ticket.started_at is not None
        host = self._hosts[ticket.host]
        host.in_flight -= 1
        self.in_flight -= 1
        host.typical_seconds += _NEWEST_WEIGHT * (now - ticket.started_at - host.typical_seconds)
        counted_from = now if self._slots_per_host == 1 else ticket.started_at
        host.ready_at = max(host.ready_at, counted_from + ticket.delay)
        self._file(ticket.host, host, now)

    def pause(self, name: str, until: float, now: float) -> None:
        host = self._host(name)
        host.ready_at = max(host.ready_at, until)
        self._file(name, host, now)

    def ready_at(self, name: str) -> float:
        """The earliest time at which the host could take another request."""
        host = self._hosts.get(name) or self._resting.get(name)
        return -math.inf if host is None else host.ready_at

    def expire(self, now: float) -> list[Ticket[T]]:
        """Remove the tickets that can no longer start in time."""
        return self._evict(lambda ticket, host: max(now, host.ready_at) > ticket.start_by, now)

    def clear(self, now: float) -> list[Ticket[T]]:
        return self._evict(lambda ticket, host: True, now)

    def held_back(self, now: float) -> Iterator[Ticket[T]]:
        """The first ticket of each host that is waiting out a delay or a pause."""
        for host in self._hosts.values():
            if host.waiting and host.ready_at > now:
                yield host.waiting[0]

    def _evict(self, doomed: Callable[[Ticket[T], _Host[T]], bool], now: float) -> list[Ticket[T]]:
        evicted = []
        for name, host in list(self._hosts.items()):
            if leaving := [ticket for ticket in host.waiting if doomed(ticket, host)]:
                host.waiting = deque(t for t in host.waiting if not doomed(t, host))
                evicted += leaving
                host.scheduled = host.scheduled and bool(host.waiting)
                self._file(name, host, now)
        if evicted:
            self._agenda = sorted(entry for entry in self._agenda if self._is_scheduled(entry[2]))
        return evicted

    def _is_scheduled(self, name: str) -> bool:
        return name in self._hosts and self._hosts[name].scheduled

    def _pace(self, host: _Host[T], delay: float) -> float:
        """The seconds that each request is likely to take up."""
        if self._slots_per_host == 1:
            return host.typical_seconds + delay
        return max(host.typical_seconds / self._slots_per_host, delay)

    def _host(self, name: str) -> _Host[T]:
        if (host := self._hosts.get(name)) is None:
            host = self._hosts[name] = self._resting.pop(name) if name in self._resting else _Host()
        return host

    def _file(self, name: str, host: _Host[T], now: float) -> None:
        """Put a host that has changed where it now belongs."""
        if host.scheduled:
            return
        if host.waiting and host.in_flight < self._slots_per_host:
            host.scheduled = True
            heapq.heappush(self._agenda, (max(now, host.ready_at), next(self._order), name))
        elif not host.waiting and not host.in_flight:
            self._resting[name] = self._hosts.pop(name)
