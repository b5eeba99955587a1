"""Remembers when a folder's latest run began. One that is cut short is resumed."""

import time
from pathlib import Path

import msgspec

from frontierbolt.errors import FrontierboltError
from frontierbolt.records.files import replace_file
from frontierbolt.status.schedule import iso_instant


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


def begin_new_run(path: Path) -> None:
    Run(iso_instant(time.time())).save(path)


def begin_or_resume_run(path: Path) -> None:
    if (run := latest_run(path)) is None or run.is_over:
        begin_new_run(path)


def end_run(path: Path) -> None:
    if run := latest_run(path):
        Run(run.began_at, is_over=True).save(path)
