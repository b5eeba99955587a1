"""Decides when a page in the browser is finished, and when to scroll it further. No I/O.

Time is counted in rounds. In a round the page gets a tenth of a second, and then runs every task
that it has queued. On a busy machine a round takes longer, so a slow page is not taken for an idle
one.
"""

import contextlib
import math
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from frontierbolt.fetch.transport import Request, Response

ROUND_SECONDS = 0.1

_QUIET_ROUNDS = 5
_ROUNDS_BEFORE_SCROLLING = 40  # at most, since some pages are never finished
_POLL_SLACK_SECONDS = 1.0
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

    def idle_seconds(self, state: PageState) -> float:
        """Return how long a finished page would have stayed idle, had it been left open."""
        if self._quiet_rounds < _QUIET_ROUNDS:
            return 0
        return math.inf if state.next_timer_seconds is None else state.next_timer_seconds


class Scrolling:
    """Paces the steps down a page, so that its scripts see each part of it.

    The first step waits until the page is finished. Each other waits until the page has reacted to
    the last, which it may do on a timer, but for five rounds at most.
    """

    def __init__(self) -> None:
        self.position: Literal["top", "moving", "end", "full"] = "top"  # as scrolling.js reports
        self._rounds_left = _ROUNDS_BEFORE_SCROLLING

    def is_due_after(self, state: PageState, *, is_finished: bool) -> bool:
        """Count a round."""
        self._rounds_left -= 1
        timer = state.next_timer_seconds
        has_timer = timer is not None and timer < _QUIET_ROUNDS * ROUND_SECONDS
        has_reacted = self.position != "top" and state.is_loaded and not has_timer
        if is_due := is_finished or has_reacted or self._rounds_left <= 0:
            self._rounds_left = _QUIET_ROUNDS
        return is_due


class Polls:
    """Recognises the requests with which a page only asks again for what it has."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._requests: set[int] = set()
        self._answered_at: dict[str, float] = {}  # by path
        self._open = 0
        self._next_by = -math.inf  # when the next poll is overdue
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

    @contextlib.contextmanager
    def answering(self, poll: Request) -> Iterator[None]:
        """Expect another poll after the block, within twice the pause before this one."""
        now = self._clock()
        pause = now - self._answered_at.get(poll.url.partition("?")[0], now)
        self._open += 1
        try:
            yield
        finally:
            self._open -= 1
            self._next_by = max(self._next_by, self._clock() + 2 * pause + _POLL_SLACK_SECONDS)

    def go_on(self, idle_seconds: float) -> bool:
        """Return whether a page that does nothing for so long may still be polling."""
        return bool(self._open) or self._clock() + idle_seconds <= self._next_by

    def record_answer(self, request: Request, response: Response) -> None:
        path = request.url.partition("?")[0]
        self._answered_at[path] = self._clock()
        key = hash((path, response.body))
        self._answers[key] += 1
        if self._answers[key] >= 3:
            self._unchanging.add(path)
        else:
            self._unchanging.discard(path)
