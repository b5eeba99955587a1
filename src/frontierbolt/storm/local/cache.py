"""The per-user folder for Java, the list of jars and the class archive."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from frontierbolt.errors import FrontierboltError


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "frontierbolt"


@contextmanager
def filling_cache() -> Iterator[None]:
    """Let one process at a time add to the cache, so that two first runs can go side by side."""
    try:
        cache_dir().mkdir(parents=True, exist_ok=True)
        lock = (cache_dir() / "lock").open("w")
    except OSError as error:
        raise FrontierboltError(
            f"cannot write to {cache_dir()}: {error.strerror}. "
            "Set XDG_CACHE_HOME to a folder that you can write to"
        ) from error
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
