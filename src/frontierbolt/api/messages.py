"""What the caller's process and the crawl's process send to each other."""

from dataclasses import dataclass, field
from typing import Any, Literal

from frontierbolt.runner.target import Target


@dataclass(frozen=True)
class CrawlRequest:
    """The crawl to run. `arguments` are the keywords of `Crawl`."""

    target: Target
    arguments: dict[str, Any]


@dataclass(frozen=True)
class CrawlSummary:
    """What one run of a crawl did. As a string, it is the summary that the command prints."""

    ending: Literal["finished", "limit", "left_hosts", "interrupted"]
    fetched: int
    redirects: int
    errors: int
    queued: int  # URLs that are left for the next run
    seconds: float
    notices: tuple[str, ...] = field(repr=False)  # the first messages, such as rejected seeds
    _text: str = field(repr=False)

    def __str__(self) -> str:
        return self._text
