"""A continuous crawl for a Storm cluster, to copy and change. docs/cluster.md deploys it."""

from streamparse import Grouping, Topology

from bolts.parser import DescribingFetcher
from bolts.updater import ArchiveAwareUpdater
from frontierbolt import topology_config
from frontierbolt.bolts import QueueRegulatorBolt
from spouts.frontier import BroadSpout

NODES = 1  # how many addresses urlfrontier.address lists


class Crawl(Topology):
    config = topology_config(
        {
            "status.updater.normalise.hosts": True,
            "status.updater.cache.spec": "maximumSize=100000",
            "frontierbolt.spout.key.domain": True,
            "topology.max.spout.pending": 5000,
            "fetcher.threads.number": 1000,
            "frontierbolt.updater.queue.pauses.only": True,
            "frontierbolt.updater.fill.batches": True,
            "frontierbolt.metadata.path.max": 1,  # the referrer, and not the whole trail
            "frontierbolt.metadata.persist": [
                *("isSeed", "isFeed", "isSitemap"),  # for intervals of their own
                *("protocol.etag", "protocol.last-modified"),  # for conditional requests
                "robots.crawl.delay",  # for the regulator
                *("error.message", "fetch.exception"),  # for `frontierbolt status`
            ],
        }
    )

    spout = BroadSpout.spec(par=NODES)
    # All of a host's URLs go to one task, which keeps the delay between them.
    fetcher = DescribingFetcher.spec(inputs={spout: Grouping.fields("key")}, par=2)
    updater = ArchiveAwareUpdater.spec(inputs={fetcher: Grouping.fields("url")}, par=2 * NODES)
    regulator = QueueRegulatorBolt.spec(inputs={updater["queue"]: Grouping.fields("key")}, par=2)
