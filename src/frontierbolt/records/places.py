"""Opens the record store at a place, and copies one store to another."""

from pathlib import Path

from frontierbolt.errors import FrontierboltError
from frontierbolt.records.disk import DiskStore
from frontierbolt.records.store import SUFFIX, RecordStore, gzipped
from frontierbolt.settings.layers import checked_layer
from frontierbolt.settings.places import absolute, is_bucket


def open_store(place: str | Path) -> RecordStore:
    """Return the store in a folder or a bucket. Nothing is read or created yet."""
    if not is_bucket(place):
        return DiskStore(Path(place).expanduser())
    from frontierbolt.records.bucket import BucketStore

    return BucketStore(absolute(place))


def check_place(place: str) -> None:
    """Raise `FrontierboltError` unless this machine can store records there."""
    checked_layer("--pages", {"frontierbolt.pages.dir": place})
    open_store(place).check()


def copy_records(source: str, place: str) -> int:
    """Copy the records and the WARC files, and return how many files that was.

    Each file is copied in one step, under its own name, so it is harmless to copy them again.
    """
    if absolute(source) == absolute(place):
        return 0
    origin, target = open_store(source), open_store(place)
    try:
        names = [file.name for file in origin.files() if file.size] + origin.archives()
        for name in names:
            if name.endswith(SUFFIX) and is_bucket(place):
                target.write_bytes(f"{name}.gz", gzipped(origin.chunks(name)))
            else:
                target.write_bytes(name, origin.chunks(name))
    except OSError as error:
        raise FrontierboltError(f"cannot copy {source} to {place}: {error}") from error
    return len(names)
