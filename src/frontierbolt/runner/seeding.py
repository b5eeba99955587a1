"""Stores seeds, and reports the progress to a listener."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from frontierbolt.client.admin import Admin
from frontierbolt.runner.events import Listener
from frontierbolt.runner.plan.core import FIRST
from frontierbolt.runner.plan.queue import Queue
from frontierbolt.seeds import Rejected, Seed, SeedFile
from frontierbolt.seeds.loader import SeedCounts, load_seeds
from frontierbolt.settings.frontier import FrontierSettings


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


def store_seeds_first(
    conf: Mapping[str, Any], sources: Sequence[Iterable[Seed | Rejected]], listener: Listener
) -> SeedCounts:
    """Store seeds ahead of their queues. One that is waiting moves up; one that is done stays."""
    new = 0

    def ahead(seed: Seed | Rejected) -> Seed | Rejected:
        nonlocal new
        if isinstance(seed, Rejected):
            return seed
        if seed.due is not None:  # a line from `list --json` replaces what the frontier has
            return seed._replace(due=seed.due and FIRST)
        if (held := queue.find([seed.url]).get(seed.url)) is None:
            new += 1
            return seed._replace(due=FIRST)
        due = FIRST if held.due else None
        return seed._replace(due=due, metadata=held.metadata, key=held.key)

    with Admin(FrontierSettings.read(conf)) as admin:
        queue = Queue(conf, admin)
        counts = store_seeds(conf, sources, listener, lambda source: map(ahead, source))
    return SeedCounts(new, counts.accepted - new, rejected=counts.rejected)
