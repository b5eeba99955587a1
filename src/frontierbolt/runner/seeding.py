"""Stores seeds, and reports the progress to a listener."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from frontierbolt.runner.events import Listener
from frontierbolt.seeds import Rejected, Seed, SeedFile
from frontierbolt.seeds.loader import SeedCounts, load_seeds


def store_seeds(
    conf: Mapping[str, Any],
    sources: Sequence[Iterable[Seed | Rejected]],
    listener: Listener,
    watch: Callable[[Iterable[Seed | Rejected]], Iterable[Seed | Rejected]] = iter,
) -> SeedCounts:
    files = [source for source in sources if isinstance(source, SeedFile)]

    def report(counts: SeedCounts) -> None:
        if files:
            shares = [share for file in files if (share := file.share_read()) is not None]
            share_read = sum(shares) / len(files) if len(shares) == len(files) else None
            listener.seeding(str(counts), share_read)

    try:
        return load_seeds(conf, map(watch, sources), listener.notice, report)
    finally:
        listener.seeding(None, None)
