"""The state of a running crawl's topology and frontier, as typed values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from frontierbolt.client.admin import Stats
from frontierbolt.metrics import MetricsByRole
from frontierbolt.parse.fields import matches
from frontierbolt.runner.hosts_left import HostLeft, ListingRequest


@dataclass(frozen=True)
class PageCounts:
    """What a run has done so far, across restarts of its topology."""

    records: int = 0
    fetched: int = 0
    redirects: int = 0
    errors: int = 0
    settled: int = 0  # tuples that the spout saw acked or failed
    responses: int = 0  # HTTP responses, those for robots.txt included
    unauthorized: int = 0  # responses with the status 401
    dropped_links: Mapping[str, int] = field(default_factory=dict)  # by reason
    unparsed: int = 0  # errors that were caused by parsing or by a hook
    unindexed: int = 0  # pages that the indexer refused, or died of
    incomplete: int = 0
    empty_shells: int = 0
    pdfs_skipped: int = 0
    links_checked: int = 0
    matches: Mapping[str, int] = field(default_factory=dict)  # of the user's selectors

    @classmethod
    def from_metrics(cls, metrics: MetricsByRole) -> Self:
        spout, fetcher, parser = (_Role(metrics, role) for role in ("spout", "fetcher", "parser"))
        return cls(
            records=parser["records"],
            fetched=parser["records_fetched"],
            redirects=parser["records_redirection"],
            errors=parser["records_error"],
            settled=spout["acked"] + spout["failed"],
            responses=fetcher["fetched"] + fetcher["robots_answered"],
            unauthorized=fetcher["status_401"],
            dropped_links=parser.with_prefix("dropped_"),
            unparsed=parser["parse_exception"],
            unindexed=_Role(metrics, "indexer")["pages_refused"],
            incomplete=parser["incomplete"],
            empty_shells=parser["empty_shells"],
            pdfs_skipped=parser["pdfs_skipped"],
            links_checked=parser["links_checked"],
            matches=parser.with_prefix(matches.PREFIX),
        )


@dataclass(frozen=True)
class TopologyState:
    """What the running topology is doing now."""

    started: bool = False
    in_flight: int = 0
    buffered: int = 0
    spouts_draining: int = 0
    spouts_at_limit: int = 0
    requests: int = 0  # in flight
    unconfirmed: int = 0  # pages that wait for the frontier's answer
    bucket_is_down: bool = False
    cpu_share: float = 0.0  # of the machine, from 0 to 1
    waiting_hosts: Mapping[str, int] = field(default_factory=dict)  # by what they wait for

    @classmethod
    def from_metrics(cls, metrics: MetricsByRole, cpu_share: float = 0.0) -> Self:
        spout = _Role(metrics, "spout")
        return cls(
            started="spout" in metrics,
            in_flight=spout["beingProcessed"],
            buffered=spout["buffer_size"],
            spouts_draining=spout["draining"],
            spouts_at_limit=spout["limit_reached"],
            requests=_Role(metrics, "fetcher")["activethreads"],
            unconfirmed=_Role(metrics, "updater")["window_tuples"],
            bucket_is_down=_Role(metrics, "parser")["bucket_failures"] > 0,
            cpu_share=cpu_share,
            waiting_hosts=_Role(metrics, "fetcher").with_prefix("hosts_"),
        )

    @property
    def held(self) -> int:
        """The number of URLs that the topology has leased and not finished with."""
        return self.in_flight + self.buffered


@dataclass(frozen=True)
class FrontierState:
    """What the frontier last reported."""

    stats: Stats
    asked_at: float = 0.0
    active: bool = True
    finished: bool = False
    trouble: str | None = None  # why it cannot be reached
    busiest_hosts: tuple[tuple[str, int], ...] = ()  # with their scheduled URLs, the most first
    hosts_left: tuple[HostLeft, ...] = ()
    listed_for: ListingRequest | None = None  # the request that `hosts_left` answers

    @property
    def queued(self) -> int:
        return max(self.stats.scheduled, 0)  # the reference server's counter can be negative


@dataclass(frozen=True)
class CrawlState:
    frontier: FrontierState
    topology: TopologyState
    pages: PageCounts


class _Role:
    """The metrics of one kind of component. One that is missing is 0."""

    def __init__(self, metrics: MetricsByRole, role: str) -> None:
        self._values = metrics.get(role, {})

    def __getitem__(self, name: str) -> int:
        return int(self._values.get(name, 0))

    def with_prefix(self, prefix: str) -> dict[str, int]:
        names = [name for name in self._values if name.startswith(prefix) and self[name]]
        return {name.removeprefix(prefix): self[name] for name in names}
