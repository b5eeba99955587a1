"""Writes records as JSON lines."""

import json
import mmap
from pathlib import Path

import msgspec

from frontierbolt.parse.page import Page
from frontierbolt.records.files import RotatingFiles
from frontierbolt.text import well_formed

SUFFIX = ".jsonl"


class LinesSink:
    def __init__(self, folder: Path, task: str, max_bytes: int) -> None:
        self._files = RotatingFiles(folder, task, SUFFIX, max_bytes)

    def write(self, page: Page) -> None:
        try:
            line = msgspec.json.encode(page.record)
        except UnicodeEncodeError:
            text = json.dumps(msgspec.to_builtins(page.record), ensure_ascii=False, allow_nan=False)
            line = well_formed(text).encode()
        self._files.add(line + b"\n")

    def sync(self) -> None:
        self._files.sync()

    def close(self) -> None:
        self._files.close()


def whole_length(data: mmap.mmap) -> int:
    """Return the offset at which the last whole line ends."""
    return data.rfind(b"\n") + 1
