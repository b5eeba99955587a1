"""The topology that `frontierbolt crawl` runs."""

from streamparse import Grouping, Topology

from frontierbolt.bolts import FetcherBolt, ParserBolt, QueueRegulatorBolt, StatusUpdaterBolt
from frontierbolt.spouts import FrontierSpout
from frontierbolt.storm.defaults import topology_config


def crawl_topology(
    parser_class: type[ParserBolt] = ParserBolt,
    fetcher_class: type[FetcherBolt] = FetcherBolt,
    *,
    parsers: int = 1,
    nodes: int = 1,
) -> type[Topology]:
    """Build the topology, with a spout and an updater for each of the frontier's `nodes`."""

    class CrawlTopology(Topology):
        config = topology_config()

        spout = FrontierSpout.spec(par=nodes)
        fetcher = fetcher_class.spec(inputs={spout: Grouping.fields("key")})
        parser = parser_class.spec(inputs={fetcher: Grouping.LOCAL_OR_SHUFFLE}, par=parsers)
        updater = StatusUpdaterBolt.spec(inputs={parser: Grouping.fields("url")}, par=nodes)
        regulator = QueueRegulatorBolt.spec(inputs={updater["queue"]: Grouping.fields("key")})

    return CrawlTopology
