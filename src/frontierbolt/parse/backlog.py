"""Limits how far fetching may run ahead of parsing. No I/O."""

_MAX_BYTES = 96 * 2**20
_MAX_SECONDS = 5.0
_FIRST_LIMIT = 16
_MIN_LIMIT = 2
_NEWEST_WEIGHT = 0.1


class BacklogLimit:
    """The number of pages that may be downloading or waiting to be parsed.

    It is as many as fit in memory, and can be parsed in a few seconds, if they are like the recent
    ones. It starts low, since nothing is known about the first pages.
    """

    def __init__(self) -> None:
        self._average_bytes = _MAX_BYTES / _FIRST_LIMIT
        self._average_seconds = _MAX_SECONDS / _FIRST_LIMIT

    @property
    def pages(self) -> int:
        share = max(self._average_bytes / _MAX_BYTES, self._average_seconds / _MAX_SECONDS, 1e-6)
        return max(int(1 / share), _MIN_LIMIT)

    def record(self, size: int, seconds: float) -> None:
        """Note the size of a page's body, and the time that it took to parse and store."""
        self._average_bytes += _NEWEST_WEIGHT * (size - self._average_bytes)
        self._average_seconds += _NEWEST_WEIGHT * (seconds - self._average_seconds)
