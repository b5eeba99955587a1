"""The base class of `BoltHost` and `SpoutHost`: the handshake, common commands and waiting."""

import pkgutil
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, Self, TypeVar

from frontierbolt.testing._process import Fatal, ShellProcess, encode

T = TypeVar("T")

WAIT_SECONDS = 30.0
SOURCE, SOURCE_TASK = "source", 2
_SINK, _SINK_TASK = "sink", 3
_FIRST_TASK = 9  # the next is 10, which catches a component that sorts task IDs as text
_START_SECONDS = 60.0
_SHUFFLE = {"type": "SHUFFLE"}

_STORM_DEFAULTS = {
    "supervisor.worker.timeout.secs": 30,
    "topology.debug": False,
    "topology.enable.message.timeouts": True,
    "topology.max.spout.pending": None,
    "topology.message.timeout.secs": 30,
    "topology.name": "test",
    "topology.tick.tuple.freq.secs": None,
    "topology.workers": 1,
}


class WorkerDied(AssertionError):
    """The component did something that would have killed a real Storm worker."""


@dataclass(frozen=True)
class Emission:
    """A tuple that the component emitted. `id` is a spout's message ID; `anchors` are a bolt's."""

    values: list[Any]
    stream: str = "default"
    anchors: tuple[str, ...] = ()
    id: Any = None


def _declared_streams(component: type) -> dict[str, list[str]]:
    streams: dict[str, list[str]] = {}
    for output in getattr(component, "outputs", None) or ():
        if isinstance(output, str):
            streams.setdefault("default", []).append(output)
        else:
            streams[output.name] = list(output.fields)
    return streams


class Host(ABC):
    """One task of a component, in a process of its own.

    `emitted`, `logs` and `errors` collect what it sends to Storm, oldest first.
    """

    def __init__(
        self,
        component: type | str,
        inputs: Mapping[str, Sequence[str]],
        config: Mapping[str, Any] | None,
        subscribed: Collection[str] | None,
        task_index: int,
        task_count: int,
    ) -> None:
        cls = pkgutil.resolve_name(component) if isinstance(component, str) else component
        self._name: str = cls.__name__
        self._outputs = _declared_streams(cls)
        self._subscribed = set(self._outputs if subscribed is None else subscribed)
        if unknown := self._subscribed - self._outputs.keys():
            raise ValueError(f"{self._name} declares no stream named {min(unknown)!r}")
        if not 0 <= task_index < task_count:
            raise ValueError(f"task_index is {task_index}; it must be from 0 to task_count - 1")
        self._conf = {**_STORM_DEFAULTS, **(getattr(cls, "config", None) or {}), **(config or {})}
        self._silence_seconds = float(
            self._conf.get("topology.subprocess.timeout.secs")
            or self._conf["supervisor.worker.timeout.secs"]
        )
        self.emitted: list[Emission] = []
        self.logs: list[str] = []
        self.errors: list[str] = []
        self._fatal: str | None = None
        self._fatal_raised = False
        self._closed = False

        setup = {"conf": self._conf, "context": self._context(inputs, task_index, task_count)}
        encode(setup)  # a value that JSON cannot carry must raise before there is a process
        self._process = ShellProcess(cls)
        try:
            self._handshake(setup)
            self._start()
        except BaseException:
            self._stop()
            raise

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def stderr(self) -> str:
        return self._process.stderr.decode(errors="replace")

    def wait(self, condition: Callable[[], T], timeout: float = WAIT_SECONDS) -> T:
        """Keep the component running until `condition()` is true, and return its value."""
        deadline = time.monotonic() + timeout
        while True:
            self._check()
            if result := condition():
                return result
            if time.monotonic() >= deadline:
                raise TimeoutError(self._report(f"kept the test waiting for {timeout:g} s"))
            self._step()

    def run_for(self, seconds: float) -> None:
        """Keep the component running for a while, to show that something does not happen."""
        end = time.monotonic() + seconds
        self.wait(lambda: time.monotonic() >= end, timeout=float("inf"))

    def close(self) -> None:
        """Stop the process. Raises WorkerDied for a fault that no earlier call has raised."""
        if self._closed:
            return
        try:
            if not self._fatal_raised:
                self._check()
                self._last_look()
        finally:
            self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    @abstractmethod
    def _start(self) -> None:
        """Return once the component has initialised."""

    @abstractmethod
    def _step(self) -> None:
        """Let the component work for a few milliseconds at most."""

    @abstractmethod
    def _last_look(self) -> None:
        """Read any fault that is still in the pipe."""

    def _stop(self) -> None:
        self._closed = True
        self._process.stop()
        self._process.release()

    def _context(
        self, inputs: Mapping[str, Sequence[str]], task_index: int, task_count: int
    ) -> dict[str, Any]:
        tasks = {1: "__acker", SOURCE_TASK: SOURCE, _SINK_TASK: _SINK}
        tasks |= {_FIRST_TASK + index: self._name for index in range(task_count)}
        sources = [SOURCE] if inputs else []
        return {
            "taskid": _FIRST_TASK + task_index,
            "componentid": self._name,
            "task->component": tasks,
            "streams": list(self._outputs),
            "stream->outputfields": self._outputs,
            "stream->target->grouping": {name: {_SINK: _SHUFFLE} for name in self._subscribed},
            "source->stream->grouping": {name: dict.fromkeys(inputs, _SHUFFLE) for name in sources},
            "source->stream->fields": dict.fromkeys(sources, inputs),
        }

    def _handshake(self, setup: dict[str, Any]) -> None:
        self._process.write(encode({**setup, "pidDir": self._process.pid_dir}))
        try:
            reply = self._process.read(_START_SECONDS)
            if reply is None or "pid" not in reply:
                raise Fatal(f"did not answer the handshake with its pid, but with {reply!r}")
        except Fatal as fatal:
            self._die(str(fatal))

    def _read_command(self) -> dict[str, Any]:
        message = self._process.read(self._silence_seconds)
        if message is None:
            raise Fatal(f"was silent for {self._silence_seconds:g} s, the subprocess timeout")
        if not isinstance(message.get("command"), str):
            raise Fatal(f"sent a frame with no command: {message!r}")
        return message

    def _handle_common(self, message: dict[str, Any]) -> bool:
        """Carry out a command that bolts and spouts share. Return False for any other."""
        match message["command"]:
            case "log":
                self.logs.append(message.get("msg", ""))
            case "error":
                self.errors.append(message.get("msg", ""))
            case "counters":
                pass  # for our Java serializer, if the config names it
            case "metrics":
                raise Fatal(
                    f"reported the metric {message.get('name')!r}, which Java must register"
                )
            case _:
                return False
        return True

    def _record_emission(self, message: dict[str, Any], anchors: Sequence[str]) -> bytes | None:
        """Record an emit. Return the frame that answers it, if it asked for task IDs."""
        stream, values = message.get("stream") or "default", message.get("tuple")
        if message.get("task") is not None:
            raise Fatal("emitted directly to a task, which Storm's JSON serializer cannot read")
        if stream not in self._outputs:
            raise Fatal(f"emitted on the stream {stream!r}, which is not in its outputs")
        fields = self._outputs[stream]
        if not isinstance(values, list) or len(values) != len(fields):
            raise Fatal(f"emitted {values!r} on the stream {stream!r}, whose fields are {fields}")
        self.emitted.append(Emission(values, stream, tuple(anchors), message.get("id")))
        if message.get("need_task_ids") is False:
            return None
        return encode([_SINK_TASK] if stream in self._subscribed else [])

    def _check(self) -> None:
        if self._fatal is not None:
            self._die(self._fatal)
        if self._closed:
            raise RuntimeError(f"the host of {self._name} is closed")

    def _die(self, reason: str) -> NoReturn:
        self._fatal, self._fatal_raised = reason, True
        raise WorkerDied(self._report(reason)) from None

    def _report(self, what: str) -> str:
        sections = {
            "errors": "\n".join(self.errors[-3:]),
            "log": "\n".join(self.logs[-10:]),
            "stderr": self.stderr,
        }
        tails = (f"--- {title} ---\n{text[-4000:]}" for title, text in sections.items() if text)
        return "\n".join([f"{self._name} {what}", *tails])
