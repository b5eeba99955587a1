"""Polls the frontier on a thread, so that a frontier that does not answer blocks nothing else."""

import math
import threading
import time
from dataclasses import replace

from frontierbolt.client.admin import Admin, Stats, UnsupportedError
from frontierbolt.errors import FrontierboltError
from frontierbolt.runner.hosts_left import ListingRequest, list_hosts_left
from frontierbolt.runner.state import FrontierState

_POLL_SECONDS = 0.25
_IDLE_POLL_SECONDS = 1.0
_IDLE_SECONDS = 10.0  # with no change in the counters
_SILENCE_SECONDS = 5.0
_HOSTS_SECONDS = 0.4
_HOSTS_RANKED = 10
_MAX_QUEUES_RANKED = 1000  # without the bulk service, each costs a call
_PAUSE_FACTOR = 20  # after a slow query, pause for this many times as long as it took
_LONGEST_LISTING_PAUSE_SECONDS = 15.0  # the end of the crawl may be waiting for the next one


class FrontierMonitor(threading.Thread):
    """Keeps `state` up to date. Set `listing_request` to have the remaining hosts listed once."""

    def __init__(self, admin: Admin, *, embedded: bool) -> None:
        super().__init__(name="frontier-monitor", daemon=True)
        self.listing_request: ListingRequest | None = None
        self._admin = admin
        self._embedded = embedded
        self._state = FrontierState(admin.stats())
        self._asked_at = math.inf
        self._changed_at = time.monotonic()
        self._rank_at = self._confirm_at = self._list_at = 0.0
        self._ranked_stats: Stats | None = None
        self._stopping = threading.Event()
        self.start()

    @property
    def state(self) -> FrontierState:
        if time.monotonic() - self._asked_at > _SILENCE_SECONDS:
            return replace(self._state, trouble=f"{self._admin.address} does not answer")
        return self._state

    def close(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        while not self._stopping.wait(self._poll_seconds):
            try:
                self._poll()
            except FrontierboltError as error:
                self._state = replace(self._state, trouble=str(error), listed_for=None)
            except ValueError:  # gRPC raises this once the channel is closed
                if not self._stopping.is_set():
                    raise

    @property
    def _poll_seconds(self) -> float:
        is_idle = time.monotonic() - self._changed_at > _IDLE_SECONDS
        return _IDLE_POLL_SECONDS if is_idle else _POLL_SECONDS

    def _poll(self) -> None:
        self._asked_at = now = time.monotonic()
        try:
            stats, active = self._admin.stats(), self._admin.is_active()
        finally:
            self._asked_at = math.inf
        if stats != self._state.stats:
            self._changed_at, self._confirm_at = now, 0.0
        if _size(stats) != _size(self._state.stats) or active != self._state.active:
            self._state = replace(self._state, listed_for=None)
        finished = self._is_finished(stats)
        self._state = replace(
            self._state, stats=stats, asked_at=now, active=active, trouble=None, finished=finished
        )
        if now >= self._rank_at and stats != self._ranked_stats:
            self._state = replace(self._state, busiest_hosts=self._busiest(stats))
            self._ranked_stats, self._rank_at = stats, _next_query_at(now, _HOSTS_SECONDS)
        request = self.listing_request
        if request and request != self._state.listed_for and now >= self._list_at:
            self._list_hosts(request)

    def _list_hosts(self, request: ListingRequest) -> None:
        began = time.monotonic()
        hosts = list_hosts_left(self._admin)
        if _size(self._admin.stats()) == _size(self._state.stats):  # or it may lack new URLs
            self._state = replace(self._state, listed_for=request, hosts_left=hosts)
        latest = time.monotonic() + _LONGEST_LISTING_PAUSE_SECONDS
        self._list_at = min(_next_query_at(began, _HOSTS_SECONDS), latest)

    def _is_finished(self, stats: Stats) -> bool:
        if stats.scheduled > 0 or stats.in_process:
            return False
        if self._embedded:
            return True
        now = time.monotonic()
        if now < self._confirm_at or (self._state.finished and stats == self._state.stats):
            return self._state.finished
        try:
            return self._admin.is_finished()
        except UnsupportedError:  # counters may drift, but a busy spout would keep them moving
            return now - self._changed_at > _SILENCE_SECONDS
        finally:
            self._confirm_at = _next_query_at(now, 1.0)

    def _busiest(self, stats: Stats) -> tuple[tuple[str, int], ...]:
        if not self._admin.has_bulk and stats.queues > _MAX_QUEUES_RANKED:
            if stats.active_queues > _MAX_QUEUES_RANKED:
                return ()
            keys = self._admin.queues(servable=True)
            sizes = [(key, self._admin.stats(key).scheduled) for key in keys]
            return tuple(sorted((size for size in sizes if size[1] > 0), key=lambda size: -size[1]))
        queues = self._admin.longest_queues(_HOSTS_RANKED)
        return tuple((queue.key, queue.scheduled) for queue in queues)


def _size(stats: Stats) -> int:
    """Return the number of URLs in the crawl, which no retry changes."""
    return stats.scheduled + stats.completed


def _next_query_at(began: float, least_seconds: float) -> float:
    now = time.monotonic()
    return now + max(least_seconds, _PAUSE_FACTOR * (now - began))
