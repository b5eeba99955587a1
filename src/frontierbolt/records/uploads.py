"""The objects that a task uploads, and which of its WARC objects can be joined. No I/O."""

import re
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

from frontierbolt.records.files import new_stem
from frontierbolt.records.store import WARC_SUFFIX, StoredFile, gzipped, is_gzipped

_GZIP_LEVEL = 3  # `compact` compresses harder
_MERGED_BYTES = 256 * 2**20
_ARCHIVE = re.compile(rf"(\d{{8}}T\d{{6}}-\w+-\w{{6}})-(\d{{8}})(?:-(\d{{8}}))?{WARC_SUFFIX}")


class Uploads:
    """Objects named `START-TASK-RANDOM-NUMBER.SUFFIX`, one for each sync. All are gzipped."""

    def __init__(
        self,
        put: Callable[[str, bytes], None],
        subfolder: str,
        task: str,
        suffix: str,
        preamble: Callable[[str], bytes],
    ) -> None:
        self._put = put
        self._stem = PurePosixPath(subfolder, new_stem(task))
        self._compresses = not is_gzipped(suffix)
        self._suffix = f"{suffix}.gz" if self._compresses else suffix
        self._preamble = preamble
        self._buffer: list[bytes] = []
        self._number = 0

    def add(self, record: bytes) -> None:
        self._buffer.append(record)

    def sync(self) -> None:
        records, self._buffer = self._buffer, []
        if records:
            self._number += 1  # even after a failure, since that upload may yet arrive
            name = f"{self._stem}-{self._number:08}{self._suffix}"
            content = b"".join([self._preamble(name), *records])
            if self._compresses:
                content = b"".join(gzipped([content], _GZIP_LEVEL))
            self._put(name, content)

    def close(self) -> None:
        pass


class _Archive(NamedTuple):
    stem: str
    first: int
    last: int
    file: StoredFile


def plan_merges(files: Iterable[StoredFile]) -> tuple[list[str], dict[str, list[str]]]:
    """Return the WARC objects that a merged one already holds, and the parts of each new one.

    A merged object is named `STEM-FIRST-LAST`, so the parts that a kill leaves can be told.
    """
    archives = [
        _Archive(match[1], int(match[2]), int(match[3] or match[2]), file)
        for file in files
        if (match := _ARCHIVE.fullmatch(file.name))
    ]
    copies: list[str] = []
    groups: list[list[_Archive]] = []
    size = 0
    for archive in sorted(archives, key=lambda each: (each.stem, each.first, -each.last)):
        before = groups[-1][-1] if groups and groups[-1][-1].stem == archive.stem else None
        if before and archive.last <= before.last:
            copies.append(archive.file.name)
        elif before and archive.first == before.last + 1 and size < _MERGED_BYTES:
            groups[-1].append(archive)
            size += archive.file.size
        else:
            groups.append([archive])
            size = archive.file.size
    return copies, {
        f"{group[0].stem}-{group[0].first:08}-{group[-1].last:08}{WARC_SUFFIX}": [
            archive.file.name for archive in group
        ]
        for group in groups
        if len(group) > 1
    }
