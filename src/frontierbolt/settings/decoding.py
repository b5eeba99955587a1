"""Files that people wrote, as lines of text, whatever saved them."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from typing import IO

from frontierbolt.errors import FrontierboltError

# Twice the largest item that a frontier accepts, to leave room for JSON's escapes.
MAX_LINE = 8 * 1024 * 1024

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16, whose mark it starts with
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a workbook: unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Office document: save it as CSV or plain text",
    b"{\\rtf": "rich text: save it as plain text",
    b"%PDF-": "a PDF: save its text in a plain file",
    b"BZh91AY": "compressed with bzip2: unpack it first",
    b"\xfd7zXZ": "compressed with xz: unpack it first",
    b"\x28\xb5\x2f\xfd": "compressed with zstd: unpack it first",
}
_UNDECODED = re.compile("[\udc80-\udcff]")


def read_lines(stream: IO[bytes], name: str) -> Iterator[str]:
    """Yield lines without their endings. One over MAX_LINE is cut to that length."""
    try:
        text = _as_text(stream, name)
        while line := text.readline(MAX_LINE):
            rest = line
            while len(rest) == MAX_LINE and not rest.endswith("\n"):
                rest = text.readline(MAX_LINE)
            if not line.isascii():
                line = _mend(line)
            yield line.rstrip("\n")
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise FrontierboltError(f"{name} is a damaged or cut-off gzip file: {error}") from error


def _as_text(stream: IO[bytes] | gzip.GzipFile, name: str) -> io.TextIOWrapper:
    head = b""
    while len(head) < 8 and (more := stream.read(8 - len(head))):
        head += more
    whole = io.BufferedReader(_Rewound(head, stream))
    if head.startswith(b"\x1f\x8b"):
        return _as_text(gzip.GzipFile(fileobj=whole), name)
    for magic, what in _NOT_TEXT.items():
        if head.startswith(magic):
            raise FrontierboltError(f"{name} is {what}")
    if wide := _wide_encoding(head):
        return io.TextIOWrapper(whole, wide, errors="replace")
    return io.TextIOWrapper(whole, "utf-8", errors="surrogateescape")


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero byte that goes with each ASCII letter.
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if odd >= 2 and not even:
        return "utf-16-le"
    if even >= 2 and not odd:
        return "utf-16-be"
    return None


def _mend(line: str) -> str:
    # Line by line, because the first byte that is not UTF-8 may come after millions that are.
    if _UNDECODED.search(line):
        line = line.encode("utf-8", "surrogateescape").decode("cp1252", "replace")
    return line.lstrip("\ufeff")  # on any line, since files get concatenated


class _Rewound(io.RawIOBase):
    """A stream with its first bytes put back, which a pipe cannot do by seeking."""

    def __init__(self, head: bytes, rest: IO[bytes] | gzip.GzipFile) -> None:
        self._head = io.BytesIO(head)
        # `read1` returns what a slow pipe has so far, where `read` would wait for a full buffer.
        self._read = getattr(rest, "read1", rest.read)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._head.read(len(buffer)) or self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
