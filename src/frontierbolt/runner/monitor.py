"""Polls the frontier on a thread, so that a frontier that does not answer blocks nothing else."""

import math
import threading
import time
from dataclasses import replace

from frontierbolt.client.admin import Admin, Stats, UnsupportedError
from frontierbolt.errors import FrontierboltError
from frontierbolt.runner.hosts_left import list_hosts_left
from frontierbolt.runner.state import FrontierState

_POLL_SECONDS = 0.25
_SILENCE_SECONDS = 5.0
_HOSTS_SECONDS = 0.4
_MAX_QUEUES_RANKED = 1000  # each costs a call
_PAUSE_FACTOR = 20  # after a slow query, pause for this many times as long as it took


class FrontierMonitor(threading.Thread):
    """Keeps `state` up to date. Set `idle_period` to have the remaining hosts listed once."""

    def __init__(self, admin: Admin, *, embedded: bool) -> None:
        super().__init__(name="frontier-monitor", daemon=True)
        self.idle_period: object = None
        self._admin = admin
        self._embedded = embedded
        self._state = FrontierState(admin.stats())
        self._asked_at = math.inf
        self._changed_at = time.monotonic()
        self._rank_at = self._confirm_at = 0.0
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
        while not self._stopping.wait(_POLL_SECONDS):
            try:
                self._poll()
            except FrontierboltError as error:
                self._state = replace(self._state, trouble=str(error), idle_period=None)
            except ValueError:  # gRPC raises this once the channel is closed
                if not self._stopping.is_set():
                    raise

    def _poll(self) -> None:
        self._asked_at = now = time.monotonic()
        try:
            stats, active = self._admin.stats(), self._admin.is_active()
        finally:
            self._asked_at = math.inf
        if stats != self._state.stats:
            self._changed_at, self._confirm_at = now, 0.0
            self._state = replace(self._state, idle_period=None)
        self._state = replace(
            self._state, stats=stats, active=active, trouble=None, finished=self._is_finished(stats)
        )
        if now >= self._rank_at:
            self._state = replace(self._state, busiest_hosts=self._busiest(stats))
            self._rank_at = _next_query_at(now, _HOSTS_SECONDS)
        if (period := self.idle_period) not in (None, self._state.idle_period):
            hosts = list_hosts_left(self._admin)
            self._state = replace(self._state, idle_period=period, hosts_left=hosts)

    def _is_finished(self, stats: Stats) -> bool:
        if stats.scheduled > 0 or stats.in_process:
            return False
        if self._embedded:
            return True
        now = time.monotonic()
        if now < self._confirm_at:
            return self._state.finished
        try:
            return self._admin.is_finished()
        except UnsupportedError:  # counters may drift, but a busy spout would keep them moving
            return now - self._changed_at > _SILENCE_SECONDS
        finally:
            self._confirm_at = _next_query_at(now, 1.0)

    def _busiest(self, stats: Stats) -> tuple[tuple[str, int], ...]:
        if stats.queues > _MAX_QUEUES_RANKED:
            if stats.active_queues > _MAX_QUEUES_RANKED:
                return ()
            keys = self._admin.queues(servable=True)
        else:
            keys = self._admin.queues()
        sizes = [(key, self._admin.stats(key).scheduled) for key in keys]
        return tuple(sorted((size for size in sizes if size[1] > 0), key=lambda size: -size[1]))


def _next_query_at(began: float, least_seconds: float) -> float:
    now = time.monotonic()
    return now + max(least_seconds, _PAUSE_FACTOR * (now - began))
