"""A task's note of the pages that it has in hand.

The note is a memory-mapped file, so writing it takes no system call. It has a slot for each thread
that handles pages: a count, and that many keys. After the slots comes Python's report of a crash,
if there was one. The task locks the file, so a note that is not locked is a dead task's.
"""

import faulthandler
import fcntl
import hashlib
import mmap
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

SLOTS = 2

_KEY_BYTES = 8
_MAX_KEYS = 2047  # in a slot. The rest of a larger batch are found once these have been cleared
_SLOT_BYTES = (1 + _MAX_KEYS) * _KEY_BYTES
_SUFFIX = ".note"
_CRASH = re.compile(r"Fatal Python error: (.*)")
_INNERMOST_FRAME = re.compile(r'Current thread .*\n\s*File "(?:.*/)?(.*)", (line .*)')


def key_of(place: str, url: str) -> bytes:
    """Return the short name under which a page is known in one place."""
    text = f"{place}\n{url}".encode(errors="surrogatepass")
    return hashlib.blake2b(text, digest_size=_KEY_BYTES).digest()


class Note:
    """This process's note."""

    def __init__(self, folder: Path) -> None:
        descriptor, self._path = tempfile.mkstemp(_SUFFIX, dir=folder)
        fcntl.lockf(descriptor, fcntl.LOCK_EX)  # unlike flock, no child process inherits this
        os.write(descriptor, bytes(SLOTS * _SLOT_BYTES))  # or a full disk would be a SIGBUS later
        self._memory = mmap.mmap(descriptor, 0)
        faulthandler.enable(descriptor)

    def write(self, slot: int, keys: Sequence[bytes]) -> None:
        kept = keys[:_MAX_KEYS]
        data = len(kept).to_bytes(_KEY_BYTES) + b"".join(kept)
        self._memory[slot * _SLOT_BYTES : slot * _SLOT_BYTES + len(data)] = data

    def remove(self) -> None:
        Path(self._path).unlink(missing_ok=True)


class LastNote(NamedTuple):
    """What a dead task had in hand, and how it crashed, if Python was able to say."""

    keys: set[bytes]
    crash: str | None


def take_last_notes(folder: Path) -> Iterator[LastNote]:
    """Read and remove the notes of dead tasks. Do not call this once the process has a note."""
    for path in folder.glob("*" + _SUFFIX):
        try:
            with path.open("r+b") as file:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                data = file.read()
            path.unlink()
        except (BlockingIOError, PermissionError, FileNotFoundError):  # its task did not die
            continue
        yield LastNote(
            set(_keys(data)), _crash(data[SLOTS * _SLOT_BYTES :].decode(errors="replace"))
        )


def _keys(data: bytes) -> Iterator[bytes]:
    for slot in range(0, SLOTS * _SLOT_BYTES, _SLOT_BYTES):
        count = min(int.from_bytes(data[slot : slot + _KEY_BYTES]), _MAX_KEYS)
        for number in range(1, count + 1):
            yield data[slot + number * _KEY_BYTES :][:_KEY_BYTES]


def _crash(report: str) -> str | None:
    """Shorten a report to one line, such as "Segmentation fault at mine.py, line 9 in extract"."""
    if not (crash := _CRASH.search(report)):
        return None
    frame = _INNERMOST_FRAME.search(report)
    return f"{crash[1]} at {frame[1]}, {frame[2]}" if frame else crash[1]
