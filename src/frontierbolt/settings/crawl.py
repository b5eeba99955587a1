"""Settings of the `crawl` command itself."""

import re
from dataclasses import dataclass

from frontierbolt.settings.definition import Group, setting


def _check_class(name: str) -> None:
    if name and not re.fullmatch(r"\w+(\.\w+)*:\w+", name):
        raise ValueError("module:Class, such as myparser:PriceParser for a class in myparser.py")


@dataclass(frozen=True)
class CrawlSettings(Group):
    """The `crawl` command"""

    continuous: bool = setting(
        "frontierbolt.crawl.continuous", False, "Keep running, and revisit pages on schedule."
    )
    sources_minutes: float = setting(
        "frontierbolt.crawl.sources.interval",
        60.0,
        "Minutes between visits to seeds, feeds and sitemaps in a continuous crawl, unless "
        "`fetchInterval.default` is shorter.",
        at_least=0,
    )
    keep_visits: int = setting(
        "frontierbolt.crawl.keep.visits",
        0,
        "While `crawl` runs, drop all but this many visits to each URL, as `compact --keep` "
        "does. 0 keeps them all.",
        at_least=0,
    )
    stall_seconds: float = setting(
        "frontierbolt.crawl.patience.secs",
        65.0,
        "A one-off crawl ends after this long without a page, unless a host is only waiting out "
        "its delay. If no host has answered at all, it ends after a sixth of that time.",
        at_least=0,
    )
    parser: str = setting(
        "frontierbolt.crawl.parser",
        "",
        "A subclass of `ParserBolt` to use in its place, as `module:Class`.",
        check=_check_class,
        shapes_records=True,
    )
    fetcher: str = setting(
        "frontierbolt.crawl.fetcher",
        "",
        "A subclass of `FetcherBolt` to use in its place, as `module:Class`.",
        check=_check_class,
        shapes_records=True,
    )
    indexer: str = setting(
        "frontierbolt.crawl.indexer",
        "",
        "A subclass of `IndexerBolt` that stores each page before it is marked fetched, as "
        "`module:Class`.",
        check=_check_class,
        shapes_records=True,  # a new store needs every page, and not a 304
    )
    parsers: int = setting(
        "frontierbolt.crawl.parsers",
        1,
        "More than 1 runs that many parsers apart from one fetcher. That helps a crawl of few "
        "hosts whose limit is parsing, if the machine has spare cores.",
        at_least=1,
        at_most=64,
    )
    tasks: int = setting(
        "frontierbolt.crawl.tasks",
        1,
        "Processes that fetch and parse, each for its share of the domains. `crawl` makes it one "
        "for each core, up to 8, unless you supply a parser or a fetcher.",
        at_least=1,
        at_most=64,
    )
