"""Starts and stops the crawl's process, sends it URLs, and receives what it reports."""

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
from frontierbolt.seeds import Seed
from frontierbolt.storm.local.child import ChildProcess
from frontierbolt.text import counted

logger = logging.getLogger("frontierbolt.crawl")

_INSIDE_VARIABLE = "FRONTIERBOLT_INSIDE_CRAWL"
_DRAIN_SECONDS = 2.0
_STOP_SECONDS = 20.0
_STORE_SECONDS = 20.0  # for added URLs, when the crawl is to stop


class CrawlProcess:
    """The crawl's process. One thread receives its events, and alone writes what they say."""

    def __init__(self, request: CrawlRequest, display: Display) -> None:
        if _INSIDE_VARIABLE in os.environ:  # each new process would start another
            raise SettingsError(
                "the module of a hook calls crawl() when it is imported: "
                'put that call under `if __name__ == "__main__":`'
            )
        self.started = False  # Storm has been launched, or there is nothing for it to fetch
        self.pause: int | None = None  # set while the crawl waits only for `release`
        self.urls_added = 0
        self.summary: CrawlSummary | None = None
        self.error: FrontierboltError | None = None
        self.nothing_fetched: str | None = None  # why, if the crawl ended that way
        self.started_or_ended = threading.Event()
        self.ended = threading.Event()
        self._display = display
        self._urls_stored = 0
        self._stored_or_ended = threading.Condition()
        self._sending = threading.Lock()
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

    def add(self, seeds: list[Seed]) -> None:
        if not seeds:
            return
        with self._stored_or_ended:
            self.urls_added += len(seeds)
            if self.ended.is_set():
                raise self.error or self._not_added()
        self._send("add", seeds)

    def release(self, pause: int | None) -> None:
        """Let the crawl end, if it is still in this pause."""
        if pause is not None:
            self._send("release", pause)

    def await_stored(self, seconds: float | None = None) -> bool:
        """Wait for the frontier to have the URLs added so far. Return whether it does."""
        added = self.urls_added
        with self._stored_or_ended:
            self._stored_or_ended.wait_for(
                lambda: self._urls_stored >= added or self.ended.is_set(), seconds
            )
        return self._urls_stored >= added

    def stop(self) -> None:
        """Return once the process has ended. The pages in flight get a moment to finish."""
        try:
            self.await_stored(_STORE_SECONDS)
            for seconds in _DRAIN_SECONDS, _STOP_SECONDS:
                self._child.terminate()
                if self.ended.wait(seconds):
                    break
        finally:  # also after another Ctrl-C
            self._child.kill()
            self._thread.join()

    def _send(self, *message: object) -> None:
        with self._sending, suppress(OSError):  # `_receive` reports the end of the process
            self._connection.send(message)

    def _not_added(self) -> FrontierboltError:
        urls = counted(self.urls_added - self._urls_stored, "added URL")
        return FrontierboltError(
            f"the crawl has ended, with {urls} not stored: "
            "call add() inside the loop, or give the URLs as seeds to the next call"
        )

    def _receive(self, request: CrawlRequest) -> None:
        try:
            with closing(self._display), suppress(EOFError, OSError):
                self._connection.send(request)
                while True:
                    event, arguments = self._connection.recv()
                    self._handle(event, *arguments)
        finally:
            self._child.stop()
            with self._sending:
                self._connection.close()
            if not (self.summary or self.error):
                self.error = FrontierboltError(
                    f"the crawl's process ended with code {self._child.returncode}. "
                    "No page is lost, and the same call resumes the crawl"
                )
            with self._stored_or_ended:
                if self._urls_stored < self.urls_added:
                    self.error = self.error or self._not_added()
                self.ended.set()
                self._stored_or_ended.notify_all()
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
            case "pause":
                (self.pause,) = arguments
                self.started = True
                self.started_or_ended.set()
            case "stored":
                with self._stored_or_ended:
                    self._urls_stored += arguments[0]
                    self._stored_or_ended.notify_all()
            case "summary":
                self.summary, self.nothing_fetched = arguments
                self._display.notice(str(self.summary))
            case "error":
                (self.error,) = arguments


def _python_path() -> str:
    """Return the caller's `sys.path`, so that the workers can import what the caller can."""
    return os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
