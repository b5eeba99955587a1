"""Starts and stops the crawl's process, and receives what it reports."""

import logging
import multiprocessing
import os
import subprocess
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from frontierbolt.api.display import Display
from frontierbolt.api.messages import CrawlRequest, CrawlSummary
from frontierbolt.cli.terminal import plain
from frontierbolt.errors import FrontierboltError, SettingsError
from frontierbolt.storm.local.child import ChildProcess

logger = logging.getLogger("frontierbolt.crawl")

_INSIDE_VARIABLE = "FRONTIERBOLT_INSIDE_CRAWL"
_DRAIN_SECONDS = 2.0
_STOP_SECONDS = 20.0


class CrawlProcess:
    """The crawl's process. One thread receives its events, and alone writes these attributes."""

    def __init__(self, request: CrawlRequest, display: Display) -> None:
        if _INSIDE_VARIABLE in os.environ:  # each new process would start another
            raise SettingsError(
                "the module of a parser or fetcher calls crawl() when it is imported: "
                'put that call under `if __name__ == "__main__":`'
            )
        self.started = False  # Storm has been launched
        self.summary: CrawlSummary | None = None
        self.error: FrontierboltError | None = None
        self.nothing_fetched: str | None = None  # why, if the crawl ended that way
        self.started_or_ended = threading.Event()
        self.ended = threading.Event()
        self._display = display
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            self._child = ChildProcess(
                [sys.executable, "-P", "-m", "frontierbolt.api.child"],
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                env=os.environ | {_INSIDE_VARIABLE: "1", "PYTHONPATH": _python_path()},
            )
        self._thread = threading.Thread(target=self._receive, args=(request,), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Return once the process has ended. The pages in flight get a moment to finish."""
        try:
            for seconds in _DRAIN_SECONDS, _STOP_SECONDS:
                self._child.terminate()
                if self.ended.wait(seconds):
                    break
        finally:  # also after another Ctrl-C
            self._child.kill()
            self._thread.join()

    def _receive(self, request: CrawlRequest) -> None:
        try:
            with self._connection, closing(self._display), suppress(EOFError, OSError):
                self._connection.send(request)
                while True:
                    event, arguments = self._connection.recv()
                    self._handle(event, *arguments)
        finally:
            self._child.stop()
            if not (self.summary or self.error):
                self.error = FrontierboltError(
                    f"the crawl's process ended with code {self._child.returncode}. "
                    "No page is lost, and the same call resumes the crawl"
                )
            self.ended.set()
            self.started_or_ended.set()

    def _handle(self, event: str, *arguments: Any) -> None:
        match event:
            case "notice":
                logger.info("%s", plain(*arguments))
                self._display.notice(*arguments)
            case "seeding":
                self._display.seeding(*arguments)
            case "progress":
                self.started = True
                self.started_or_ended.set()
                self._display.progress(*arguments)
            case "summary":
                self.summary, self.nothing_fetched = arguments
                self._display.notice(str(self.summary))
            case "error":
                (self.error,) = arguments


def _python_path() -> str:
    """Return the caller's `sys.path`, so that the workers can import what the caller can."""
    return os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
