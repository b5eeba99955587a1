"""Decides when a page in the browser is finished. No I/O.

Time is counted in rounds. In a round the page gets a tenth of a second, and then runs every task
that it has queued. On a busy machine a round takes longer, so a slow page is not taken for an idle
one.
"""

import re
from collections import Counter
from typing import NamedTuple

from frontierbolt.fetch.transport import Request, Response

ROUND_SECONDS = 0.1

_QUIET_ROUNDS = 5
_TIMESTAMP = re.compile(rb"(?<![\d.])(?:1\d{9}(?:\d{3})?|0\.\d{8,})(?!\d)")  # or Math.random()


class PageState(NamedTuple):
    """What page.js reports after a round."""

    is_loaded: bool = False
    has_changed: bool = True
    next_timer_seconds: float | None = None


class Settling:
    """A page is finished after five quiet rounds, or `wait_seconds` after its last request."""

    def __init__(self, wait_seconds: float) -> None:
        self._wait_rounds = max(round(wait_seconds / ROUND_SECONDS), _QUIET_ROUNDS)
        self.restart()

    def restart(self) -> None:
        """Note a request that may bring content."""
        self._rounds_left, self._quiet_rounds = self._wait_rounds, 0

    def is_finished_after(self, state: PageState, *, is_receiving: bool) -> bool:
        """Count a round. `is_receiving` means that the page has a request open."""
        if not state.is_loaded:
            self.restart()
            return False
        self._rounds_left -= 1
        timer = state.next_timer_seconds
        has_timer = timer is not None and timer < self._rounds_left * ROUND_SECONDS
        is_busy = state.has_changed or has_timer or is_receiving
        self._quiet_rounds = 0 if is_busy else self._quiet_rounds + 1
        return self._quiet_rounds >= _QUIET_ROUNDS or self._rounds_left <= 0


class Polls:
    """Recognises the requests with which a page only asks again for what it has."""

    def __init__(self) -> None:
        self._requests: set[int] = set()
        self._answers: Counter[int] = Counter()
        self._unchanging: set[str] = set()

    def is_poll(self, request: Request) -> bool:
        """Return whether the page has made this request before, apart from a timestamp.

        A request with a counter is a poll once its path has given the same answer three times.
        """
        path, _, query = request.url.partition("?")
        details = _TIMESTAMP.sub(b"", query.encode(errors="replace") + b" " + (request.body or b""))
        key = hash((request.method, path, details))
        is_repeat = key in self._requests
        self._requests.add(key)
        return is_repeat or path in self._unchanging

    def record_answer(self, request: Request, response: Response) -> None:
        path = request.url.partition("?")[0]
        key = hash((path, response.body))
        self._answers[key] += 1
        if self._answers[key] >= 3:
            self._unchanging.add(path)
        else:
            self._unchanging.discard(path)
