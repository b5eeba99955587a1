"""Runs a bolt without Storm, by speaking the multilang protocol to its tasks.

Each task is a process, as in a topology, so the bolt's own code cannot tell the difference.
"""

import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

from pystorm.exceptions import StormWentAwayError

from frontierbolt.errors import FrontierboltError
from frontierbolt.storm.pipe import Pipe, frame

_SOURCE = "source"
_MAX_IN_FLIGHT = 32  # for each task
_EXIT_SECONDS = 10
_WARNING_LEVEL = 3


def run_bolt(
    bolt: type,
    conf: Mapping[str, Any],
    fields: Sequence[str],
    tuples: Iterator[list[Any]],
    *,
    tasks: int,
    pid_dir: Path,
    pass_fds: Sequence[int] = (),
) -> None:
    """Share `tuples` among the tasks, and return once all are acked. What they emit is discarded.

    Raise FrontierboltError if a tuple fails or a task dies.
    """
    name = bolt.__name__
    conf = {"topology.name": name, **(getattr(bolt, "config", None) or {}), **conf}
    context = {
        "componentid": name,
        "task->component": {str(number): name for number in range(1, tasks + 1)},
        "source->stream->fields": {_SOURCE: {"default": list(fields)}},
    }
    lock = threading.Lock()

    def take() -> list[Any] | None:
        with lock:
            return next(tuples, None)

    # The tasks are stopped first, which ends the threads that wait for them.
    with ThreadPoolExecutor(2 * tasks) as threads, contextlib.ExitStack() as stack:
        work = []
        for number in range(1, tasks + 1):
            task = _BoltTask(bolt, conf.get("topology.environment") or {}, pass_fds)
            stack.callback(task.stop)
            setup = {"conf": conf, "context": context | {"taskid": number}, "pidDir": str(pid_dir)}
            work += [threads.submit(task.send, setup, take), threads.submit(task.receive)]
        for finished in as_completed(work):
            finished.result()


class _BoltTask:
    """One process of a bolt. One thread runs `send` while another runs `receive`."""

    def __init__(self, bolt: type, environment: Mapping[str, str], pass_fds: Sequence[int]) -> None:
        target = f"{bolt.__module__}.{bolt.__name__}"
        paths = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "frontierbolt.storm.task", target],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **paths, **environment},
            pass_fds=pass_fds,
            start_new_session=True,  # Ctrl-C is for this process. A task exits when its input ends
        )
        assert self._process.stdin and self._process.stdout
        self._input = self._process.stdin
        self._pipe = Pipe(self._process.stdout.fileno(), self._input.fileno())
        self._room = threading.Semaphore(_MAX_IN_FLIGHT)
        self._all_acked = False

    def send(self, setup: dict[str, Any], take: Callable[[], list[Any] | None]) -> None:
        """Send tuples until there are no more and all are acked. Then let the task exit."""
        with contextlib.suppress(StormWentAwayError), self._input:  # `receive` reports its death
            self._write(setup)
            number = 0
            while self._room.acquire() and (values := take()) is not None:
                number += 1
                source = {"comp": _SOURCE, "stream": "default", "task": 0}
                self._write({"id": str(number), "tuple": values, **source})
            for _ in range(_MAX_IN_FLIGHT - 1):
                self._room.acquire()
            self._all_acked = True

    def receive(self) -> None:
        """Read the task's messages until it exits."""
        problem, failed = "", False
        with contextlib.suppress(StormWentAwayError):
            while True:
                while not self._pipe.inbox:
                    self._pipe.receive()
                message = self._pipe.inbox.popleft()
                command = message.get("command")
                if command == "ack":
                    self._room.release()
                elif command == "fail" and not failed:
                    failed = True
                    self._process.terminate()  # it sends its last log lines as it exits
                elif command == "error" or message.get("level", 0) >= _WARNING_LEVEL:
                    problem = message.get("msg", "")
        if failed or not self._all_acked:
            raise FrontierboltError(problem or f"a task exited with code {self._process.wait()}")

    def stop(self) -> None:
        if not self._all_acked:
            self._process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        self._process.kill()
        self._process.wait()
        self._room.release(_MAX_IN_FLIGHT)

    def _write(self, message: dict[str, Any]) -> None:
        self._pipe.queue(frame(message))
        self._pipe.flush()
