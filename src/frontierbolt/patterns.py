"""The user's regular expressions, which run on text from the web and so have a time limit.

A search normally takes microseconds. One that needs longer may take up to a second, from a
reserve that refills slowly. So a page with thousands of slow links cannot stop a task either.
"""

import time
from collections.abc import Callable, Iterable
from typing import TypeVar

import regex

from frontierbolt.errors import FrontierboltError

T = TypeVar("T")

_USUAL_SECONDS = 0.0005
_MAX_SECONDS = 1.0
_RESERVE_SECONDS = 3.0
_REFILL_RATE = 0.2


class SlowPattern(FrontierboltError):
    """A regular expression took too long on one URL."""


class Pattern:
    """A regular expression. Raises ValueError if `text` is not one."""

    def __init__(self, text: str, flags: int = 0) -> None:
        try:
            self._compiled = regex.compile(text, flags)
        except (regex.error, ValueError) as error:
            raise ValueError(f"{text!r} is not a regular expression: {error}") from None
        self._reserve, self._refilled_at = _RESERVE_SECONDS, time.monotonic()

    def search(self, url: str) -> bool:
        """Return whether `url` contains a match, or raise `SlowPattern`."""
        search = self._compiled.search
        return bool(self._run(url, lambda limit: search(url, concurrent=False, timeout=limit)))

    def replace(self, template: str, url: str) -> str:
        """Return `url` with each match replaced, or raise `SlowPattern`."""
        sub = self._compiled.sub
        return self._run(url, lambda limit: sub(template, url, concurrent=False, timeout=limit))

    def has_group(self, group: int | str) -> bool:
        return group in self._compiled.groupindex or group in range(self._compiled.groups + 1)

    def _run(self, url: str, attempt: Callable[[float], T]) -> T:
        try:
            return attempt(_USUAL_SECONDS)
        except TimeoutError:
            now, started = time.monotonic(), time.process_time()
        refill = (now - self._refilled_at) * _REFILL_RATE
        self._reserve, self._refilled_at = min(self._reserve + refill, _RESERVE_SECONDS), now
        limit = min(self._reserve, _MAX_SECONDS)
        try:
            result = attempt(limit)
        except TimeoutError:
            self._reserve -= limit  # not its CPU time, which is less on a busy machine
            raise SlowPattern(
                f"the regular expression {self._compiled.pattern} takes too long on {url:.100}: "
                "rewrite it so that there is only one way for it to match"
            ) from None
        self._reserve = max(self._reserve - (time.process_time() - started), 0)
        return result


def check_patterns(texts: Iterable[str]) -> None:
    """Check a setting's patterns. The message says what was expected."""
    try:
        for text in texts:
            Pattern(text)
    except ValueError as error:
        raise ValueError(f"regular expressions ({error})") from None
