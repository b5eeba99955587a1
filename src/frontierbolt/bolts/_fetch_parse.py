"""The bolt that fetches and parses in one process."""

import sys
from typing import Any

from streamparse import Tuple

from frontierbolt.bolts._fetcher import FetcherBolt
from frontierbolt.bolts._parser import ParserBolt
from frontierbolt.fetch.results import FetchResult
from frontierbolt.parse.backlog import BacklogLimit
from frontierbolt.records.worker import FetchedPage, StoredGroup

_SWITCH_SECONDS = 0.001


class FetchParseBolt(ParserBolt, FetcherBolt):
    """Does the work of `FetcherBolt` and `ParserBolt`, with the hooks and counters of both.

    Its input is the fetcher's and its output is the parser's. Bodies never pass through Storm, and
    a request starts only while the parser is keeping up.
    """

    _role = "fetcher"

    def _open(self, conf: dict[str, Any]) -> None:
        self._backlog_limit = BacklogLimit()
        sys.setswitchinterval(_SWITCH_SECONDS)  # so that a busy hook does not hold up responses
        FetcherBolt._open(self, conf)
        ParserBolt._open(self, conf)

    def process(self, tup: Tuple) -> None:
        FetcherBolt.process(self, tup)

    def _accepts_input(self) -> bool:
        return FetcherBolt._accepts_input(self)

    def _page_slots(self) -> int:
        return self._backlog_limit.pages - len(self._unparsed)

    def _pass_on(self, tup: Tuple, url: str, result: FetchResult) -> None:
        self._parse(tup, FetchedPage(url, result.body, result.metadata, result.status))

    def _settle_group(self, group: StoredGroup) -> None:
        for result in group.results:
            if size := len(result.page.content):  # failures say nothing about the next pages
                self._backlog_limit.record(size, group.seconds / len(group.results))
        super()._settle_group(group)
        self._fetcher.start_waiting_requests()
