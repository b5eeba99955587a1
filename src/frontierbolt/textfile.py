"""Reads the text files that users write: seeds and settings."""

import codecs
import gzip
import io
import json
import zlib
from collections.abc import Iterator
from typing import Any

from frontierbolt.errors import FrontierboltError

# Twice the largest item that a frontier accepts, to leave room for JSON's escapes.
MAX_LINE = 8 * 1024 * 1024

_GZIP = b"\x1f\x8b"
# Zip (which includes workbooks), older Office files, rich text, PDF, bzip2, xz and zstd.
_NOT_TEXT = (b"PK\3\4", b"\xd0\xcf\x11", b"{\\rtf", b"%PDF", b"BZh9", b"\xfd7zX", b"(\xb5/\xfd")


def _as_cp1252(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("frontierbolt.cp1252", _as_cp1252)


def read_lines(file: io.BufferedReader, name: str) -> Iterator[str]:
    """Yield the lines of a Unicode or Windows-1252 file, which may be gzipped, cut to MAX_LINE."""
    try:
        data = gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP) else file
        if (start := data.peek(8)).startswith(_NOT_TEXT):
            raise FrontierboltError(f"{name} is not text: unpack it, or save it as CSV or text")
        encoding = json.detect_encoding(start)
        errors = "frontierbolt.cp1252" if encoding.startswith("utf-8") else "replace"
        with io.TextIOWrapper(data, encoding, errors) as text:
            while line := text.readline(MAX_LINE):
                rest = line
                while len(rest) == MAX_LINE and not rest.endswith("\n"):
                    rest = text.readline(MAX_LINE)
                yield line.rstrip("\n").lstrip("\ufeff")  # concatenated files have several BOMs
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise FrontierboltError(f"{name} is a damaged or cut-off gzip file: {error}") from error
