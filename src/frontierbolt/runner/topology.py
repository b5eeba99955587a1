"""The topology that `frontierbolt crawl` runs."""

from streamparse import Grouping, Topology

from frontierbolt.bolts import (
    FetcherBolt,
    FetchParseBolt,
    ParserBolt,
    QueueRegulatorBolt,
    StatusUpdaterBolt,
)
from frontierbolt.bolts._regulating_updater import RegulatingStatusUpdaterBolt
from frontierbolt.runner.combined import can_combine, combine
from frontierbolt.spouts import FrontierSpout
from frontierbolt.storm.defaults import topology_config


def crawl_topology(
    parser_class: type[ParserBolt] = ParserBolt,
    fetcher_class: type[FetcherBolt] = FetcherBolt,
    *,
    tasks: int = 1,
    parsers: int = 1,
    nodes: int = 1,
) -> type[Topology]:
    """Build the topology, with a spout and an updater for each of the frontier's `nodes`.

    One bolt fetches and parses, unless the user's classes or several `parsers` need them apart.
    """
    custom = list({parser_class, fetcher_class} - {ParserBolt, FetcherBolt})
    together = parsers == 1 and len(custom) <= 1 and all(map(can_combine, custom))

    class CrawlTopology(Topology):
        config = topology_config()

        spout = FrontierSpout.spec(par=nodes)
        if together:
            _bolt = combine(custom[0]) if custom else FetchParseBolt
            fetcher = _bolt.spec(inputs={spout: Grouping.fields("key")}, par=tasks)
            _pages = fetcher["default"]
        else:
            fetcher = fetcher_class.spec(inputs={spout: Grouping.fields("key")})
            parser = parser_class.spec(inputs={fetcher: Grouping.LOCAL_OR_SHUFFLE}, par=parsers)
            _pages = parser["default"]
        if nodes == 1:
            updater = RegulatingStatusUpdaterBolt.spec(inputs={_pages: Grouping.fields("url")})
        else:
            updater = StatusUpdaterBolt.spec(inputs={_pages: Grouping.fields("url")}, par=nodes)
            regulator = QueueRegulatorBolt.spec(inputs={updater["queue"]: Grouping.fields("key")})

    return CrawlTopology
