"""The settings for the batches that an indexer stores."""

from dataclasses import dataclass

from frontierbolt.settings.definition import Group, setting


@dataclass(frozen=True)
class IndexerSettings(Group):
    """IndexerBolt"""

    batch_size: int = setting(
        "frontierbolt.indexer.batch.size", 100, "Most pages in one call of `store`.", at_least=1
    )
    wait_seconds: float = setting(
        "frontierbolt.indexer.batch.wait.secs",
        0.25,
        "Longest that a page waits for its batch to fill. It must be less than the tuple timeout.",
        at_least=0,
    )
