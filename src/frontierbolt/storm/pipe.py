"""Storm's multilang pipe, read and written in chunks.

pystorm reads a line at a time and flushes twice for each frame, which costs more than everything
else that the updater does for a tuple.
"""

import json
import os
import select
import sys
import threading
from collections import deque
from collections.abc import Iterable
from typing import Any

import msgspec
from pystorm.exceptions import StormWentAwayError

from frontierbolt.text import well_formed

_END = b"\nend\n"
_CHUNK_BYTES = 256 * 1024

_encode = msgspec.json.Encoder().encode
_encode_lines = msgspec.json.Encoder().encode_lines
_decode = msgspec.json.Decoder().decode

SYNC = _encode({"command": "sync"}) + _END


class _Ack(msgspec.Struct, tag_field="command", tag="ack", gc=False):
    id: str


def frame(message: dict[str, Any]) -> bytes:
    """Encode a message, or raise TypeError where pystorm would drop it silently."""
    try:
        return _encode(message) + _END
    except UnicodeEncodeError:
        # Java would turn a lone surrogate into "?", which changes the meaning of a URL.
        text = json.dumps(msgspec.to_builtins(message), ensure_ascii=False, allow_nan=False)
        return well_formed(text).encode() + _END


def ack_frames(tuple_ids: Iterable[str]) -> bytes:
    return _encode_lines(list(map(_Ack, tuple_ids))).replace(b"\n", _END)


def _parse_all(frames: bytearray) -> Iterable[Any]:
    try:
        messages: list[Any] = _decode(b"[" + frames.replace(_END, b",") + b"]")
    except (msgspec.DecodeError, UnicodeDecodeError):
        return map(_parse, frames.split(_END))
    return messages


def _parse(document: bytearray) -> Any:
    try:
        return _decode(document)
    except (msgspec.DecodeError, UnicodeDecodeError):  # Java also writes NaN and lone surrogates
        return json.loads(document.decode(errors="replace"), strict=False)


class Pipe:
    """The connection to Storm. Any thread may write, and only the main thread reads."""

    def __init__(self, input_fd: int, output_fd: int) -> None:
        self.input_fd = input_fd
        self.inbox: deque[Any] = deque()
        self._output_fd = output_fd
        self._partial = bytearray()
        self._outbox: deque[bytes] = deque()
        self._write_lock = threading.Lock()
        self.queue = self._outbox.append  # adds a frame for the next flush

    def receive(self) -> None:
        """Move the whole frames of one chunk to the inbox, if anything has arrived."""
        try:
            chunk = os.read(self.input_fd, _CHUNK_BYTES)
        except BlockingIOError:  # the event loop has made the descriptor non-blocking
            return
        if not chunk:
            raise StormWentAwayError
        searched = max(0, len(self._partial) - len(_END))
        self._partial += chunk
        if self._partial.find(_END, searched) >= 0:
            frames, _, self._partial = self._partial.rpartition(_END)
            self.inbox.extend(_parse_all(frames))

    def has_input(self) -> bool:
        return bool(self.inbox or select.select([self.input_fd], [], [], 0)[0])

    def flush(self) -> None:
        with self._write_lock:
            frames = [self._outbox.popleft() for _ in range(len(self._outbox))]
            unwritten = memoryview(b"".join(frames))
            try:
                while unwritten:
                    unwritten = unwritten[os.write(self._output_fd, unwritten) :]
            except BrokenPipeError:
                raise StormWentAwayError from None

    def read_message(self) -> Any:
        while not self.inbox:
            self.flush()
            select.select([self.input_fd], [], [])
            self.receive()
        return self.inbox.popleft()


def claim_standard_streams() -> tuple[Pipe, int]:
    """Move Storm's pipe to private descriptors, out of reach of `print` and of C libraries.

    Returns the pipe, and a descriptor from which to read what is written to standard output.
    """
    pipe = Pipe(os.dup(0), os.dup(1))
    stray_output, replacement_output = os.pipe()
    for descriptor, replacement in (0, os.open(os.devnull, os.O_RDONLY)), (1, replacement_output):
        os.dup2(replacement, descriptor)
        os.close(replacement)
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(line_buffering=True, errors="backslashreplace")
    return pipe, stray_output
