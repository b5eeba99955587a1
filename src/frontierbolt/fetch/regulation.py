"""Decides when to block a frontier queue or change its delay, from a stored URL's metadata.

No I/O: the time, in seconds since the epoch, is passed in. A block is never shortened. The
frontier keeps only the last one that it was sent, so this module remembers the longest.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from cachetools import LRUCache

from frontierbolt.fetch.backoff import MAX_HOSTS, Backoff, retry_after_seconds
from frontierbolt.settings.regulator import RegulatorSettings
from frontierbolt.status import fetch_keys
from frontierbolt.status.keys import DEFAULT_KEY
from frontierbolt.status.metadata import HTTP_STATUS, Metadata, count_of, first
from frontierbolt.status.rules import LATEST_DATE

_DEFAULT_DELAY_SECONDS = 1  # the reference server's; no call returns a queue's earlier delay


@dataclass(frozen=True, slots=True)
class Block:
    until: int


@dataclass(frozen=True, slots=True)
class Delay:
    seconds: int


class QueueRegulator:
    def __init__(self, settings: RegulatorSettings, on_ignored: Callable[[str, str], None]) -> None:
        self._settings = settings
        self._on_ignored = on_ignored
        self._backoff = Backoff(settings, settings.base_seconds)
        self._blocked_until: LRUCache[str, int] = LRUCache(MAX_HOSTS)
        self._delays: LRUCache[str, tuple[int, float]] = LRUCache(MAX_HOSTS)  # and when it was set

    def commands(self, queue: str, metadata: Metadata, now: float) -> list[Block | Delay]:
        if queue == DEFAULT_KEY:  # unrelated URLs share that queue
            return []
        wanted = self._block(queue, metadata, now), self._delay(queue, metadata, now)
        return [command for command in wanted if command is not None]

    def _block(self, queue: str, metadata: Metadata, now: float) -> Block | None:
        # FetcherBolt sets the date, so that its own pause and the frontier's end together.
        until = self._number(metadata, fetch_keys.BLOCKED_UNTIL)
        if until is None and self._should_back_off(metadata):
            retry_after = retry_after_seconds(first(metadata, fetch_keys.RETRY_AFTER), now)
            until = self._backoff.pause(queue, now, "", retry_after).until
        if until is None or until <= now:
            return None
        date = math.ceil(min(until, LATEST_DATE))
        if date <= self._blocked_until.get(queue, 0):
            return None
        self._blocked_until[queue] = date
        return Block(date)

    def _should_back_off(self, metadata: Metadata) -> bool:
        if self._settings.on_exceptions and first(metadata, fetch_keys.EXCEPTION):
            return True
        return count_of(metadata, HTTP_STATUS) in self._settings.status_codes

    def _delay(self, queue: str, metadata: Metadata, now: float) -> Delay | None:
        if not self._settings.pace_by_robots:
            return None
        asked = self._number(metadata, fetch_keys.CRAWL_DELAY)
        current, set_at = self._delays.get(queue, (0, now))
        # A frontier forgets delays when it restarts, and robots.txt may have changed.
        stale = current > 0 and now - set_at > current + self._settings.delay_decay_seconds
        if asked is None:
            if not stale:
                return None
            del self._delays[queue]
            return Delay(_DEFAULT_DELAY_SECONDS)
        seconds = math.ceil(min(asked, self._settings.max_crawl_delay_seconds))
        if seconds <= current and not stale:
            return None
        self._delays[queue] = seconds, now
        return Delay(seconds)

    def _number(self, metadata: Metadata, key: str) -> float | None:
        if (text := first(metadata, key)) is None:
            return None
        try:
            if 0 < (number := float(text)) < math.inf:
                return number
        except ValueError:
            pass
        self._on_ignored(key, text)
        return None
