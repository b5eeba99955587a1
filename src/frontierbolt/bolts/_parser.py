"""The bolt that turns every fetch into a record and a page tuple."""

import asyncio
import time
import traceback
from collections import deque
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from streamparse import Tuple

from frontierbolt.errors import FrontierboltError
from frontierbolt.parse.page import Page
from frontierbolt.parse.reader import Outcome, PageReader
from frontierbolt.records.batch import Batch
from frontierbolt.records.files import DiskError
from frontierbolt.records.folder import open_folder
from frontierbolt.records.sink import Sink
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.status.fetch_keys import REQUEST_HEAD, RESPONSE_HEAD
from frontierbolt.status.metadata import Status
from frontierbolt.storm.bolt import LoopBolt

__all__ = ["Page", "ParserBolt", "Sink"]

_GROUP_SECONDS = 0.05  # of parsing between two syncs, when there is always more to do
_MAX_WAITING_TUPLES = 256
_MAX_WAITING_BYTES = 32 * 2**20
_MIN_PATIENCE_SECONDS = 120
_CLOSE_SECONDS = 5


class ParserBolt(LoopBolt):
    """Reads `url`, `content` (base64), `metadata` and `status`. Writes the page's record, and once
    that is on disk emits `url`, `metadata`, `status` and `outlinks`.

    Override `follow`, `extract` or `open_sinks` to customise it. Parsing, the first two hooks and
    the sinks all run on one thread beside the bolt's own, so they may block.
    """

    outputs: Any = ("url", "metadata", "status", "outlinks")
    _role = "parser"
    _sinks: tuple[Sink, ...] = ()

    def follow(self, url: str, page: Page) -> bool:
        """Whether to crawl `url`, which `page` leads to and the settings allow."""
        return True

    def extract(self, page: Page) -> Mapping[str, Any]:
        """More fields for the record of a page that was fetched, or a better `title` or `text`."""
        return {}

    def open_sinks(self) -> list[Sink]:
        """Where pages go. Called once, after `initialize`, on the thread that will use them."""
        return open_folder(self._settings, str(self.task_id))

    def _open(self, conf: dict[str, Any]) -> None:
        self._settings = ParserSettings.read(conf)
        self._reader = PageReader(conf, self.follow, self.extract)
        self._waiting: deque[Tuple] = deque()  # the loop appends, and the worker pops
        self._waiting_bytes = 0
        self._current_url = ""
        self._arrived = asyncio.Event()
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="parser")
        self._metrics.gauge("waiting", lambda: len(self._waiting))
        self._spawn(self._work())

    def process(self, tup: Tuple) -> None:
        url = getattr(tup.values, "url", None)
        if not url or not isinstance(url, str):
            self._metrics.count("rejected")
            self._warn("rejected", "dropped a tuple whose url is %.80r", url)
            self.ack(tup)
            return
        self._waiting.append(tup)
        self._waiting_bytes += _size(tup)
        self._arrived.set()
        if self._is_full():
            self._pause_intake()

    def cleanup(self) -> None:
        """Closes the sinks, so an override must call it."""
        for sink in self._sinks:
            # Behind the group that is under way, but a stuck hook must not prevent the exit.
            self._worker.submit(sink.close).result(_CLOSE_SECONDS)

    def _is_full(self) -> bool:
        return len(self._waiting) >= _MAX_WAITING_TUPLES or self._waiting_bytes > _MAX_WAITING_BYTES

    async def _work(self) -> None:
        self._sinks = tuple(await self._loop.run_in_executor(self._worker, self.open_sinks))
        patience = max(2 * self._storm.tuple_timeout_seconds, _MIN_PATIENCE_SECONDS)
        while True:
            await self._arrived.wait()
            self._arrived.clear()
            while self._waiting:
                work = self._loop.run_in_executor(self._worker, self._store_group)
                if not (await asyncio.wait([work], timeout=patience))[0]:
                    raise FrontierboltError(f"stuck for {patience:g} s on {self._current_url!r}")
                self._settle_group(*work.result())

    def _store_group(self) -> tuple[list[tuple[Tuple, Outcome]], Exception | None]:
        """On the worker: parse what is waiting, and sync once for all of it."""
        group = []
        deadline = time.monotonic() + _GROUP_SECONDS
        batch = Batch(self._sinks)
        while self._waiting and time.monotonic() < deadline:
            tup = self._waiting.popleft()
            self._current_url = tup.values.url
            outcome = self._reader.read(
                tup.values.url,
                getattr(tup.values, "content", None),
                getattr(tup.values, "metadata", None),
                getattr(tup.values, "status", Status.FETCHED),
            )
            batch.write(outcome)
            group.append((tup, outcome))
        return group, batch.sync()

    def _settle_group(self, group: list[tuple[Tuple, Outcome]], outage: Exception | None) -> None:
        self._metrics.count("groups")
        if isinstance(outage, DiskError):
            self._alert(str(outage))
        elif outage is not None:
            self._warn("sink", "a sink failed, so pages will be fetched again: %s", _trace(outage))
        for tup, outcome in group:
            self._waiting_bytes -= _size(tup)
            if outage is not None and outcome.final:
                self._metrics.count("failed")
                self.fail(tup)
            else:
                self._pass_on(tup, outcome)
        if not self._is_full():
            self._resume_intake()

    def _pass_on(self, tup: Tuple, outcome: Outcome) -> None:
        page = outcome.page
        for bulky in REQUEST_HEAD, RESPONSE_HEAD:
            page.metadata.pop(bulky, None)
        outlinks = [url if own is None else [url, own] for url, own in outcome.followed.items()]
        self.emit([page.url, page.metadata, outcome.status.value, outlinks], anchors=[tup])
        self.ack(tup)

        counters = self._metrics.counters
        counters["tuple_success"] += 1
        counters["outlink_kept"] += len(outlinks)
        for reason, number in outcome.drops.items():
            counters["outlink_filtered"] += number
            counters[f"dropped_{reason}"] += number
        if outcome.final:
            counters["records"] += 1
            counters[f"records_{outcome.recorded_status.lower()}"] += 1
        if (fault := outcome.fault) is not None:
            counters["parse exception"] += 1
            self._warn(f"page {type(fault)}", "%.300r is an ERROR: %s", page.url, _trace(fault))


def _size(tup: Tuple) -> int:
    content = getattr(tup.values, "content", None)
    return len(content) if isinstance(content, str) else 0


def _trace(error: Exception) -> str:
    """The message is quoted, since it may hold text from a page."""
    if isinstance(error, FrontierboltError):
        return repr(str(error))
    return f"{error!r:.500}\n{''.join(traceback.format_tb(error.__traceback__))}"
