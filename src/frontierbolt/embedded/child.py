"""Runs the embedded frontier as a child process, so that it can use another core.

The child exits when its standard input closes, so it ends with its parent, even after kill -9.
"""

import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Self

from frontierbolt.errors import FrontierboltError

# The lines that parent and child exchange, besides the child's address.
CLEAR_LEASES = "clear-leases"
DONE = "ok"
ERROR_PREFIX = "error:"

_STOP_TIMEOUT_SECONDS = 30.0


class FrontierKilled(FrontierboltError):
    """A signal ended the frontier, so another start may succeed."""


class FrontierProcess:
    """The child process. The constructor returns once it listens on loopback, or raises.

    Later errors, such as a full disk, are written to `stderr`, one on each line.
    """

    def __init__(
        self,
        database: Path,
        *,
        port: int = 0,
        queue_delay: float = 0,
        stderr: IO[Any] | int | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self._process = subprocess.Popen(
            [
                *(sys.executable, "-P", "-m", "frontierbolt.embedded"),
                *(database.absolute(), str(port), str(queue_delay)),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            pass_fds=pass_fds,
            text=True,
            start_new_session=True,  # so that Ctrl-C does not reach it, even during start-up
        )
        assert self._process.stdin and self._process.stdout
        self._commands, self._replies = self._process.stdin, self._process.stdout
        self.pid = self._process.pid
        try:
            self.address = self._reply()
        except BaseException:
            self.stop()
            raise
        self.port = int(self.address.rpartition(":")[2])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def poll(self) -> int | None:
        """Return the exit code, or None while it runs."""
        return self._process.poll()

    def clear_leases(self) -> None:
        """Make all leased URLs available again. Call this after the spout has died."""
        with suppress(BrokenPipeError):  # `_reply` reports a dead child
            print(CLEAR_LEASES, file=self._commands, flush=True)
        self._reply()

    def stop(self) -> None:
        with suppress(BrokenPipeError):
            self._commands.close()
        try:
            self._process.wait(_STOP_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._replies.close()

    def _reply(self) -> str:
        line: str = self._replies.readline()
        if not line:
            code = self._process.wait()
            error = FrontierKilled if code < 0 else FrontierboltError
            raise error(f"the frontier ended with code {code}")
        if line.startswith(ERROR_PREFIX):
            raise FrontierboltError(
                (line + self._replies.read()).removeprefix(ERROR_PREFIX).strip()
            )
        return line.strip()
