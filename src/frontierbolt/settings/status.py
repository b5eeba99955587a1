"""The status rules: what is stored with a URL, under which key, and when it is due again."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from frontierbolt.settings.definition import Group, family, invalid, setting

_STATUSES = "DISCOVERED|FETCHED|FETCH_ERROR|REDIRECTION|ERROR"
CUSTOM_INTERVAL = rf"fetchInterval\.(?:({_STATUSES})\.)?([^=]+)=(.+)"


def _check_scheduler(name: str) -> None:
    if name.lower().rpartition(".")[2] not in ("defaultscheduler", "adaptivescheduler"):
        raise ValueError(
            "DefaultScheduler or AdaptiveScheduler; for a schedule of your own, "
            "override StatusUpdaterBolt.next_fetch"
        )


@dataclass(frozen=True)
class KeySettings(Group):
    """Queue keys"""

    mode: Literal["byHost", "byDomain", "byIP"] = setting(
        "partition.url.mode",
        "byHost",
        "What a queue holds. `byIP` reads the metadata `ip`, and falls back on the host.",
    )
    normalise_hosts: bool = setting(
        "status.updater.normalise.hosts",
        False,
        "Key by the host in lower-case ASCII with no final dot, instead of as it is written.",
    )


@dataclass(frozen=True)
class MetadataSettings(Group):
    """Metadata"""

    persist: tuple[str, ...] = setting(
        "metadata.persist",
        ("_redirTo", "error.cause", "error.source", "isSitemap", "isFeed"),
        "Keys stored with a URL. A final `*` matches a prefix.",
    )
    also_persist: tuple[str, ...] = setting(
        "frontierbolt.metadata.persist",
        (),
        "More keys to store: a topology lists here what its own components need.",
    )
    transfer: tuple[str, ...] = setting(
        "metadata.transfer", (), "Keys that outlinks inherit from their page. They are stored too."
    )
    track_path: bool = setting(
        "metadata.track.path", True, "List in `url.path` the pages that led to a URL."
    )
    max_path: int = setting(
        "frontierbolt.metadata.path.max",
        1000,
        "`url.path` keeps at most this many pages, and drops the oldest.",
        at_least=1,
    )
    track_depth: bool = setting(
        "metadata.track.depth", True, "Count in `depth` the links from a seed to a URL."
    )


@dataclass(frozen=True)
class ScheduleSettings(Group):
    """Scheduling (intervals are minutes and may be fractions; -1 is never)"""

    max_fetch_errors: int = setting(
        "max.fetch.errors", 3, "This many FETCH_ERRORs in a row make an ERROR.", at_least=1
    )
    revisit: bool = setting(
        "frontierbolt.revisit",
        True,
        "If false, only a FETCH_ERROR is scheduled, whatever the intervals and the scheduler say. "
        "`crawl` makes it false without `--continuous`.",
    )
    revisit_failed: bool = setting(
        "frontierbolt.revisit.failed",
        False,
        "If `fetchInterval.error` is -1, a URL that became an ERROR through `max.fetch.errors` is "
        "still due after `fetchInterval.default`. `topology_config()` and `crawl` make it true.",
    )
    scheduler: str = setting(
        "scheduler.class",
        "org.apache.stormcrawler.persistence.DefaultScheduler",
        "`DefaultScheduler` or `AdaptiveScheduler`, with or without the Java package.",
        check=_check_scheduler,
    )
    default_minutes: float = setting(
        "fetchInterval.default", 1440.0, "Interval after FETCHED or REDIRECTION.", at_least=-1
    )
    fetch_error_minutes: float = setting(
        "fetchInterval.fetch.error", 120.0, "Interval after FETCH_ERROR.", at_least=-1
    )
    error_minutes: float = setting(
        "fetchInterval.error", -1.0, "Interval after ERROR.", at_least=-1
    )
    custom_minutes: Mapping[str, float] = family(
        "fetchInterval.[STATUS.]NAME=VALUE",
        CUSTOM_INTERVAL,
        "Interval for URLs whose metadata NAME has VALUE, after STATUS or after any.",
        at_least=-1,
    )
    round_to: Literal["SECOND", "MINUTE", "HOUR"] = setting(
        "status.updater.unit.round.date", "SECOND", "Dates are rounded to the nearest of these."
    )
    adaptive_min_minutes: float = setting(
        "scheduler.adaptive.fetchInterval.min", 60.0, "Shortest adaptive interval.", at_least=0
    )
    adaptive_max_minutes: float = setting(
        "scheduler.adaptive.fetchInterval.max", 20160.0, "Longest adaptive interval.", at_least=0
    )
    adaptive_increase: float = setting(
        "scheduler.adaptive.fetchInterval.rate.incr",
        0.5,
        "An unchanged page's interval grows by this fraction.",
        at_least=0,
    )
    adaptive_decrease: float = setting(
        "scheduler.adaptive.fetchInterval.rate.decr",
        0.5,
        "A changed page's interval moves this fraction of the way to the shortest.",
        at_least=0,
        at_most=1,
    )
    adaptive_sets_last_modified: bool = setting(
        "scheduler.adaptive.setLastModified",
        False,
        "Store the time of the last change as the metadata `last-modified`.",
    )

    def __post_init__(self) -> None:
        if self.adaptive_min_minutes > self.adaptive_max_minutes:
            raise invalid(
                "scheduler.adaptive.fetchInterval.min",
                self.adaptive_min_minutes,
                f"at most scheduler.adaptive.fetchInterval.max ({self.adaptive_max_minutes})",
            )

    @property
    def adaptive(self) -> bool:
        return self.scheduler.lower().endswith("adaptivescheduler")
