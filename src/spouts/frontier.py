"""Customising the spout: settings of its own."""

from typing import Any

from frontierbolt.spouts import FrontierSpout


class BroadSpout(FrontierSpout):
    """A polite crawl's speed comes from its number of hosts, so this asks often, and for many."""

    # A component's config overrides the topology's, config.json and `sparse submit -o`.
    config: Any = {"urlfrontier.max.buckets": 500, "spout.min.delay.queries": 250}  # noqa: RUF012
