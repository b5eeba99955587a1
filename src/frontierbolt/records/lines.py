"""Writes records as JSON lines."""

import json
import math
import mmap
from pathlib import Path

import msgspec

from frontierbolt.parse.page import Page
from frontierbolt.records.places import open_store
from frontierbolt.records.store import CHECKS_FOLDER
from frontierbolt.status.checks import is_check
from frontierbolt.text import well_formed


class LinesSink:
    def __init__(
        self, place: str | Path, task: str, max_bytes: int, max_seconds: float = math.inf
    ) -> None:
        store = open_store(place)
        self._files = store.appender(task, max_bytes, max_seconds)
        self._checks = store.appender(task, max_bytes, max_seconds, subfolder=CHECKS_FOLDER)

    def write(self, page: Page) -> None:
        try:
            line = msgspec.json.encode(page.record)
        except UnicodeEncodeError:
            text = json.dumps(msgspec.to_builtins(page.record), ensure_ascii=False, allow_nan=False)
            line = well_formed(text).encode()
        files = self._checks if is_check(page.url) else self._files
        files.add(line + b"\n")

    def sync(self) -> None:
        try:
            self._files.sync()
        finally:
            self._checks.sync()

    def close(self) -> None:
        self._files.close()
        self._checks.close()


def whole_length(data: mmap.mmap) -> int:
    """Return the offset at which the last whole line ends."""
    return data.rfind(b"\n") + 1
