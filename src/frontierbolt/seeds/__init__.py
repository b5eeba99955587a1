"""Reads seeds from files and arguments. Files are streamed."""

import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from frontierbolt.errors import FrontierboltError, SettingsError
from frontierbolt.seeds.items import Rejected, Seed, data_in_row, from_json, new_seed
from frontierbolt.seeds.layout import SeedText, find_seeds
from frontierbolt.seeds.spelling import unwrap
from frontierbolt.settings.secrets import hide_secrets
from frontierbolt.status.data import fields_as_data, with_data
from frontierbolt.status.metadata import Metadata
from frontierbolt.textfile import MAX_LINE, read_lines

__all__ = ["Rejected", "Seed", "SeedFile", "parse_urls"]


def parse_urls(
    arguments: Iterable[str], file_advice: str = "a file of seeds goes after --seeds"
) -> list[Seed]:
    """Return the seeds given on a command line. A wrong one raises `SettingsError`."""
    seeds = []
    for argument in arguments:
        try:
            seeds.append(new_seed("argument", unwrap(argument), {}))
        except ValueError as error:
            hint = f"; {file_advice}" if _is_file(argument) else ""
            raise SettingsError(f"{hide_secrets('seed', argument)!r}: {error}{hint}") from None
    return seeds


def _by_name(fields: Iterable[tuple[str, str]]) -> Metadata:
    values: Metadata = {}
    for name, value in fields:
        values.setdefault(name, []).append(value)
    return values


def _is_file(name: str) -> bool:
    try:
        return Path(name).is_file()
    except OSError:
        return False


class SeedFile:
    """A file, or standard input for `-`. It is opened at once, and read as it is iterated."""

    def __init__(self, path: str | Path, notify: Callable[[str], None]) -> None:
        self._notify = notify
        piped = str(path) == "-"
        self.name = "standard input" if piped else str(path)
        try:
            # Not sys.stdin itself: a thread left waiting on that aborts the interpreter's exit.
            source = sys.stdin.fileno() if piped else path
            self._file = open(source, "rb", closefd=not piped)  # noqa: SIM115
        except OSError as error:
            raise SettingsError(f"cannot read {path}: {error.strerror}") from None
        self._size = 0 if piped else Path(path).stat().st_size

    def share_read(self) -> float | None:
        """Return the share of the file that has been read, or None if its size is unknown."""
        try:
            return self._file.raw.tell() / self._size if self._size else None
        except (ValueError, OSError):  # the thread that reads it has closed it, or is closing it
            return 1.0

    def __iter__(self) -> Iterator[Seed | Rejected]:
        with self._file:
            yield from map(self._parse, find_seeds(read_lines(self._file, self.name), self._note))

    def _note(self, line: int, text: str) -> None:
        self._notify(f"{self.name}, line {line}: {hide_secrets('seed', text)}")

    def _parse(self, entry: SeedText) -> Seed | Rejected:
        where = f"{self.name}, line {entry.line}"
        if entry.text in ("{", "[{"):  # its other lines could be mistaken for seeds
            raise FrontierboltError(f"{where}: JSON must have one object a line, as `jq -c` writes")

        def carry(data: object) -> Metadata:
            try:
                return with_data(data)
            except ValueError as error:
                self._note(entry.line, f"only the URL is kept, since {error}")
                return {}

        if metadata := _by_name(entry.fields):
            carry(metadata)  # for the note: it is the fetcher that makes these fields data
        if entry.cells:
            metadata |= carry(data_in_row(fields_as_data(_by_name(entry.cells))))
        try:
            if len(entry.text) > MAX_LINE // 2 and not entry.text.endswith("}"):
                raise ValueError("too long")
            if entry.text.startswith("{"):
                return from_json(where, entry.text, carry)
            return new_seed(where, entry.text, metadata)
        except ValueError as error:
            return Rejected(where, entry.text, str(error))
