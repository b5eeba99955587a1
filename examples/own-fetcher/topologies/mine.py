from bolts.fetcher import Fetcher
from streamparse import Grouping, Topology

from frontierbolt import topology_config
from frontierbolt.bolts import StatusUpdaterBolt
from frontierbolt.spouts import FrontierSpout


class Mine(Topology):
    # With one URL of a host out at a time, the frontier's queue delay is the politeness.
    config = topology_config({"urlfrontier.max.urls.per.bucket": 1})

    spout = FrontierSpout.spec()
    fetcher = Fetcher.spec(inputs={spout: Grouping.fields("key")}, par=2)
    updater = StatusUpdaterBolt.spec(inputs={fetcher["status"]: Grouping.fields("url")})
