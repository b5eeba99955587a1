"""Crawling in Python on Apache Storm and URLFrontier.

The public API is this module, `frontierbolt.bolts`, `frontierbolt.spouts` and
`frontierbolt.testing`. Every other module is internal and may change.
"""

from frontierbolt.errors import FrontierboltError, SettingsError
from frontierbolt.status.metadata import Metadata, Status
from frontierbolt.storm.defaults import topology_config

__all__ = ["FrontierboltError", "Metadata", "SettingsError", "Status", "topology_config"]
