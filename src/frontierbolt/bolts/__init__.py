"""The bolts. Each is imported on first use, so that none loads another's libraries."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from frontierbolt.bolts._basic import BasicBolt
    from frontierbolt.bolts._fetch_parse import FetchParseBolt
    from frontierbolt.bolts._fetcher import (
        FetcherBolt,
        Request,
        Response,
        SiteUnreachable,
        Transport,
    )
    from frontierbolt.bolts._indexer import IndexerBolt
    from frontierbolt.bolts._parser import Page, ParserBolt, Sink
    from frontierbolt.bolts._regulator import QueueRegulatorBolt
    from frontierbolt.bolts._updater import StatusUpdaterBolt

__all__ = [
    "BasicBolt",
    "FetchParseBolt",
    "FetcherBolt",
    "IndexerBolt",
    "Page",
    "ParserBolt",
    "QueueRegulatorBolt",
    "Request",
    "Response",
    "Sink",
    "SiteUnreachable",
    "StatusUpdaterBolt",
    "Transport",
]

_MODULES = {
    "BasicBolt": "_basic",
    "FetchParseBolt": "_fetch_parse",
    "FetcherBolt": "_fetcher",
    "IndexerBolt": "_indexer",
    "Page": "_parser",
    "ParserBolt": "_parser",
    "QueueRegulatorBolt": "_regulator",
    "Request": "_fetcher",
    "Response": "_fetcher",
    "Sink": "_parser",
    "SiteUnreachable": "_fetcher",
    "StatusUpdaterBolt": "_updater",
    "Transport": "_fetcher",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
