"""A URLFrontier on a loopback port that misbehaves as a test tells it to."""

import contextlib
import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, Self

import grpc

from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.testing._store import Item, MemoryStore

Rpc = Literal["GetURLs", "PutURLs", "PutDiscovered"]
_RPCS = ("GetURLs", "PutURLs", "PutDiscovered")
_MAX_CALLS = 64

# What a stream has yet to send: acks, and finally the status code that ends it.
Replies = queue.SimpleQueue[pb.AckMessage | pb.BatchAck | grpc.StatusCode]


def _status_code(name: str) -> grpc.StatusCode:
    if name not in grpc.StatusCode.__members__:
        raise ValueError(f"{name!r} is not a gRPC status code, such as 'UNAVAILABLE' or 'OK'")
    return grpc.StatusCode[name]


class Message:
    """A write that arrived: one item on PutURLs, or a batch on PutDiscovered.

    Any thread may answer it, at any time and any number of times.
    """

    def __init__(
        self, request: pb.URLItem | pb.DiscoveredBatch, store: MemoryStore, outbox: Replies
    ):
        self.id: str = request.ID
        self.rpc: Rpc = "PutURLs"
        if isinstance(request, pb.DiscoveredBatch):
            self.rpc = "PutDiscovered"
            self.items = [Item._from_info(info) for info in request.items]
        elif request.HasField("known"):
            self.items = [Item._from_info(request.known.info, request.known.refetchable_from_date)]
        else:
            self.items = [Item._from_info(request.discovered.info)]
        self._store = store
        self._outbox = outbox

    def __repr__(self) -> str:
        return f"<Message {self.id!r} on {self.rpc}: {[item.url for item in self.items]!r:.200}>"

    def ack(self, statuses: list[str] | None = None, *, id: str | None = None) -> None:
        """Store the items and answer normally, or answer with these statuses and this ID.

        Statuses are "OK", "SKIPPED" or "FAIL", and only items answered "OK" are stored. A batch's
        list may have the wrong length.
        """
        if statuses is None:
            statuses = ["OK" if self._store.put(item) else "SKIPPED" for item in self.items]
        else:
            for item, status in zip(self.items, statuses, strict=self.rpc == "PutURLs"):
                if status == "OK":
                    self._store.put(item)
        codes = [pb.AckMessage.Status.Value(status) for status in statuses]
        ack_id = self.id if id is None else id
        if self.rpc == "PutDiscovered":
            self._outbox.put(pb.BatchAck(ID=ack_id, statuses=codes))
        else:
            self._outbox.put(pb.AckMessage(ID=ack_id, status=codes[0]))

    def fail(self) -> None:
        """Answer FAIL for every item."""
        self.ack(["FAIL"] * len(self.items))

    def end_stream(self, code: str = "UNAVAILABLE") -> None:
        """End the stream that this message came on, with any gRPC status code, "OK" included."""
        self._outbox.put(_status_code(code))


class ScriptedFrontier:
    """Serves GetURLs, PutURLs and PutDiscovered from memory, at `address`.

    `script` is called with each Message, on its stream's thread, and may be replaced at any time.
    The default acks it; None leaves it for the test to answer. `messages` lists what arrived, and
    `calls` names each RPC that was started.
    """

    def __init__(self, script: Callable[[Message], object] | None = Message.ack) -> None:
        self.script = script
        self.messages: list[Message] = []
        self.calls: list[Rpc] = []
        self._store = MemoryStore()
        self._changed = threading.Condition()  # guards the next three
        self._refusals: dict[str, grpc.StatusCode] = {}
        self._stalled: set[str] = set()
        self._open_streams: set[Replies] = set()
        self._script_error: BaseException | None = None
        self._running = contextlib.ExitStack()
        self._port = 0
        self.start()

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self._port}"

    @property
    def received(self) -> list[Item]:
        """Every item of every message, whatever the answer was."""
        return [item for message in self.messages for item in message.items]

    @property
    def stored(self) -> dict[str, Item]:
        """What the frontier holds, by URL."""
        return self._store.by_url()

    def add(self, *items: Item) -> None:
        """Store items directly, for GetURLs to serve."""
        for item in items:
            self._store.put(item)

    def expire_leases(self) -> None:
        self._store.expire_leases()

    def refuse(self, rpc: Rpc, code: str = "UNAVAILABLE") -> None:
        """End each new call of this RPC at once. "UNIMPLEMENTED" imitates an older server."""
        with self._changed:
            self._refusals[self._known(rpc)] = _status_code(code)

    def stall(self, rpc: Rpc) -> None:
        """Stop reading and answering this RPC, so that its senders back up."""
        with self._changed:
            self._stalled.add(self._known(rpc))

    def mend(self) -> None:
        """Undo every `refuse` and `stall`."""
        with self._changed:
            self._refusals.clear()
            self._stalled.clear()
            self._changed.notify_all()

    def end_streams(self, code: str = "UNAVAILABLE") -> None:
        """End every open PutURLs and PutDiscovered stream, and keep the connections."""
        with self._changed:
            for outbox in self._open_streams:
                outbox.put(_status_code(code))

    def start(self) -> None:
        """Listen again, on the same port and with the same URLs. Leases are forgotten."""
        handlers: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            "GetURLs": grpc.unary_stream_rpc_method_handler(
                self._get_urls, pb.GetParams.FromString, pb.URLInfo.SerializeToString
            ),
            "PutURLs": grpc.stream_stream_rpc_method_handler(
                lambda requests, context: self._take_writes("PutURLs", requests, context),
                pb.URLItem.FromString,
                pb.AckMessage.SerializeToString,
            ),
            "PutDiscovered": grpc.stream_stream_rpc_method_handler(
                lambda requests, context: self._take_writes("PutDiscovered", requests, context),
                pb.DiscoveredBatch.FromString,
                pb.BatchAck.SerializeToString,
            ),
        }
        threads = ThreadPoolExecutor(_MAX_CALLS, "scripted-frontier")
        server = grpc.server(
            threads,
            [grpc.method_handlers_generic_handler("urlfrontier.URLFrontier", handlers)],
            options=[("grpc.so_reuseport", 0)],
        )
        self._port = server.add_insecure_port(self.address)
        self._store.expire_leases()
        server.start()
        self._running.enter_context(threads)
        self._running.callback(lambda: server.stop(None).wait())

    def stop(self) -> None:
        """Drop every connection and stop listening. Raises what the script raised, if anything."""
        self._running.close()
        error, self._script_error = self._script_error, None
        if error is not None:
            raise error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.stop()

    @staticmethod
    def _known(rpc: Rpc) -> Rpc:
        if rpc not in _RPCS:
            raise ValueError(f"{rpc!r} is not one of {', '.join(_RPCS)}")
        return rpc

    def _admit(self, rpc: Rpc, context: grpc.ServicerContext) -> bool:
        self.calls.append(rpc)
        context.add_callback(self._wake)
        if (code := self._refusals.get(rpc)) is not None:
            context.set_code(code)
        return code is None

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _wait_while_stalled(self, rpc: Rpc, context: grpc.ServicerContext) -> bool:
        """Return False if the call ended meanwhile."""
        with self._changed:
            self._changed.wait_for(lambda: rpc not in self._stalled or not context.is_active())
        return context.is_active()

    def _get_urls(
        self, request: pb.GetParams, context: grpc.ServicerContext
    ) -> Iterator[pb.URLInfo]:
        if self._admit("GetURLs", context) and self._wait_while_stalled("GetURLs", context):
            yield from (item._to_info() for item in self._store.lease(request))

    def _take_writes(
        self, rpc: Rpc, requests: Iterator[Any], context: grpc.ServicerContext
    ) -> Iterator[Any]:
        outbox: Replies = queue.SimpleQueue()
        if not self._admit(rpc, context):
            return
        if not context.add_callback(lambda: outbox.put(grpc.StatusCode.CANCELLED)):
            return  # the call has already ended
        with self._changed:
            self._open_streams.add(outbox)
        try:
            arguments = (rpc, requests, context, outbox)
            threading.Thread(target=self._read_writes, args=arguments, daemon=True).start()
            while not isinstance(reply := outbox.get(), grpc.StatusCode):
                yield reply
            context.set_code(reply)
        finally:
            with self._changed:
                self._open_streams.remove(outbox)

    def _read_writes(
        self, rpc: Rpc, requests: Iterator[Any], context: grpc.ServicerContext, outbox: Replies
    ) -> None:
        with contextlib.suppress(grpc.RpcError):  # the call has ended
            for request in requests:
                if not self._wait_while_stalled(rpc, context):
                    return
                self._receive(Message(request, self._store, outbox))
            outbox.put(grpc.StatusCode.OK)

    def _receive(self, message: Message) -> None:
        script = self.script  # read first: a test that sees the message may then replace it
        self.messages.append(message)
        try:
            if script is not None:
                script(message)
        except BaseException as error:
            self._script_error = self._script_error or error
            message.end_stream("INTERNAL")
