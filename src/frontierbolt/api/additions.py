"""The crawl's side of `RunningCrawl.add`: it stores the URLs, and asks before the crawl ends.

When the crawl has nothing left to do, it begins a pause and sends its number to the caller. The
caller sends the number back once its loop has read every record. Any URL that it added before
that has ended the pause, so the answer is then out of date and is ignored.
"""

import itertools
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from frontierbolt.errors import FrontierboltError
from frontierbolt.runner.events import Additions
from frontierbolt.seeds import Seed
from frontierbolt.seeds.loader import load_seeds


class CallersAdditions(Additions):
    """One thread calls `add` and `release`, and the crawl's thread calls the rest."""

    def __init__(self, send: Callable[..., None], notice: Callable[[str], None]) -> None:
        self._send = send
        self._notice = notice
        self._waiting: deque[list[Seed]] = deque()
        self._pauses = itertools.count(1)
        self._pause: int | None = None
        self._released: int | None = None
        self._is_failing = self._has_noted_known = False

    def add(self, seeds: list[Seed]) -> None:
        self._waiting.append(seeds)

    def release(self, pause: int) -> None:
        self._released = pause

    def are_waiting(self) -> bool:
        return bool(self._waiting)

    def store(self, conf: Mapping[str, Any]) -> bool:
        if not (batches := list(self._waiting.copy())):
            return False
        self._set_pause(None)
        try:
            counts = load_seeds(conf, batches, self._notice)
        except FrontierboltError as error:
            if not self._is_failing:
                self._notice(f"The added URLs wait for the frontier: {error}")
            self._is_failing = True
            return False
        self._is_failing = False
        if counts.known and not self._has_noted_known:
            self._has_noted_known = True
            self._notice(
                "Some added URLs were in the crawl already. They are not fetched again, and do "
                "not get the new data"
            )
        for _ in batches:
            self._waiting.popleft()
        self._send("stored", sum(map(len, batches)))
        return True

    def allow_end(self, *, is_done: bool) -> bool:
        released = self._released  # first, since a URL may be added just before the answer
        if self._waiting or not is_done:
            self._set_pause(None)
            return False
        self._set_pause(self._pause or next(self._pauses))
        return released == self._pause

    def _set_pause(self, pause: int | None) -> None:
        if pause != self._pause:
            self._pause = pause
            self._send("pause", pause)
