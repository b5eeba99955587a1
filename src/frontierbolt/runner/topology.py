"""The topology of a crawl, on one machine or on a cluster."""

from collections.abc import Mapping
from typing import Any

from streamparse import Grouping, Topology

from frontierbolt.bolts import (
    FetcherBolt,
    FetchParseBolt,
    IndexerBolt,
    ParserBolt,
    QueueRegulatorBolt,
    StatusUpdaterBolt,
)
from frontierbolt.spouts import FrontierSpout
from frontierbolt.storm.defaults import topology_config

# These deal in the tuples between a fetcher and a parser, which one bolt for both does not have.
_TUPLE_MEMBERS = ("process", "emit", "ack", "fail", "outputs", "config")


def crawl_topology(
    parser_class: type[ParserBolt] = ParserBolt,
    fetcher_class: type[FetcherBolt] = FetcherBolt,
    indexer_class: type[IndexerBolt] | None = None,
    *,
    spout_class: type[FrontierSpout] = FrontierSpout,
    updater_class: type[StatusUpdaterBolt] = StatusUpdaterBolt,
    settings: Mapping[str, Any] | None = None,
    tasks: int = 1,
    parsers: int = 1,
    nodes: int = 1,
    updaters_per_node: int = 1,
) -> type[Topology]:
    """Build the topology, with a spout for each of the frontier's `nodes`.

    One bolt with `tasks` tasks fetches and parses, unless the user's classes or several `parsers`
    need them apart. A lone updater also does the regulator's work. Several for each node are meant
    as one for each worker: a page then goes to its own worker's, so that a worker which cannot
    reach the frontier holds up only its own hosts.
    """
    joint_class = _joint_class(parser_class, fetcher_class) if parsers == 1 else None
    updaters = nodes * updaters_per_node

    class CrawlTopology(Topology):
        config = topology_config(settings)

        spout = spout_class.spec(par=nodes)
        _urls = {spout: Grouping.fields("key")}  # noqa: RUF012 - one task keeps a host's delay
        if joint_class is not None:
            _options = _switched_on(joint_class, "frontierbolt.fetch.and.parse")
            fetcher = joint_class.spec(inputs=_urls, par=tasks, config=_options)
            if not issubclass(joint_class, ParserBolt):
                fetcher.outputs |= ParserBolt.spec(inputs=_urls).outputs
            _pages, _records = fetcher["default"], fetcher["records"]
        else:
            fetcher = fetcher_class.spec(inputs=_urls)
            parser = parser_class.spec(inputs={fetcher: Grouping.LOCAL_OR_SHUFFLE}, par=parsers)
            _pages, _records = parser["default"], parser["records"]
        if indexer_class is not None:
            indexer = indexer_class.spec(inputs={_records: Grouping.fields("url")})
            _pages = indexer["default"]
        if updaters == 1:
            _options = _switched_on(updater_class, "frontierbolt.updater.regulate")
            updater = updater_class.spec(inputs={_pages: Grouping.fields("url")}, config=_options)
        else:
            _by = Grouping.LOCAL_OR_SHUFFLE if updaters_per_node > 1 else Grouping.fields("url")
            updater = updater_class.spec(inputs={_pages: _by}, par=updaters)
            regulator = QueueRegulatorBolt.spec(inputs={updater["queue"]: Grouping.fields("key")})

    return CrawlTopology


def _joint_class(parser_class: type[ParserBolt], fetcher_class: type[FetcherBolt]) -> Any:
    """Return the class that can both fetch and parse with all the user's hooks, or None."""
    custom = {parser_class, fetcher_class} - {ParserBolt, FetcherBolt}
    if len(custom) != 1:
        return None if custom else FetchParseBolt
    (own,) = custom
    stock = ParserBolt if issubclass(own, ParserBolt) else FetcherBolt
    only_hooks = all(getattr(own, name) is getattr(stock, name) for name in _TUPLE_MEMBERS)
    return own if only_hooks or issubclass(own, FetchParseBolt) else None


def _switched_on(bolt_class: Any, key: str) -> dict[str, Any]:
    """Return the class's own `config`, which a spec's would replace, with `key` set."""
    return {**(bolt_class.config or {}), key: True}
