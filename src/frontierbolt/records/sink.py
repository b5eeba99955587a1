"""The interface for storing pages, and how a group of pages is written to the sinks."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Protocol

from frontierbolt.crashes.guard import Guard
from frontierbolt.parse.page import Page
from frontierbolt.parse.reader import ParseResult
from frontierbolt.records.storing import StoreFailure, attempt
from frontierbolt.status.outcome import Cause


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


def place_of(sink: Sink) -> str:
    """Return the sink's name in messages, and for the guard."""
    return f"the sink {type(sink).__name__}"


class SinkGroup:
    """The pages that share one sync.

    A page that a sink refuses becomes an ERROR, which is then written to every sink.
    """

    def __init__(self, sinks: Sequence[Sink], guard: Guard) -> None:
        self._sinks = [(place_of(sink), sink) for sink in sinks]
        self._guard = guard
        self._results: list[ParseResult] = []
        self._outages: list[Exception] = []

    def write(self, result: ParseResult) -> None:
        self._results.append(result)
        for place, _ in self._sinks:
            if verdict := self._guard.verdict(place, result.page.url):
                result.set_error(verdict, Cause.CRASH)
        if refusal := next(self._write_to_each(result.page), None):
            self._write_as_error(result, refusal)

    def sync(self) -> Exception | None:
        """Store the pages. Return the first outage, if there was one."""
        refusals = self._sync_each()
        if refusals and len(self._results) == 1:
            self._write_as_error(self._results[0], refusals[0])
            self._sync_each()
        else:
            self._outages += refusals  # the replays find the page at fault
        if self._outages:
            return self._outages[0]
        if urls := [result.page.url for result in self._results]:
            for place, _ in self._sinks:
                self._guard.clear(place, urls, stored=True)
        return None

    def _write_as_error(self, result: ParseResult, refusal: Exception) -> None:
        result.set_error(refusal, Cause.STORE_REFUSED)
        list(self._write_to_each(result.page))  # a sink that refuses this too goes without

    def _write_to_each(self, page: Page) -> Iterator[Exception]:
        """Write to the sinks in turn, and yield each refusal."""
        for place, sink in self._sinks:
            if not self._guard.verdict(place, page.url):
                with self._guard.holding(place, [page.url]):
                    failure = attempt(partial(sink.write, page), _is_refusal_to_write)
                yield from self._refusal_in(failure)

    def _sync_each(self) -> list[Exception]:
        """Sync all the sinks, even after an outage, to empty every buffer. Return the refusals."""
        refusals: list[Exception] = []
        for place, sink in self._sinks:
            urls = [result.page.url for result in self._results]
            written = [url for url in urls if not self._guard.verdict(place, url)]
            with self._guard.holding(place, written, waits_for_store=True):
                refusals += self._refusal_in(attempt(sink.sync))
        return refusals

    def _refusal_in(self, failure: StoreFailure | None) -> list[Exception]:
        """Return the failure if it is a refusal, and keep it if it is an outage."""
        if failure is not None and not failure.is_refusal:
            self._outages.append(failure.error)
        return [failure.error] if failure is not None and failure.is_refusal else []


def _is_refusal_to_write(error: Exception) -> bool:
    return not isinstance(error, OSError)
