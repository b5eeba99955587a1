"""`frontierbolt crawl --continuous` for a Storm cluster, to copy and change.

docs/cluster.md deploys it. To wire a topology by hand, see docs/own-topology.md.
"""

from bolts.parser import DescribingFetcher
from bolts.updater import ArchiveAwareUpdater
from frontierbolt.runner.defaults import with_defaults
from frontierbolt.runner.topology import crawl_topology
from spouts.frontier import BroadSpout

NODES = 1  # how many addresses urlfrontier.address lists

# These, and the defaults that follow from them, override config.json.
SETTINGS = {
    "frontierbolt.crawl.continuous": True,
    "topology.max.spout.pending": 5000,
    "fetcher.threads.number": 1000,
}

Crawl = crawl_topology(
    DescribingFetcher,
    spout_class=BroadSpout,
    updater_class=ArchiveAwareUpdater,
    settings=with_defaults(SETTINGS),
    tasks=4,  # `storm rebalance` can spread these over up to four workers
    nodes=NODES,
    updaters_per_node=2,  # one for each worker
)
