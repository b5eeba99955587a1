"""Crawling in Python on Apache Storm and URLFrontier.

The public API is this module, `frontierbolt.bolts`, `frontierbolt.spouts` and
`frontierbolt.testing`. Every other module is internal and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from frontierbolt.errors import FrontierboltError, SettingsError
from frontierbolt.status.metadata import Metadata, Status
from frontierbolt.storm.defaults import topology_config

__all__ = [
    "CrawlSummary",
    "FrontierboltError",
    "Metadata",
    "RunningCrawl",
    "SettingsError",
    "Status",
    "crawl",
    "read_pages",
    "topology_config",
]

if TYPE_CHECKING:
    from frontierbolt.api import CrawlSummary, RunningCrawl, crawl, read_pages
else:

    def __getattr__(name):
        """Import the runner on first use, since a topology's workers need none of it."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("frontierbolt.api"), name)

    def __dir__():
        return sorted({*globals(), *__all__})
