"""Compacts a crawl's records, and looks after them while the crawl runs."""

import functools
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from frontierbolt.errors import FrontierboltError
from frontierbolt.records.compaction import CompactionCounts, compact
from frontierbolt.records.index import RecordIndex
from frontierbolt.records.places import open_store
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.runs import latest_run
from frontierbolt.settings.crawl import CrawlSettings
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.settings.places import is_bucket

_INTERVAL_SECONDS = 30
_REST_PER_SECOND_OF_WORK = 9  # so that upkeep takes at most a tenth of one core
_STOP_SECONDS = 5
_MAX_UNREAD_FILES = 20  # a reader that keeps up is only a file or two behind


class _CrawlEndedError(Exception):
    """Ends a pass early."""


def compact_crawl(
    pages: str,
    folder: CrawlFolder | None,
    keep: int,
    notice: Callable[[str], None] | None = None,
    check_stop: Callable[[], None] = lambda: None,
) -> CompactionCounts:
    def since() -> str | None:
        return run.began_at if folder and (run := latest_run(folder.run)) else None

    position = folder.reader_position if folder else None
    try:
        return compact(
            pages, keep, since=since, reader_position=position, notice=notice, check_stop=check_stop
        )
    except OSError as error:
        raise FrontierboltError(
            f"cannot compact {pages}: {error.strerror or error}. No record was lost"
        ) from error


@contextmanager
def keeping_up(
    conf: Mapping[str, Any], folder: CrawlFolder, notice: Callable[[str], None]
) -> Iterator[None]:
    """Look after the records on another thread, for as long as the block lasts."""
    upkeep = _Upkeep(conf, folder, notice)
    thread = threading.Thread(target=upkeep.run, name="upkeep", daemon=True)
    thread.start()
    try:
        yield
    finally:
        upkeep.ended.set()
        thread.join(_STOP_SECONDS)  # its work is safe to abandon at any moment


class _Upkeep:
    """Extends the index, so that the next command starts quickly, and compacts if told to."""

    def __init__(
        self, conf: Mapping[str, Any], folder: CrawlFolder, notice: Callable[[str], None]
    ) -> None:
        self.ended = threading.Event()
        self._parser = ParserSettings.read(conf)
        self._keep = CrawlSettings.read(conf).keep_visits
        self._folder = folder
        self._notice_once = functools.cache(notice)

    def run(self) -> None:
        pages = self._parser.pages_dir
        rest = interval = min(self._parser.file_seconds, _INTERVAL_SECONDS)
        with suppress(_CrawlEndedError):
            while pages and not self.ended.wait(rest):
                began = time.monotonic()
                if self._keep and (is_bucket(pages) or Path(pages).is_dir()):
                    self._compact(pages)
                else:
                    with suppress(FrontierboltError, OSError):  # the next command will report it
                        RecordIndex(open_store(pages)).close()
                rest = max(interval, (time.monotonic() - began) * _REST_PER_SECOND_OF_WORK)

    def _compact(self, pages: str) -> None:
        try:
            counts = compact_crawl(pages, self._folder, self._keep, None, self._check_stop)
        except FrontierboltError as error:
            self._notice_once(f"Old visits are not being dropped: {error}")
            return
        if counts.unread > _MAX_UNREAD_FILES:
            self._notice_once(
                "Old visits are kept until frontierbolt.crawl() has read them. If no program will, "
                f"delete {self._folder.reader_position}"
            )

    def _check_stop(self) -> None:
        if self.ended.is_set():
            raise _CrawlEndedError
