"""Where pages go: JSON lines and WARC files, both durable before a page counts as fetched."""

from typing import Protocol

from frontierbolt.parse.page import Page


class Sink(Protocol):
    """Takes every page that reaches a final outcome. One thread calls all three methods."""

    def write(self, page: Page) -> None:
        """Add the page to a buffer. Any exception but OSError makes the page an ERROR."""

    def sync(self) -> None:
        """Store the buffer durably, and empty it whether or not that succeeds.

        An exception is taken for an outage: the pages will be fetched and written again.
        """

    def close(self) -> None:
        """Called when the task stops, unless it is killed."""
