"""What the frontier should be told about a queue, given what was just stored in it.

No I/O: the time, in seconds since the epoch, is passed in. A block only ever grows, since the
frontier would let a later and shorter one overwrite it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from cachetools import LRUCache

from frontierbolt.fetch.backoff import MAX_HOSTS, Backoff, retry_after_seconds
from frontierbolt.settings.regulator import RegulatorSettings
from frontierbolt.status import fetch_keys
from frontierbolt.status.metadata import HTTP_STATUS, Metadata, count_of, first
from frontierbolt.status.rules import LATEST_DATE

_USUAL_DELAY_SECONDS = 1  # the reference server's; no call tells what a queue's delay was before


@dataclass(frozen=True, slots=True)
class Block:
    until: int


@dataclass(frozen=True, slots=True)
class Delay:
    seconds: int


class Regulation:
    def __init__(self, settings: RegulatorSettings, on_ignored: Callable[[str, str], None]) -> None:
        self._settings = settings
        self._on_ignored = on_ignored
        self._backoff = Backoff(settings, settings.base_seconds)
        self._blocked_until: LRUCache[str, int] = LRUCache(MAX_HOSTS)
        self._delays: LRUCache[str, tuple[int, float]] = LRUCache(MAX_HOSTS)  # and when it was set

    def orders(self, queue: str, metadata: Metadata, now: float) -> list[Block | Delay]:
        wanted = self._block(queue, metadata, now), self._delay(queue, metadata, now)
        return [order for order in wanted if order is not None]

    def _block(self, queue: str, metadata: Metadata, now: float) -> Block | None:
        # FetcherBolt names the date, so that its own pause and the frontier's end together.
        until = self._number(metadata, fetch_keys.BLOCKED_UNTIL)
        if until is None and self._is_trouble(metadata):
            retry_after = retry_after_seconds(first(metadata, fetch_keys.RETRY_AFTER), now)
            until = self._backoff.strike(queue, now, "", retry_after).until
        if until is None or until <= now:
            return None
        date = math.ceil(min(until, LATEST_DATE))
        if date <= self._blocked_until.get(queue, 0):
            return None
        self._blocked_until[queue] = date
        return Block(date)

    def _is_trouble(self, metadata: Metadata) -> bool:
        if self._settings.on_exceptions and first(metadata, fetch_keys.EXCEPTION):
            return True
        return count_of(metadata, HTTP_STATUS) in self._settings.status_codes

    def _delay(self, queue: str, metadata: Metadata, now: float) -> Delay | None:
        if not self._settings.pace_by_robots:
            return None
        asked = self._number(metadata, fetch_keys.CRAWL_DELAY)
        in_force, set_at = self._delays.get(queue, (0, now))
        # A frontier forgets delays when it restarts, and robots.txt may have changed.
        stale = in_force > 0 and now - set_at > in_force + self._settings.delay_decay_seconds
        if asked is None:
            if not stale:
                return None
            del self._delays[queue]
            return Delay(_USUAL_DELAY_SECONDS)
        seconds = math.ceil(min(asked, self._settings.max_crawl_delay_seconds))
        if seconds <= in_force and not stale:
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
