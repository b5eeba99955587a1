"""Python's side of `frontierbolt.Serializer`, whose Java source in `java/` describes the protocol.

This module arranges a component's counters under the names that StormCrawler gives them in Storm's
metrics.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from frontierbolt.metrics import Metrics

SETTING, CLASS_NAME = "topology.multilang.serializer", "frontierbolt.Serializer"
SOURCE_FOLDER = Path(__file__).with_name("java")

_GROUPS = {
    "updater": "StatusUpdaterBolt",
    "spout": "counters",
    "fetcher": "fetcher_counter",
    "parser": "JSoupParserBolt",
    "regulator": "QueueRegulatorBolt",
    "indexer": "IndexerBolt",
    "component": "counters",
}
_CACHE = "cache"
_LONE_GAUGES = (  # each is a metric of its own, in no group
    *("buffer_size", "numQueues", "beingProcessed"),
    *("activethreads", "in_queues", "num_queues"),
)

# Seconds between Storm's reports. Storm must know every metric before the component starts.
PERIODS = dict.fromkeys([*_GROUPS.values(), *_LONE_GAUGES], 10) | {
    _GROUPS["updater"]: 30,
    _CACHE: 30,
}

Row = tuple[str, str | None, int, bool]  # a group, a name in it, a number, and whether a gauge


def is_in_use(conf: Mapping[str, Any]) -> bool:
    return conf.get(SETTING) == CLASS_NAME


class StormMetrics:
    """Tracks which of a component's counts and gauges Storm has been told."""

    def __init__(self, by_role: Mapping[str, Metrics]) -> None:
        self._by_role = by_role
        self._told: dict[tuple[str, str], int] = {}

    def changes(self) -> Iterator[Row]:
        """Yield each counter's increase since the last call, and each gauge that has changed."""
        for role, metrics in self._by_role.items():
            for name, value in metrics.snapshot().items():
                number, before = round(value), self._told.get((role, name))
                if number != before:
                    self._told[role, name] = number
                    is_gauge = name in metrics.gauges
                    yield *_place(role, name), number - (0 if is_gauge else before or 0), is_gauge


def _place(role: str, name: str) -> tuple[str, str | None]:
    if name in _LONE_GAUGES:
        return name, None
    if name.startswith(f"{_CACHE}."):
        return _CACHE, name.removeprefix(f"{_CACHE}.")
    return _GROUPS[role], name
