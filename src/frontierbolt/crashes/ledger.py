"""The deaths that are counted against pages, in a folder that the tasks on one host share.

Each page has a file, with a line for each death. A death weighs as much as it proves:

| The task had the page in hand, and                        | Weight |
|-----------------------------------------------------------|--------|
| crashed or hung                                           | 2      |
| ended without a trace, which `kill -9` can also do        | 1      |
| had other pages too, or waited for a store that was down  | 0      |

Any death makes the page a suspect. At a weight of 4 it is at fault.
"""

import fcntl
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from frontierbolt.crashes.notes import take_last_notes

PROVEN, UNTRACED, UNPROVEN = 2, 1, 0

_AT_FAULT = 4
_KEEP_SECONDS = 24 * 3600  # after that, a continuous crawl tries the page again
_SUFFIX = ".deaths"
_NO_TRACE = "it exited, was killed, ran out of memory or stopped answering"


class Death(NamedTuple):
    at: float
    weight: int
    how: str


_decode = msgspec.json.Decoder(Death).decode_lines


class Ledger:
    """Holds in `deaths` what was counted up to the last `reading`."""

    def __init__(self, folder: Path) -> None:
        self.deaths: dict[bytes, list[Death]] = {}
        self._folder = folder

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Count the notes of dead tasks, and read all deaths. The block has the folder alone."""
        with (self._folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            for keys, crash in take_last_notes(self._folder):
                self.add(keys, PROVEN if crash else UNTRACED, crash or _NO_TRACE)
            self.deaths = {}
            for path in self._folder.glob("*" + _SUFFIX):
                with suppress(FileNotFoundError):  # another task has just cleared the page
                    if deaths := _recent_deaths(path):
                        self.deaths[bytes.fromhex(path.stem)] = deaths
                    else:
                        path.unlink()
            yield

    def add(self, keys: Collection[bytes], weight: int, how: str) -> None:
        """Count a death against the pages that were in hand."""
        death = Death(time.time(), weight if len(keys) == 1 else UNPROVEN, how)
        for key in keys:
            with self._path(key).open("ab") as file:
                file.write(msgspec.json.encode(death) + b"\n")

    def clear(self, key: bytes) -> None:
        if key in self.deaths and self.verdict(key) is None:
            del self.deaths[key]
            self._path(key).unlink(missing_ok=True)

    def weight(self, key: bytes) -> int:
        oldest = time.time() - _KEEP_SECONDS
        return sum(death.weight for death in self.deaths.get(key, ()) if death.at > oldest)

    def verdict(self, key: bytes) -> str | None:
        """Return what the page did, if it is at fault."""
        if self.weight(key) < _AT_FAULT:
            return None
        deaths = self.deaths[key]
        return f"the process died {len(deaths)} times on this page ({deaths[-1].how})"

    def mark_store_up(self, key: bytes) -> None:
        """Note that the store with this key has just stored something."""
        self._path(key).with_suffix(".up").touch()

    def was_store_up(self, store: bytes, page: bytes) -> bool:
        """Return whether the store has stored anything since the page's first death."""
        mark = self._path(store).with_suffix(".up")
        deaths = self.deaths.get(page)
        return bool(deaths and mark.exists() and mark.stat().st_mtime > deaths[0].at)

    def _path(self, key: bytes) -> Path:
        return self._folder / (key.hex() + _SUFFIX)


def _recent_deaths(path: Path) -> list[Death]:
    try:
        return [
            each for each in _decode(path.read_bytes()) if each.at > time.time() - _KEEP_SECONDS
        ]
    except msgspec.DecodeError:  # the disk was full. Counting starts again
        return []
