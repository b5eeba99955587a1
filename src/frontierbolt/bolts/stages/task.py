"""What a stage and the bolt that holds it ask of each other."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from streamparse import Tuple

from frontierbolt.crashes.guard import Guard
from frontierbolt.metrics import Metrics
from frontierbolt.storm.bolt import LoopBolt

_STOP_SECONDS = 8  # for the loop to clean up and exit


@dataclass(frozen=True)
class BoltTask:
    """The running task, as a stage sees it. Each function is the `LoopBolt` method of its name."""

    conf: Mapping[str, Any]
    context: Mapping[str, Any]
    logger: logging.Logger
    tuple_seconds: float
    guard: Guard
    emit: Callable[..., object]
    ack: Callable[[Tuple | str], None]
    fail: Callable[[Tuple | str], None]
    update_intake: Callable[[], None]
    spawn: Callable[[Coroutine[Any, Any, Any]], asyncio.Task[Any]]
    metrics_for: Callable[[str], Metrics]
    warn: Callable[..., None]
    alert: Callable[[str], None]
    report_exception: Callable[[str], None]

    @classmethod
    def of(cls, bolt: LoopBolt, conf: Mapping[str, Any], guard: Guard) -> "BoltTask":
        return cls(
            conf,
            bolt.context,
            bolt.logger,
            bolt._storm.tuple_timeout_seconds,
            guard,
            bolt.emit,
            bolt.ack,
            bolt.fail,
            bolt._update_intake,
            bolt._spawn,
            bolt._metrics_for,
            bolt._warn,
            bolt._alert,
            bolt._report_exception,
        )

    def fail_after(self, seconds: float, tuple_id: str) -> None:
        """Fail a tuple later. Until then it counts against the spout's limit on pending tuples."""
        asyncio.get_running_loop().call_later(seconds, self.fail, tuple_id)


class Stage:
    """One step of a crawl. The task's event loop calls every method."""

    def receive(self, tup: Tuple) -> None:
        """Take a tuple, and ack or fail it now or later."""
        raise NotImplementedError

    @property
    def accepts_input(self) -> bool:
        return True

    def drain(self) -> None:
        """Finish the work in progress, and start no more."""

    def close(self) -> None:
        """Release what the stage has opened. The process is about to exit."""


class StageBolt(LoopBolt):
    """A bolt that hands all its work to a stage."""

    # Until the bolt is opened. These names cannot clash with a subclass's own.
    __stage = Stage()
    __guard = Guard()

    def _open_stage(self, task: BoltTask) -> Stage:
        raise NotImplementedError

    def _open(self, conf: dict[str, Any]) -> None:
        self.__guard = guard = Guard()
        guard.watch(self._storm.tuple_timeout_seconds, self._stop_from_watchdog)
        try:
            guard.open(conf)
        except OSError as error:
            message = "cannot trace a crash to its page (%s): set frontierbolt.crashes.dir"
            self.logger.warning(message, error)
        self.__stage = self._open_stage(BoltTask.of(self, conf, guard))

    def process(self, tup: Tuple) -> None:
        self.__stage.receive(tup)

    def cleanup(self) -> None:
        """Called once before the process exits, unless it is killed. An override must call it."""
        self.__stage.close()
        super().cleanup()

    def _accepts_input(self) -> bool:
        return self.__stage.accepts_input

    def _drain(self) -> None:
        self.__stage.drain()

    def _exit(self, status_code: int) -> NoReturn:
        self.__guard.close()  # first, since Storm may kill a task that is slow to clean up
        super()._exit(status_code)

    def _stop_from_watchdog(self, error: Exception) -> NoReturn:
        self._loop.call_soon_threadsafe(self._stop, error)
        time.sleep(_STOP_SECONDS)
        self._stop(error)  # the loop itself is stuck
