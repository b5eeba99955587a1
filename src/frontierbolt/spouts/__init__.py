"""The spout."""

from frontierbolt.spouts._frontier import FrontierSpout

__all__ = ["FrontierSpout"]
