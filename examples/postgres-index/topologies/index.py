from bolts.postgres import PostgresIndexer
from streamparse import Grouping, Topology

from frontierbolt import topology_config
from frontierbolt.bolts import FetcherBolt, ParserBolt, QueueRegulatorBolt, StatusUpdaterBolt
from frontierbolt.spouts import FrontierSpout


class Index(Topology):
    config = topology_config({"frontierbolt.pages.dir": ""})  # no files: the table has the pages

    spout = FrontierSpout.spec()
    fetcher = FetcherBolt.spec(inputs={spout: Grouping.fields("key")})
    parser = ParserBolt.spec(inputs={fetcher: Grouping.LOCAL_OR_SHUFFLE})
    indexer = PostgresIndexer.spec(inputs={parser: Grouping.fields("url")})
    # The updater reads the indexer, and not the parser, so a page is marked only once it is stored.
    updater = StatusUpdaterBolt.spec(inputs={indexer: Grouping.fields("url")})
    regulator = QueueRegulatorBolt.spec(inputs={updater["queue"]: Grouping.fields("key")})
