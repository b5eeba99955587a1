"""A stand-in for Storm's ShellSpout."""

import time
from collections.abc import Collection, Mapping
from typing import Any

from frontierbolt.testing._host import WAIT_SECONDS, Emission, Host
from frontierbolt.testing._process import Fatal, encode

_IDLE_SECONDS = 0.001  # what Storm sleeps after a `next` that emits nothing


class SpoutHost(Host):
    """Runs a spout as Storm would, and raises WorkerDied for whatever would kill the worker.

    `component` is a class or its dotted name. `subscribed` names the output streams that have a
    reader (all of them by default). `pending` lists the message IDs not yet acked or failed.

    The protocol is lock-step, so the spout is asked for tuples only inside `next`, `take`, `wait`
    and `run_for`. It starts activated.
    """

    def __init__(
        self,
        component: type | str,
        *,
        config: Mapping[str, Any] | None = None,
        subscribed: Collection[str] | None = None,
        task_index: int = 0,
        task_count: int = 1,
    ) -> None:
        self.pending: list[Any] = []
        self._active = False
        self._taken = 0
        super().__init__(component, {}, config, subscribed, task_index, task_count)

    def next(self) -> list[Emission]:
        """Ask once for tuples, unless deactivated or at `topology.max.spout.pending`."""
        self._check()
        before = len(self.emitted)
        limit = self._conf["topology.max.spout.pending"]
        if self._active and not (limit and len(self.pending) >= int(limit)):
            self._command("next")
        return self.emitted[before:]

    def take(self, count: int, timeout: float = WAIT_SECONDS) -> list[Emission]:
        """Wait for the next `count` emissions that no earlier `take` has returned."""
        end = self._taken + count
        self.wait(lambda: len(self.emitted) >= end, timeout)
        self._taken = end
        return self.emitted[end - count : end]

    def ack(self, message_id: Any) -> None:
        self._settle("ack", message_id)

    def fail(self, message_id: Any) -> None:
        """Fail a tuple. A tuple that times out looks the same to a spout."""
        self._settle("fail", message_id)

    def activate(self) -> None:
        self._active = True
        self._command("activate")

    def deactivate(self) -> None:
        self._active = False
        self._command("deactivate")

    def _settle(self, command: str, message_id: Any) -> None:
        if message_id not in self.pending:
            raise ValueError(f"{message_id!r} is not the ID of a pending tuple")
        self.pending.remove(message_id)
        self._command(command, id=message_id)

    def _start(self) -> None:
        self.activate()

    def _step(self) -> None:
        if not self.next():
            time.sleep(_IDLE_SECONDS)

    def _last_look(self) -> None:
        try:
            self._read_unasked()
        except Fatal as fatal:
            self._die(str(fatal))

    def _command(self, command: str, **arguments: Any) -> None:
        self._check()
        try:
            self._read_unasked()
            self._process.write(encode({"command": command, **arguments}))
            while (message := self._read_command())["command"] != "sync":
                self._handle(message)
        except Fatal as fatal:
            self._die(str(fatal))

    def _read_unasked(self) -> None:
        while (message := self._process.read(0)) is not None:
            if message.get("command") == "sync":
                # Storm survives this, but from then on takes each reply for the next command's.
                raise Fatal("sent a sync that answers no command")
            self._handle({"command": None, **message})

    def _handle(self, message: dict[str, Any]) -> None:
        if message["command"] == "emit":
            if answer := self._record_emission(message, anchors=()):
                self._process.write(answer)
            if message.get("id") is not None:
                self.pending.append(message["id"])
        elif not self._handle_common(message):
            raise Fatal(f"sent the command {message['command']!r}, which a spout may not")
