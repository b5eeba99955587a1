"""The base class of the bolts and the spout. It replaces pystorm's read loop with an event loop.

The main thread runs the loop and owns all state, so that no component needs a lock. What is sent
to Storm during one turn of the loop leaves in one write.
"""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import uvloop
from pystorm.component import Component
from pystorm.exceptions import StormWentAwayError

from frontierbolt.cpu import work_in_batches
from frontierbolt.errors import FrontierboltError
from frontierbolt.metrics import Metrics, TaskFiles
from frontierbolt.settings.frontier import names_a_frontier
from frontierbolt.settings.secret_sources import SECRETS_VARIABLE, read_secrets
from frontierbolt.settings.storm import StormSettings
from frontierbolt.storm import serializer as java
from frontierbolt.storm.crawl_defaults import in_force
from frontierbolt.storm.defaults import unsafe_settings
from frontierbolt.storm.pipe import claim_standard_streams, frame

if TYPE_CHECKING:
    from frontierbolt.storm.reporting import Reporter

ALERT_PREFIX = "frontierbolt alert: "
CRASH_PREFIX = "frontierbolt component stopped: "

_WARNING_GAP_SECONDS = 10.0
_DRAIN_POLL_SECONDS = 0.25
_MAX_UNSENT_LOGS = 1000
_STORM_METRICS_SECONDS = 1.0


class LoopComponent(Component):
    """A component. Subclasses consume `self._pipe.inbox` in `_handle_input`, and must not block."""

    _role = "component"  # names this component's metrics

    # pystorm's and streamparse's attributes, which they leave untyped.
    component_name: str
    context: dict[str, Any]
    logger: logging.Logger
    serializer: Any
    task_id: int
    topology_name: str

    def __init__(self, serializer: str = "json") -> None:
        if serializer != "json":
            raise FrontierboltError(f"the serializer is {serializer!r}: only json is supported")
        super().__init__()
        self._stock_serializer = self.serializer  # if collected, it would close sys.stdout
        self._pipe, self._stray_output = claim_standard_streams()
        self.serializer = self  # pystorm's log handler calls `serializer.send_message`
        self.output_stream = None
        self._metrics_by_role: dict[str, Metrics] = {}
        self._metrics = self._metrics_for(self._role)
        self._metrics_files: TaskFiles | None = None
        self._reporter: Reporter | None = None
        self._crash = ""  # the error that is ending the task
        self._last_summaries: dict[str, str] = {}
        self._loop: asyncio.AbstractEventLoop = uvloop.new_event_loop()
        self._flush_scheduled = False
        self._logs: deque[bytes] = deque(maxlen=_MAX_UNSENT_LOGS)
        self._tasks: set[asyncio.Task[Any]] = set()
        self._warnings: dict[str, tuple[float, int]] = {}

    # Hooks

    def _open(self, conf: dict[str, Any]) -> None:
        """Set the component up. Users override `initialize` instead, and need not call `super`."""

    def _handle_input(self) -> None:
        raise NotImplementedError

    def _drain(self) -> None:
        """Called when the drain file appears. Finish the work in progress and start no more."""

    def cleanup(self) -> None:
        """Called once before the process exits, unless it is killed. Storm may be gone by now."""

    # Services

    def _metrics_for(self, role: str) -> Metrics:
        """Return the metrics of a role. A bolt that does the work of two has two."""
        return self._metrics_by_role.setdefault(role, Metrics())

    def _spawn(self, coroutine: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Run a task in the background. If it raises, the component stops with that error."""
        task = self._loop.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._on_task_done)
        return task

    def _every(self, seconds: float, action: Callable[[], object]) -> asyncio.Task[Any]:
        async def repeat() -> None:
            while True:
                action()
                await asyncio.sleep(seconds)

        return self._spawn(repeat())

    def _warn(self, kind: str, message: str, *args: object) -> None:
        """Log a warning, but one of each `kind` at most every ten seconds."""
        if (suffix := self._rate_limit(kind)) is not None:
            self.logger.warning("%s%s", message % args if args else message, suffix)

    def _alert(self, message: str) -> None:
        """Report a fault that the operator must fix. Storm's UI shows it, and `crawl` stops."""
        self._metrics.count("alerts")
        if self._rate_limit(ALERT_PREFIX) is not None:
            self.logger.error("%s%s", ALERT_PREFIX, message)
            self.send_message({"command": "error", "msg": ALERT_PREFIX + message})

    def _report_exception(self, doing: str) -> None:
        """Report the exception being handled, which the component survives."""
        self._metrics.count("exceptions")
        if (suffix := self._rate_limit(f"exception {sys.exc_info()[0]}")) is not None:
            message = f"exception while {doing}{suffix}\n{traceback.format_exc()}"
            self.send_message({"command": "error", "msg": message})

    def _task_position(self) -> tuple[int, int]:
        """Return this task's index among its component's tasks, and their number."""
        owners = self.context.get("task->component", {})
        tasks = {int(task) for task, owner in owners.items() if owner == self.component_name}
        return sorted(tasks | {int(self.task_id)}).index(int(self.task_id)), len(tasks) or 1

    # pystorm's interface

    def read_message(self) -> Any:
        return self._pipe.read_message()

    def read_task_ids(self) -> Any:
        skipped = []
        while not isinstance(message := self.read_message(), list):
            skipped.append(message)
        self._pipe.inbox.extendleft(reversed(skipped))
        self._loop.call_soon_threadsafe(self._handle_input)
        return message

    def send_message(self, message: dict[str, Any]) -> None:
        match message.get("command"):
            case "log":
                self._logs.append(frame(message))  # bounded, since Storm may not be reading
            case "sync":
                pass  # from `raise_exception`. An extra one would put a spout out of step for good
            case "metrics":
                self._warn("report_metric", "ignoring report_metric, which would kill the worker")
            case "emit":
                _check_emit(message, self.context.get("stream->outputfields"))
                self._pipe.queue(frame(_with_bytes_marked(message)))
            case None if "pid" in message:  # the answer to the handshake
                self._pipe.queue(frame(message | {"metrics": java.PERIODS}))
            case _:
                self._pipe.queue(frame(message))
        self._flush_soon()

    def run(self) -> NoReturn:
        work_in_batches()
        try:
            conf, context = self.read_handshake()
            self._pipe.flush()
            self._loop.set_exception_handler(self._on_loop_error)
            self._loop.add_signal_handler(signal.SIGTERM, self._exit, 0)
            self._loop.call_soon(self._start, conf, context)
            self._loop.run_forever()
        except BaseException as error:
            self._stop(error)
        self._exit(0)

    def _exit(self, status_code: int) -> NoReturn:
        try:
            self.cleanup()
            self._write_metrics(last=True)
            if self._reporter is not None:
                self._reporter.close(self._crash)
        except Exception:
            traceback.print_exc()
        with contextlib.suppress(StormWentAwayError):
            self._flush()
        sys.stderr.flush()
        os._exit(status_code)  # gRPC's threads would block a normal exit

    # Internals

    def _start(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        conf = in_force(conf | read_secrets(conf))
        os.environ.pop(SECRETS_VARIABLE, None)  # child processes have no use for it
        self._setup_component(conf, context)
        logging.getLogger("frontierbolt").setLevel(self.logger.level)
        threading.Thread(target=self._log_stray_output, name="stdout", daemon=True).start()
        self._storm = StormSettings.read(conf)
        for problem in unsafe_settings(conf):
            self.logger.warning("%s", problem)
        self._loop.add_reader(self._pipe.input_fd, self._on_readable)
        if self._storm.report_seconds and names_a_frontier(conf):
            from frontierbolt.storm.reporting import Reporter  # a bolt may have no other gRPC

            self._reporter = Reporter(conf, context, self._metrics_by_role)
        self._open(conf)
        self.initialize(conf, context)
        self._start_housekeeping(conf)
        gc.freeze()  # the collector need not scan the imported modules
        gc.set_threshold(20_000)  # nor the short-lived objects of one chunk
        self._handle_input()

    def _start_housekeeping(self, conf: dict[str, Any]) -> None:
        if java.is_in_use(conf):
            in_storm = java.StormMetrics(self._metrics_by_role)
            self._every(_STORM_METRICS_SECONDS, lambda: self._send_counters(in_storm))
        if self._storm.metrics_dir:
            labels = {
                "topology": self.topology_name,
                "component": self.component_name,
                "task": str(self.task_id),
            }
            folder, submission = Path(self._storm.metrics_dir), conf.get("storm.id", "")
            self._metrics_files = TaskFiles(self._metrics_by_role, folder, labels, submission)
            self._every(self._storm.metrics_interval_seconds, self._write_metrics)
        if self._reporter is not None:
            self._every(self._storm.report_seconds, self._reporter.report)
        self._every(self._storm.summary_interval_seconds, self._log_summary)
        if self._storm.drain_file:
            self._spawn(self._await_drain_file(Path(self._storm.drain_file).exists))

    async def _await_drain_file(self, exists: Callable[[], bool]) -> None:
        while not exists():  # noqa: ASYNC110 - no portable event announces a file
            await asyncio.sleep(_DRAIN_POLL_SECONDS)
        self._drain()

    def _send_counters(self, in_storm: java.StormMetrics) -> None:
        if rows := list(in_storm.changes()):
            self.send_message({"command": "counters", "values": rows})

    def _write_metrics(self, *, last: bool = False) -> None:
        if self._metrics_files is not None:
            try:
                self._metrics_files.update(last=last)
            except OSError as error:
                self._warn("metrics", "cannot write to frontierbolt.metrics.dir: %s", error)

    def _log_summary(self) -> None:
        for role, metrics in self._metrics_by_role.items():
            if (summary := metrics.summary()) != self._last_summaries.get(role, ""):
                self._last_summaries[role] = summary
                self.logger.info("%s", summary)

    def _log_stray_output(self) -> None:
        with os.fdopen(self._stray_output, encoding="utf-8", errors="replace") as lines:
            while line := lines.readline(8192):
                # Not through `logging`, whose handlers may write to standard output again.
                self.log(f"stdout: {line.rstrip()!r}")

    def _rate_limit(self, kind: str) -> str | None:
        """Return None if `kind` was reported recently, or else a note of the repeats skipped."""
        quiet_until, skipped = self._warnings.get(kind, (0.0, 0))
        if time.monotonic() < quiet_until:
            self._warnings[kind] = quiet_until, skipped + 1
            return None
        self._warnings[kind] = time.monotonic() + _WARNING_GAP_SECONDS, 0
        return f" (and {skipped} more since the last report)" if skipped else ""

    def _on_readable(self) -> None:
        self._pipe.receive()
        self._handle_input()

    def _flush_soon(self) -> None:
        if not self._flush_scheduled:
            self._flush_scheduled = True
            if threading.current_thread() is threading.main_thread():
                self._loop.call_soon(self._flush)
            else:
                self._loop.call_soon_threadsafe(self._flush)

    def _flush(self) -> None:
        self._flush_scheduled = False
        self._queue_logs()
        self._pipe.flush()

    def _queue_logs(self) -> None:
        while self._logs:
            self._pipe.queue(self._logs.popleft())

    def _on_task_done(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) is not None:
            self._stop(error)

    def _on_loop_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        if "handle" in context and "exception" in context:  # a callback raised: state is in doubt
            self._stop(context["exception"])
        self._warn("loop", "%s: %r", context["message"], context.get("exception"))

    def _stop(self, error: BaseException) -> NoReturn:
        if isinstance(error, StormWentAwayError):
            self._exit(2)
        if isinstance(error, FrontierboltError):
            cause = str(error)
        else:
            cause = "".join(traceback.format_exception(error)).rstrip()
        # The message of a user's own exception may hold a secret, which no report may carry.
        self._crash = cause if isinstance(error, FrontierboltError) else type(error).__name__
        message = f"{CRASH_PREFIX}{type(self).__name__}: {cause}"
        print(message, file=sys.stderr)
        self._pipe.queue(frame({"command": "error", "msg": message}))
        self._exit(1)


def _with_bytes_marked(emit: dict[str, Any]) -> dict[str, Any]:
    """List the values that are bytes, which JSON carries as base64, for our Java serializer."""
    binary = [n for n, value in enumerate(emit["tuple"]) if isinstance(value, bytes | bytearray)]
    return emit | {"bytes": binary} if binary else emit


def _check_emit(message: dict[str, Any], declared: dict[str, list[str]] | None) -> None:
    """Raise for an emit that would kill the worker, so that only one tuple fails."""
    stream, values = message.get("stream", "default"), message["tuple"]
    if "task" in message:
        raise ValueError("Storm cannot read a direct emit from a multilang component")
    if declared is None:
        return
    if stream not in declared:
        raise ValueError(f"the stream {stream!r} is not among this component's outputs")
    if len(values) != len(declared[stream]):
        raise ValueError(f"{len(values)} values do not fit the fields {declared[stream]}")
