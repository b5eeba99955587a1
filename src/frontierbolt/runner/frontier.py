"""Runs a crawl's embedded frontier as a child process, and restarts it on the same port."""

import os
import threading
from contextlib import suppress
from typing import Self

from frontierbolt.embedded.child import FrontierKilled, FrontierProcess
from frontierbolt.errors import FrontierboltError
from frontierbolt.runner.folder import CrawlFolder

_DISK_FAULT = "the frontier cannot use "


class ManagedFrontier:
    def __init__(self, folder: CrawlFolder) -> None:
        self.alert: str | None = None  # a fault that no restart would fix
        self.last_error = ""
        self.supervised = False  # until then, its death is only seen as a call that fails
        self._folder = folder
        # A pipe rather than a file, because the error may be that the disk is full.
        output, self._errors = os.pipe()
        threading.Thread(target=self._read_errors, args=(output,), daemon=True).start()
        self.process = self._start(port=0)
        folder.announce_frontier(self.process.address)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.process.stop()
        os.close(self._errors)
        code = self.process.poll() or 0
        if isinstance(error, FrontierboltError) and code < 0 and not self.supervised:
            raise FrontierKilled(f"the frontier ended with code {code}") from error

    def restart(self) -> None:
        self.process.stop()
        self.last_error = ""
        self.process = self._start(self.process.port)

    def _start(self, port: int) -> FrontierProcess:
        # Politeness is the fetcher's work, so the queues have no delay of their own.
        return FrontierProcess(
            self._folder.database,
            port=port,
            queue_delay=0,
            stderr=self._errors,
            pass_fds=self._folder.lock_fds,
        )

    def _read_errors(self, output: int) -> None:
        with open(output, encoding="utf-8", errors="replace") as lines:
            for line in lines:
                self.last_error = line.strip()
                if line.startswith(_DISK_FAULT):
                    self.alert = self.last_error
                with suppress(OSError):
                    self._folder.logs.mkdir(exist_ok=True)
                    with (self._folder.logs / "frontier.log").open("a", encoding="utf-8") as log:
                        log.write(line)
