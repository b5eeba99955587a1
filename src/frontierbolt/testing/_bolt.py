"""A stand-in for Storm's ShellBolt."""

import contextlib
import random
import threading
import time
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal

from frontierbolt.testing._host import SOURCE, SOURCE_TASK, WAIT_SECONDS, Host
from frontierbolt.testing._process import Fatal, encode

_HEARTBEAT_SECONDS = 1.0
_POLL_SECONDS = 0.01
_LAST_LOOK_SECONDS = 1.0


def _tuple_frame(
    source: str | None, stream: str, task: int, values: Sequence[Any]
) -> tuple[str, bytes]:
    tuple_id = str(random.SystemRandom().getrandbits(64) - 2**63)
    frame = {"id": tuple_id, "comp": source, "stream": stream, "task": task, "tuple": values}
    return tuple_id, encode(frame)


class BoltHost(Host):
    """Runs a bolt as Storm would, and raises WorkerDied for whatever would kill the worker.

    `component` is a class or its dotted name. `fields` names the fields of its input, or maps each
    input stream to its fields. `subscribed` names the output streams that have a reader (all of
    them by default). `acked` and `failed` list the IDs that `send` returned, as they are settled.

    As in Storm, one thread writes to the bolt and another reads from it. `_changed` guards the
    state that they share with the test's thread.
    """

    def __init__(
        self,
        component: type | str,
        fields: Sequence[str] | Mapping[str, Sequence[str]],
        *,
        config: Mapping[str, Any] | None = None,
        subscribed: Collection[str] | None = None,
        task_index: int = 0,
        task_count: int = 1,
    ) -> None:
        self.acked: list[str] = []
        self.failed: list[str] = []
        self._inputs = dict(fields) if isinstance(fields, Mapping) else {"default": fields}
        self._changed = threading.Condition()
        self._outcomes: dict[str, Literal["ack", "fail"] | None] = {}
        self._ticks: set[str] = set()
        self._tuples: deque[bytes] = deque()
        self._urgent: deque[bytes] = deque()  # heartbeats and task IDs overtake waiting tuples
        self._syncs = 0
        self._threads: list[threading.Thread] = []
        super().__init__(component, self._inputs, config, subscribed, task_index, task_count)

    @property
    def pending(self) -> list[str]:
        """The tuples, ticks included, that the bolt has neither acked nor failed."""
        with self._changed:
            return [tuple_id for tuple_id, outcome in self._outcomes.items() if outcome is None]

    @property
    def backlog(self) -> int:
        """How many tuples have not entered the pipe yet. It grows when the bolt stops reading."""
        return len(self._tuples)

    def send(self, values: Sequence[Any], stream: str = "default") -> str:
        """Queue a tuple for the bolt, without waiting, and return its ID."""
        self._check()
        if stream not in self._inputs or len(values) != len(self._inputs[stream]):
            raise ValueError(
                f"{len(values)} values on the stream {stream!r} fit none of {self._inputs}"
            )
        return self._queue(*_tuple_frame(SOURCE, stream, SOURCE_TASK, values))

    def tick(self) -> str:
        """Send a tick now. `topology.tick.tuple.freq.secs` also sends them regularly."""
        self._check()
        return self._queue_tick()

    def outcome(self, tuple_id: str, timeout: float = WAIT_SECONDS) -> Literal["ack", "fail"]:
        """Wait until the bolt settles this tuple, and return "ack" or "fail"."""
        outcome = self.wait(lambda: self._outcomes[tuple_id], timeout)
        assert outcome
        return outcome

    def _queue(self, tuple_id: str, frame: bytes) -> str:
        with self._changed:
            self._outcomes[tuple_id] = None
            self._tuples.append(frame)
            self._changed.notify_all()
        return tuple_id

    def _queue_tick(self) -> str:
        period = self._conf["topology.tick.tuple.freq.secs"] or 1
        tuple_id, frame = _tuple_frame("__system", "__tick", -1, [period])
        self._ticks.add(tuple_id)
        return self._queue(tuple_id, frame)

    def _queue_heartbeat(self) -> None:
        with self._changed:
            self._urgent.append(_tuple_frame(None, "__heartbeat", -1, [])[1])
            self._changed.notify_all()

    def _start(self) -> None:
        for work in (self._write_frames, self._read_frames):
            self._threads.append(threading.Thread(target=work, name=work.__name__, daemon=True))
            self._threads[-1].start()
        self._queue_heartbeat()
        self.wait(lambda: self._syncs, timeout=self._silence_seconds + WAIT_SECONDS)

    def _step(self) -> None:
        with self._changed:
            self._changed.wait(_POLL_SECONDS)

    def _last_look(self) -> None:
        if self._tuples:
            return  # it is not reading, so it would not see the heartbeat
        syncs = self._syncs
        self._queue_heartbeat()
        with contextlib.suppress(TimeoutError):
            self.wait(lambda: self._syncs > syncs, _LAST_LOOK_SECONDS)

    def _stop(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._process.stop()
        for thread in self._threads:
            thread.join()
        self._process.release()

    def _write_frames(self) -> None:
        tick_seconds = float(self._conf["topology.tick.tuple.freq.secs"] or "inf")
        heartbeat_at = time.monotonic() + _HEARTBEAT_SECONDS
        tick_at = time.monotonic() + tick_seconds
        while True:
            with self._changed:
                if self._closed:
                    return
                now = time.monotonic()
                if now >= heartbeat_at:
                    heartbeat_at = now + _HEARTBEAT_SECONDS
                    self._queue_heartbeat()
                if now >= tick_at:
                    tick_at = now + tick_seconds
                    self._queue_tick()
                if not (frames := self._urgent or self._tuples):
                    self._changed.wait(min(heartbeat_at, tick_at) - now)
                    continue
                frame = frames.popleft()
            self._process.write(frame)

    def _read_frames(self) -> None:
        try:
            while True:
                message = self._read_command()
                with self._changed:
                    self._handle(message)
                    self._changed.notify_all()
        except Exception as error:
            # Java's reader thread also takes the worker down for any exception at all.
            reason = str(error) if isinstance(error, Fatal) else f"sent a bad command: {error!r}"
            with self._changed:
                if not self._closed:
                    self._fatal = reason
                self._changed.notify_all()

    def _handle(self, message: dict[str, Any]) -> None:
        match message["command"]:
            case "ack":
                self._settle(message.get("id"), "ack", self.acked)
            case "fail":
                self._settle(message.get("id"), "fail", self.failed)
            case "emit":
                anchors = message.get("anchors") or []
                anchors = [anchors] if isinstance(anchors, str) else anchors
                for anchor in anchors:
                    self._require_pending(anchor, "anchored on")
                if answer := self._record_emission(message, anchors):
                    self._urgent.append(answer)
            case "sync":
                self._syncs += 1
            case _:
                self._handle_common(message)  # an unknown command only shows that it is alive

    def _settle(self, tuple_id: Any, outcome: Literal["ack", "fail"], record: list[str]) -> None:
        self._require_pending(tuple_id, f"{outcome}ed")
        if tuple_id not in self._ticks:
            record.append(tuple_id)
        self._outcomes[tuple_id] = outcome

    def _require_pending(self, tuple_id: Any, action: str) -> None:
        if tuple_id not in self._outcomes:
            raise Fatal(f"{action} {tuple_id!r}, which is not the ID of a tuple that it was sent")
        if outcome := self._outcomes[tuple_id]:
            raise Fatal(f"{action} the tuple {tuple_id}, which it had already {outcome}ed")
