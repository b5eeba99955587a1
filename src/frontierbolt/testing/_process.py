"""A component's process and its three pipes, handled as Storm's ShellProcess handles them."""

import contextlib
import inspect
import json
import os
import selectors
import subprocess
import sys
import tempfile
import time
from collections import deque
from pathlib import Path
from typing import Any

_END = b"\nend\n"
_EXIT_SECONDS = 10.0
_DECODER = json.JSONDecoder()


class Fatal(Exception):
    """The component did something that ends a Storm worker."""


def encode(message: object) -> bytes:
    """Frame a message as Java does, with slashes escaped and other text left as UTF-8."""
    text = json.dumps(message, ensure_ascii=False, separators=(",", ":")).replace("/", "\\/")
    return text.encode(errors="backslashreplace") + _END


def _decode(frame: bytes) -> dict[str, Any]:
    text = frame.decode(errors="replace").strip()
    try:
        message, _ = _DECODER.raw_decode(text)  # Storm ignores whatever follows one document
    except ValueError:
        message = None
    if not isinstance(message, dict):
        raise Fatal(f"wrote text that is not a frame (a stray print?): {text[:200]!r}")
    return message


class ShellProcess:
    """A child process. One thread may read while another writes."""

    def __init__(self, component: type) -> None:
        if component.__qualname__ != component.__name__:
            raise TypeError(
                f"{component.__qualname__} runs in a process of its own, "
                "so it must be defined at the top level of a module"
            )
        launcher = Path(__file__).with_name("_launch.py")
        target = [component.__module__, component.__name__, inspect.getfile(component)]
        self._pid_dir = tempfile.TemporaryDirectory(prefix="frontierbolt-pids-")
        self._child = subprocess.Popen(
            [sys.executable, "-P", launcher, *target],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            bufsize=0,
        )
        assert self._child.stdin and self._child.stdout and self._child.stderr
        self._stdin, self._stdout = self._child.stdin, self._child.stdout
        self._stderr = self._child.stderr
        os.set_blocking(self._stderr.fileno(), False)
        self._readable = selectors.DefaultSelector()
        self._readable.register(self._stdout, selectors.EVENT_READ)
        self._partial = bytearray()
        self._frames: deque[bytes] = deque()
        self.pid = self._child.pid
        self.pid_dir = self._pid_dir.name
        self.stderr = bytearray()

    def write(self, frame: bytes) -> None:
        """Write a frame, blocking while the pipe is full. `read` reports a dead child."""
        rest = memoryview(frame)
        with contextlib.suppress(BrokenPipeError):
            while rest:
                rest = rest[os.write(self._stdin.fileno(), rest) :]
        # Storm looks at stderr only here, so a component that floods it can block for good.
        self._drain_stderr()

    def read(self, timeout: float) -> dict[str, Any] | None:
        """Return the next message, or None if no whole one arrives in time."""
        deadline = time.monotonic() + timeout
        while not self._frames:
            if not self._readable.select(deadline - time.monotonic()):
                return None
            chunk = self._stdout.read(1 << 16)
            if not chunk:
                raise Fatal(self._describe_exit())
            searched = max(0, len(self._partial) - len(_END))
            self._partial += chunk
            if self._partial.find(_END, searched) >= 0:
                *frames, self._partial = self._partial.split(_END)
                self._frames.extend(map(bytes, frames))
            elif time.monotonic() > deadline:
                return None
        return _decode(self._frames.popleft())

    def stop(self) -> None:
        """Send SIGTERM, then SIGKILL, as Storm does. A blocked `read` or `write` returns."""
        self._child.terminate()
        try:
            self._child.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()

    def release(self) -> None:
        self._drain_stderr()
        for resource in (self._readable, self._stdin, self._stdout, self._stderr):
            resource.close()
        self._pid_dir.cleanup()

    def _drain_stderr(self) -> None:
        self.stderr += self._stderr.read(1 << 16) or b""

    def _describe_exit(self) -> str:
        try:
            return f"exited with code {self._child.wait(_EXIT_SECONDS)}"
        except subprocess.TimeoutExpired:
            return "closed its standard output"
        finally:
            self._drain_stderr()
