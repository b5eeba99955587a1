"""A streamparse bolt that settles its tuples later, and cannot kill its worker by mistake."""

import binascii
import threading
import time
from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from pystorm.exceptions import StormWentAwayError
from streamparse import Bolt, Tuple

from frontierbolt.settings.storm import StormSettings
from frontierbolt.storm.component import LoopComponent
from frontierbolt.storm.pipe import SYNC, ack_frames, frame

_HEARTBEAT_SECONDS = 0.5
_MIN_HANG_SECONDS = 60.0

_Result = TypeVar("_Result")


class LoopBolt(LoopComponent, Bolt):
    """A bolt that runs on an event loop. An exception in `process` fails that tuple alone.

    A second ack, and an anchor on a settled tuple, are ignored. Storm would kill the worker.
    """

    auto_ack = auto_anchor = auto_fail = False

    def __init__(self, serializer: str = "json") -> None:
        super().__init__(serializer)
        self._unsettled: set[str] = set()
        self._intake_paused = False
        self._value_types: dict[tuple[str, str], Any] = {}  # a named tuple for each stream

    def _accepts_input(self) -> bool:
        """Return whether to read another tuple. Compute it from the work that is pending."""
        return True

    def _process(self, tup: Tuple) -> None:
        self.process(tup)

    def _process_run(self) -> None:
        """Called before each `process`. It may use `_take_while` to handle many tuples at once."""

    def _take_while(self, read: Callable[[Any], _Result | None]) -> Iterator[tuple[str, _Result]]:
        """Take waiting tuples until `read` returns None for one's values. Yield IDs and results.

        The values are named, but not padded: reading one that is missing raises IndexError.
        """
        inbox, value_types = self._pipe.inbox, self._value_types
        while inbox and type(message := inbox[0]) is dict:
            named = value_types.get((message["comp"], message["stream"]))
            if named is None or (result := read(tuple.__new__(named, message["tuple"]))) is None:
                return
            inbox.popleft()
            self._unsettled.add(message["id"])
            yield message["id"], result

    def _input_drained(self) -> None:
        """Called when every tuple of a chunk has been processed."""

    def _update_intake(self) -> None:
        """Stop or resume reading, as `_accepts_input` says. Call it whenever work finishes.

        Not reading is the only back-pressure that Storm understands.
        """
        paused = not self._accepts_input()
        if paused and not self._intake_paused:
            self._loop.remove_reader(self._pipe.input_fd)
        elif self._intake_paused and not paused:
            self._loop.add_reader(self._pipe.input_fd, self._on_readable)
            self._loop.call_soon(self._handle_input)
        self._intake_paused = paused

    def _is_subscribed(self, stream: str) -> bool:
        return bool(self.context.get("stream->target->grouping", {}).get(stream))

    def ack(self, tup: Tuple | str) -> None:
        self._settle("ack", tup)

    def fail(self, tup: Tuple | str) -> None:
        self._settle("fail", tup)

    def emit(  # type: ignore[override]  # as pystorm's Bolt differs from its Component
        self,
        tup: list[Any] | tuple[Any, ...],
        stream: str | None = None,
        anchors: Iterable[Tuple | str] | None = None,
        direct_task: int | None = None,
        need_task_ids: bool = False,
    ) -> Any:
        ids = [anchor if isinstance(anchor, str) else anchor.id for anchor in anchors or ()]
        live = [anchor for anchor in ids if anchor in self._unsettled]
        return super().emit(tup, stream, live, direct_task, need_task_ids)

    def _ack_all(self, tuple_ids: Sequence[str]) -> None:
        """Ack tuples that are all different, without calling `ack`."""
        self._pipe.queue(ack_frames(filter(self._unsettled.__contains__, tuple_ids)))
        self._unsettled.difference_update(tuple_ids)
        self._flush_soon()

    def _settle(self, command: str, tup: Tuple | str) -> None:
        tuple_id = tup if isinstance(tup, str) else tup.id
        try:
            self._unsettled.remove(tuple_id)
        except KeyError:
            return
        self._pipe.queue(frame({"command": command, "id": tuple_id}))
        if not self._flush_scheduled:
            self._flush_soon()

    def _setup_component(self, storm_conf: dict[str, Any], context: dict[str, Any]) -> None:
        # pystorm crashes on a field name that is not an identifier, even in a stream nobody reads.
        sources = context.get("source->stream->fields", {})
        super()._setup_component(storm_conf, context | {"source->stream->fields": {}})
        self.context = context
        for source, streams in sources.items():
            for stream, fields in streams.items():
                self._value_types[source, stream] = namedtuple("Values", fields, rename=True)
        tuple_timeout = StormSettings.read(storm_conf).tuple_timeout_seconds
        self._hang_seconds = max(2 * tuple_timeout, _MIN_HANG_SECONDS)
        threading.Thread(target=self._send_heartbeats, name="heartbeat", daemon=True).start()

    def _handle_input(self) -> None:
        inbox = self._pipe.inbox
        while inbox and not self._intake_paused:
            waiting = len(inbox)
            self._process_run()
            if len(inbox) == waiting:
                self._handle(inbox.popleft())
            self._update_intake()
        if not inbox:
            self._input_drained()
        self._flush_soon()

    def _handle(self, message: Any) -> None:
        if type(message) is not dict:
            return  # task IDs that nobody waited for
        source, stream = message["comp"], message["stream"]
        if stream == "__heartbeat":
            self._pipe.queue(SYNC)
            return
        for position in message.get("bytes", ()):
            message["tuple"][position] = binascii.a2b_base64(message["tuple"][position])
        values = _values(self._value_types.get((source, stream)), message["tuple"])
        tup = tuple.__new__(Tuple, (message["id"], source, stream, message["task"], values))
        self._unsettled.add(tup.id)
        try:
            if stream == "__tick":
                self.process_tick(tup)
                self.ack(tup)
            else:
                self._process(tup)
        except StormWentAwayError:
            raise
        except Exception:
            self._report_exception(f"processing {values!r:.300}")
            self.fail(tup)

    def _on_readable(self) -> None:
        if not self._pipe.inbox:  # read no more while tuples are still waiting
            self._pipe.receive()
        self._handle_input()

    def _send_heartbeats(self) -> None:
        """Tell Storm that the bolt is alive while it is not reading, unless it has hung.

        These writes also detect a dead JVM, which a bolt that is not reading would miss.
        """
        loop_ran, backlog, stuck_seconds = threading.Event(), 0, 0.0
        while True:
            loop_ran.clear()
            self._loop.call_soon_threadsafe(loop_ran.set)
            time.sleep(_HEARTBEAT_SECONDS)
            before, backlog = backlog, len(self._pipe.inbox)
            moving = loop_ran.is_set() or backlog != before
            stuck_seconds = 0.0 if moving else stuck_seconds + _HEARTBEAT_SECONDS
            unread = not loop_ran.is_set() or self._intake_paused or self._pipe.has_input()
            if unread and stuck_seconds < self._hang_seconds:
                try:
                    self._pipe.queue(SYNC)
                    self._pipe.flush()
                except StormWentAwayError:
                    self._exit(2)


def _values(named: type[NamedTuple] | None, values: list[Any]) -> tuple[Any, ...]:
    """Name a tuple's values, after padding or cutting them to fit their stream."""
    if named is None:
        return tuple(values)
    if len(values) != (width := len(named._fields)):
        values = (values + [None] * width)[:width]
    return tuple.__new__(named, values)
