"""A continuous crawl for a Storm cluster, to copy and change. docs/cluster.md deploys it."""

from streamparse import Grouping, Topology

from bolts.parser import DescribingParser
from bolts.updater import ArchiveAwareUpdater
from frontierbolt import topology_config
from frontierbolt.bolts import FetcherBolt, QueueRegulatorBolt
from spouts.frontier import BroadSpout

NODES = 1  # how many addresses urlfrontier.address lists


class Crawl(Topology):
    config = topology_config(
        {
            "status.updater.normalise.hosts": True,
            "status.updater.cache.spec": "maximumSize=100000",
            "frontierbolt.fetcher.pack": True,
            "frontierbolt.updater.fill.batches": True,
            "frontierbolt.metadata.path.max": 1,  # the referrer, and not the whole trail
            "frontierbolt.metadata.persist": [
                *("isSeed", "isFeed", "isSitemap"),  # for intervals of their own
                *("protocol.etag", "protocol.last-modified"),  # for conditional requests
                "robots.crawl.delay",  # for the regulator
                "error.message",  # for `frontierbolt status`
            ],
        }
    )

    spout = BroadSpout.spec(par=NODES)
    # All of a host's URLs go to one task, which keeps the delay between them.
    fetcher = FetcherBolt.spec(inputs={spout: Grouping.fields("key")}, par=2)
    # Bodies are large, so they stay in their worker if it has a parser.
    parser = DescribingParser.spec(inputs={fetcher: Grouping.LOCAL_OR_SHUFFLE}, par=2)
    updater = ArchiveAwareUpdater.spec(inputs={parser: Grouping.fields("url")}, par=2 * NODES)
    regulator = QueueRegulatorBolt.spec(inputs={updater["queue"]: Grouping.fields("key")}, par=2)
