"""Prints text safely, since it may come from any page on the web."""

import os
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TextIO

from frontierbolt.text import UNPRINTABLE


def plain(text: str) -> str:
    """Escape control characters, so that the text is one line and cannot control a terminal."""
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def note(text: str) -> None:
    """Print one line on standard error."""
    try:
        print(plain(text), file=sys.stderr, flush=True)
    except BrokenPipeError:  # nobody is listening, but the work must go on
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Redirect a stream to /dev/null, so that the interpreter's last flush of it cannot fail."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def moment(epoch_seconds: float) -> str:
    try:
        return f"{datetime.fromtimestamp(epoch_seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"
    except (OverflowError, OSError, ValueError):  # another client stored milliseconds, say
        return f"epoch second {epoch_seconds}"


def print_table(rows: Sequence[Sequence[str | int]], *, max_width: int = 48) -> None:
    """Align columns, numbers to the right. A cell over `max_width` pushes only its own row."""
    cells = [[f"{c:,}" if isinstance(c, int) else plain(c) for c in row] for row in rows]
    widths = [min(max(map(len, column)), max_width) for column in zip(*cells, strict=True)]
    aligners = [str.rjust if isinstance(cell, int) else str.ljust for cell in rows[-1]]
    for row in cells:
        parts = zip(aligners, row, widths, strict=True)
        print("  ".join(align(cell, width) for align, cell, width in parts).rstrip())
