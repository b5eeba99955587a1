"""`frontierbolt crawl`."""

from frontierbolt.cli.crawl.flags import command

__all__ = ["command"]
