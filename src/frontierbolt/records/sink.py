"""The interface for storing pages, and the rule for a sink that raises."""

import contextlib
from collections.abc import Iterable, Sequence
from typing import Protocol

from frontierbolt.parse.page import Page
from frontierbolt.parse.reader import ParseResult


class Sink(Protocol):
    """Stores every page that has a final status. One thread calls all three methods."""

    def write(self, page: Page) -> None:
        """Add the page to a buffer. Any exception but OSError makes the page an ERROR."""

    def sync(self) -> None:
        """Store the buffer durably, and empty it whether or not that succeeds.

        An exception means an outage: the pages will be fetched and written again.
        """

    def close(self) -> None:
        """Called when the task stops, unless it is killed."""


def store(results: Iterable[ParseResult], sinks: Sequence[Sink]) -> Exception | None:
    """Write the final results to every sink and sync. Return the first outage, if there was one.

    A page that a sink rejects becomes an ERROR, which is then written to every sink.
    """
    outages: list[Exception] = []

    def write(sink: Sink, page: Page) -> None:
        try:
            sink.write(page)
        except OSError as error:
            outages.append(error)

    for result in results:
        if not result.final:
            continue
        try:
            for sink in sinks:
                write(sink, result.page)
        except Exception as fault:
            result.set_error(fault)
            for sink in sinks:
                with contextlib.suppress(Exception):
                    write(sink, result.page)
    for sink in sinks:  # even after an outage, so that every buffer is emptied
        try:
            sink.sync()
        except Exception as error:
            outages.append(error)
    return outages[0] if outages else None
