"""The per-user folder for Java, the list of jars and the class archive."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from frontierbolt.errors import FrontierboltError
from frontierbolt.settings.places import cache_dir

__all__ = ["cache_dir", "filling_cache"]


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
