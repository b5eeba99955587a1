"""Keeps an eye on the frontier from a thread, so that a mute one freezes nothing else."""

import math
import threading
import time
from dataclasses import dataclass, replace

from frontierbolt.client.admin import Admin, Stats, UnsupportedError
from frontierbolt.errors import FrontierboltError
from frontierbolt.runner.survey import Leftover, survey

_POLL_SECONDS = 0.25
_MUTE_SECONDS = 5.0
_HOSTS_SECONDS = 0.4
_MAX_QUEUES_RANKED = 1000  # each costs a call
_REST_PER_EFFORT = 20  # after a costly question, so that asking takes a twentieth of the time


@dataclass(frozen=True)
class FrontierView:
    stats: Stats
    active: bool = True
    finished: bool = False
    trouble: str | None = None
    hosts: tuple[tuple[str, int], ...] = ()  # with their scheduled URLs, the most first
    surveyed: object = None  # the `occasion` that the leftovers belong to
    leftovers: tuple[Leftover, ...] = ()


class FrontierWatch(threading.Thread):
    """Only this thread writes the view. Another sets `occasion` to have one survey made."""

    def __init__(self, admin: Admin, *, embedded: bool) -> None:
        super().__init__(name="frontier-watch", daemon=True)
        self.occasion: object = None
        self._admin = admin
        self._embedded = embedded
        self._view = FrontierView(admin.stats())
        self._asked_at = math.inf
        self._changed_at = time.monotonic()
        self._rank_at = self._confirm_at = 0.0
        self._stopping = threading.Event()
        self.start()

    @property
    def view(self) -> FrontierView:
        if time.monotonic() - self._asked_at > _MUTE_SECONDS:
            return replace(self._view, trouble=f"{self._admin.address} does not answer")
        return self._view

    def close(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        while not self._stopping.wait(_POLL_SECONDS):
            try:
                self._look()
            except FrontierboltError as error:
                self._view = replace(self._view, trouble=str(error), surveyed=None)
            except ValueError:  # gRPC's word for a channel that was closed under us
                if not self._stopping.is_set():
                    raise

    def _look(self) -> None:
        self._asked_at = now = time.monotonic()
        try:
            stats, active = self._admin.stats(), self._admin.is_active()
        finally:
            self._asked_at = math.inf
        if stats != self._view.stats:
            self._changed_at, self._confirm_at = now, 0.0
            self._view = replace(self._view, surveyed=None)
        self._view = replace(
            self._view, stats=stats, active=active, trouble=None, finished=self._is_finished(stats)
        )
        if now >= self._rank_at:
            self._view = replace(self._view, hosts=self._ranked(stats))
            self._rank_at = _after_a_rest(now, _HOSTS_SECONDS)
        if (occasion := self.occasion) not in (None, self._view.surveyed):
            leftovers = tuple(survey(self._admin))
            self._view = replace(self._view, surveyed=occasion, leftovers=leftovers)

    def _is_finished(self, stats: Stats) -> bool:
        if stats.scheduled > 0 or stats.in_process:
            return False
        if self._embedded:
            return True
        now = time.monotonic()
        if now < self._confirm_at:
            return self._view.finished
        try:
            return self._admin.is_finished()
        except UnsupportedError:  # counters may drift, but a busy spout would keep them moving
            return now - self._changed_at > _MUTE_SECONDS
        finally:
            self._confirm_at = _after_a_rest(now, 1.0)

    def _ranked(self, stats: Stats) -> tuple[tuple[str, int], ...]:
        if stats.queues > _MAX_QUEUES_RANKED:
            if stats.active_queues > _MAX_QUEUES_RANKED:
                return ()
            keys = self._admin.queues(servable=True)
        else:
            keys = self._admin.queues()
        sizes = [(key, self._admin.stats(key).scheduled) for key in keys]
        return tuple(sorted((size for size in sizes if size[1] > 0), key=lambda size: -size[1]))


def _after_a_rest(began: float, least_seconds: float) -> float:
    now = time.monotonic()
    return now + max(least_seconds, _REST_PER_EFFORT * (now - began))
