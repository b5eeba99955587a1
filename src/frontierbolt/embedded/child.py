"""Runs the embedded frontier as a child process, with a core of its own to use.

The child lives as long as its standard input is open, so it follows its parent even after kill -9.
"""

import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Self

from frontierbolt.errors import FrontierboltError

# What the two say to each other, a line each, besides the child's address.
CLEAR_LEASES = "clear-leases"
DONE = "ok"
REFUSAL = "error:"

_STOP_PATIENCE_SECONDS = 30.0


class FrontierKilled(FrontierboltError):
    """A signal ended the frontier, so another start may well succeed."""


class FrontierProcess:
    """Returns once the frontier is listening on loopback, or raises with the reason why not.

    Later faults, such as a full disk, are written to `stderr`, a line each.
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
                *(database.absolute(), f"--port={port}", f"--queue-delay={queue_delay}"),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            pass_fds=pass_fds,
            text=True,
            start_new_session=True,  # out of the reach of Ctrl-C, even while it is starting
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
        """The exit code, or None while it runs."""
        return self._process.poll()

    def clear_leases(self) -> None:
        """Make leased URLs available again, because whoever held them is gone."""
        with suppress(BrokenPipeError):  # the missing reply tells of that
            print(CLEAR_LEASES, file=self._commands, flush=True)
        self._reply()

    def stop(self) -> None:
        with suppress(BrokenPipeError):
            self._commands.close()
        try:
            self._process.wait(_STOP_PATIENCE_SECONDS)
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
        if line.startswith(REFUSAL):
            raise FrontierboltError((line + self._replies.read()).removeprefix(REFUSAL).strip())
        return line.strip()
