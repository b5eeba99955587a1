"""`frontierbolt crawl --continuous` for a Storm cluster, to copy and change.

docs/streamparse.md deploys it. To wire a topology by hand, see docs/own-topology.md.
"""

from bolts.parser import DescribingFetcher
from bolts.updater import ArchiveAwareUpdater
from frontierbolt.runner.topology import crawl_topology
from spouts.frontier import BroadSpout

NODES = 1  # how many addresses urlfrontier.address lists

# These override config.json.
SETTINGS = {
    "frontierbolt.crawl.defaults": True,  # for whatever is set nowhere
    "frontierbolt.crawl.continuous": True,
    "topology.max.spout.pending": 5000,
    "fetcher.threads.number": 1000,
}

Crawl = crawl_topology(
    DescribingFetcher,
    spout_class=BroadSpout,
    updater_class=ArchiveAwareUpdater,
    settings=SETTINGS,
    tasks=4,  # `storm rebalance` can spread these over up to four workers
    nodes=NODES,
    updaters_per_node=2,  # one for each worker
)
