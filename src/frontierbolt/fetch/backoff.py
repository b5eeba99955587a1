"""Exponential back-off for hosts that keep failing. No I/O: the time is passed in."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime

from cachetools import Cache, LRUCache

from frontierbolt.settings.regulator import RegulatorSettings
from frontierbolt.status.outcome import Cause

MAX_HOSTS = 100_000  # entries in each per-host table; the least recently used is dropped first


def retry_after_seconds(header: str | None, wall_time: float) -> float | None:
    """Return a Retry-After header as seconds from now, or None if it is invalid or in the past."""
    if not header:
        return None
    try:
        seconds = float(header)
    except ValueError:
        try:
            date = parsedate_to_datetime(header)
            seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - wall_time
        except (ValueError, OverflowError):
            return None
    return seconds if seconds > 0 else None


@dataclass(frozen=True, slots=True)
class Pause:
    until: float
    cause: Cause
    reason: str
    step_seconds: float  # the length before jitter, which the next pause multiplies


class Backoff:
    def __init__(
        self,
        settings: RegulatorSettings,
        first_seconds: float,
        random_share: Callable[[], float] = random.random,
    ) -> None:
        self._settings = settings
        self._first_seconds = first_seconds
        self._random_share = random_share
        self._pauses: LRUCache[str, Pause] = LRUCache(MAX_HOSTS)

    def pause(
        self,
        key: str,
        now: float,
        reason: str,
        retry_after: float | None = None,
        cause: Cause = Cause.BACKOFF,
    ) -> Pause:
        """Pause `key`. A running pause is never shortened, and only a Retry-After extends it."""
        settings, last = self._settings, self._pauses.get(key)
        if last is not None and now < last.until:
            # Requests that were in flight together count as one failure.
            step, until = last.step_seconds, last.until
        else:
            step = self._first_seconds
            if last is not None and now <= last.until + settings.decay_seconds:
                step = min(last.step_seconds * settings.factor, settings.max_seconds)
            jittered = min(
                step * (1 + settings.jitter * self._random_share()), settings.max_seconds
            )
            until = now + (jittered if retry_after is None else 0)
        if retry_after is not None:
            until = max(until, now + min(retry_after, settings.retry_after_cap_seconds))
        pause = self._pauses[key] = Pause(until, cause, reason, step)
        return pause

    def reset(self, key: str, now: float) -> None:
        """Forget the earlier failures of `key`, unless it is still paused."""
        if key in self._pauses and self.running(key, now) is None:
            del self._pauses[key]

    def running(self, key: str, now: float) -> Pause | None:
        pause = self._pauses.get(key)
        return pause if pause is not None and now < pause.until else None

    def all_running(self, now: float) -> Iterator[tuple[str, Pause]]:
        for key in self._pauses:
            if now < (pause := Cache.__getitem__(self._pauses, key)).until:
                yield key, pause

    def count_running(self, now: float) -> int:
        # The LRU cache's own look-up is slow, and would mark every entry as recently used.
        return sum(now < Cache.__getitem__(self._pauses, key).until for key in self._pauses)
