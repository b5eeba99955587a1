"""The stage that fetches and parses, so that no body passes through Storm."""

import sys

from streamparse import Tuple

from frontierbolt.bolts.stages.fetching import Fetching
from frontierbolt.bolts.stages.parsing import Parsing
from frontierbolt.bolts.stages.task import BoltTask, Stage
from frontierbolt.fetch.results import FetchResult
from frontierbolt.parse.backlog import BacklogLimit
from frontierbolt.records.worker import FetchedPage, StoredGroup

_SWITCH_SECONDS = 0.001


class FetchingAndParsing(Stage):
    """Hands each result to the parser, and starts a request only while the parser keeps up."""

    def __init__(self, task: BoltTask, hooks: object) -> None:
        sys.setswitchinterval(_SWITCH_SECONDS)  # so that a busy hook does not hold up responses
        self._limit = BacklogLimit()
        self._fetching = Fetching(task, hooks, self._parse, self._page_slots)
        self._parsing = Parsing(task, hooks, self._on_settled)

    def receive(self, tup: Tuple) -> None:
        self._fetching.receive(tup)

    @property
    def accepts_input(self) -> bool:
        return self._fetching.accepts_input

    def drain(self) -> None:
        self._fetching.drain()

    def close(self) -> None:
        self._parsing.close()

    def _page_slots(self) -> int:
        return self._limit.pages - self._parsing.waiting

    def _parse(self, tup: Tuple, url: str, result: FetchResult) -> None:
        self._parsing.add(tup, FetchedPage(url, result.body, result.metadata, result.status))

    def _on_settled(self, group: StoredGroup) -> None:
        for result in group.results:
            if size := len(result.page.content):  # failures say nothing about the next pages
                self._limit.record(size, group.seconds / len(group.results))
        self._fetching.start_waiting_requests()
