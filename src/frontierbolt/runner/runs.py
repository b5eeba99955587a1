"""Remembers when a folder's latest run began. One that is cut short is resumed."""

from pathlib import Path

import msgspec

from frontierbolt.errors import FrontierboltError
from frontierbolt.records.files import replace_file


class Run(msgspec.Struct):
    began_at: str  # in the form of a record's `fetched_at`
    is_over: bool = False

    def save(self, path: Path) -> None:
        replace_file(path, msgspec.json.encode(self) + b"\n")


def latest_run(path: Path) -> Run | None:
    """Return the saved run. A folder that only an earlier release has crawled has none."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=Run)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        raise FrontierboltError(f"{path} is damaged ({error}): delete it") from None
