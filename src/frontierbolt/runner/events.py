"""What a crawl reports to its caller, while it runs and when it ends, and asks of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

from frontierbolt.runner.hosts_left import HostLeft
from frontierbolt.runner.state import PageCounts
from frontierbolt.status.outcome import Cause


@dataclass(frozen=True)
class Progress:
    """How far a running crawl is."""

    elapsed_seconds: float
    pages: PageCounts
    queued: int
    pages_per_second: float
    seconds_left: float | None  # for the URLs that are queued now
    busiest_hosts: Sequence[tuple[str, int]]  # with their queued URLs, the most first
    waiting_for: str  # what limits the crawl, or empty


class Listener:
    """Receives a crawl's events. These methods do nothing: override those that you need."""

    def notice(self, text: str) -> None:
        """Receive a message for the user, which may have several lines. Any thread may call it."""

    def seeding(self, counts: str | None, share_read: float | None) -> None:
        """Receive the progress of storing seeds. `counts` is None once that has ended."""

    def requeueing(self, done: int, total: int) -> None:
        """Receive the progress of queueing URLs again. Its end is reported like that of seeding."""

    def progress(self, progress: Progress) -> None:
        """Receive the crawl's progress, a few times a second while Storm runs."""


class Additions:
    """The URLs that a crawl's caller adds while it runs. This base class has none."""

    def are_waiting(self) -> bool:
        return False

    def store(self, conf: Mapping[str, Any]) -> bool:
        """Write the URLs that are waiting to the frontier. Return whether there were any."""
        return False

    def allow_end(self, *, is_done: bool) -> bool:
        """Return whether the crawl ends now. It `is_done` if it has nothing more to fetch."""
        return is_done


class Ending(Enum):
    FINISHED = auto()
    LIMIT = auto()  # --max-pages
    LEFT_HOSTS = auto()  # only paused or unreachable hosts had URLs left
    INTERRUPTED = auto()


class FailedPage(NamedTuple):
    url: str
    reason: str
    downloaded: bool  # so it was parsing or a hook that failed
    cause: Cause | None = None
    http_status: int | None = None


@dataclass(frozen=True)
class CrawlResult:
    """What one run of a crawl did."""

    ending: Ending
    pages: PageCounts = field(default_factory=PageCounts)
    queued: int = 0
    hosts_left: Sequence[HostLeft] = ()
    restarts: int = 0
    seconds: float = 0.0
    pages_dir: str | Path | None = None
    traps: Sequence[tuple[str, int]] = ()  # the families that were cut, with their links
    allowed_traps: Sequence[str] = ()
    failed_pages: Sequence[FailedPage] = ()  # the last few, if no run has fetched a page
    set_aside: Mapping[Cause, int] = field(default_factory=dict)  # queued URLs, by reason

    @property
    def hosts_failed(self) -> bool:
        """Whether the run fetched nothing, and left hosts that were paused or unreachable."""
        return not self.pages.fetched and any(host.trouble for host in self.hosts_left)
