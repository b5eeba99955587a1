"""The file in which a crawl folder keeps its dropped URLs, in the form of `list --json`."""

import fcntl
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from frontierbolt.client.admin import StoredUrl
from frontierbolt.records.files import replace_file
from frontierbolt.runner.plan.core import Entry
from frontierbolt.seeds.items import from_json, to_json


class DroppedUrls:
    """Hold `locked` while changing the file: `forget` may run beside a crawl."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __iter__(self) -> Iterator[Entry]:
        with suppress(FileNotFoundError), self._path.open(errors="replace") as file:
            for line in file:
                with suppress(ValueError):  # a blank line, or a partial one whose URL is queued
                    seed = from_json(str(self._path), line.strip())
                    yield Entry(seed.url, seed.due or 0, seed.metadata, seed.key)

    def by_url(self) -> dict[str, Entry]:
        """Return each URL as it was last dropped."""
        return {entry.url: entry for entry in self}

    @contextmanager
    def locked(self) -> Iterator[None]:
        folder = os.open(self._path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)

    def add(self, entries: Iterable[Entry]) -> None:
        with self._path.open("ab") as file:
            file.write(b"\n" + _lines(entries))  # the first byte ends a line that a crash cut short
            file.flush()
            os.fsync(file.fileno())

    def replace(self, entries: Iterable[Entry]) -> None:
        replace_file(self._path, _lines(entries))


def _lines(entries: Iterable[Entry]) -> bytes:
    stored = (StoredUrl(each.url, each.key, "", each.due, 0, each.metadata) for each in entries)
    return "".join(f"{json.dumps(to_json(each))}\n" for each in stored).encode()
