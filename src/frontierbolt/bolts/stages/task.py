"""What a stage and the bolt that holds it ask of each other."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from typing import Any

from streamparse import Tuple

from frontierbolt.metrics import Metrics
from frontierbolt.storm.bolt import LoopBolt


@dataclass(frozen=True)
class BoltTask:
    """The running task, as a stage sees it. Each function is the `LoopBolt` method of its name."""

    conf: Mapping[str, Any]
    context: Mapping[str, Any]
    logger: logging.Logger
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
    def of(cls, bolt: LoopBolt, conf: Mapping[str, Any]) -> "BoltTask":
        return cls(
            conf,
            bolt.context,
            bolt.logger,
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

    __stage = Stage()  # until it is opened. The name cannot clash with one in a subclass

    def _open_stage(self, task: BoltTask) -> Stage:
        raise NotImplementedError

    def _open(self, conf: dict[str, Any]) -> None:
        self.__stage = self._open_stage(BoltTask.of(self, conf))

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
