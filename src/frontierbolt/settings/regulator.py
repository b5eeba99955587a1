"""The settings for pausing a host that is overloaded."""

from dataclasses import dataclass

from frontierbolt.settings.definition import Group, setting

_TEN_YEARS = 10 * 365 * 86400  # keeps every date and delay within what a frontier can store


@dataclass(frozen=True)
class RegulatorSettings(Group):
    """Back-off (FetcherBolt and QueueRegulatorBolt)"""

    status_codes: tuple[int, ...] = setting(
        "urlfrontier.backoff.status.codes",
        (429, 503),
        "HTTP statuses that pause a host.",
        at_least=100,
        at_most=599,
    )
    on_exceptions: bool = setting(
        "urlfrontier.backoff.on.exceptions",
        False,
        "A timeout or a broken response pauses the host too.",
    )
    max_retry_after_seconds: float = setting(
        "urlfrontier.max.retry.after",
        86400.0,
        "Longest Retry-After that is honoured, in seconds. -1 is no limit.",
        at_least=-1,
        at_most=_TEN_YEARS,
    )
    base_seconds: float = setting(
        "urlfrontier.backoff.base.secs", 60.0, "First pause, without a Retry-After.", at_least=0.01
    )
    factor: float = setting(
        "urlfrontier.backoff.factor", 2.0, "Each further pause is multiplied by this.", at_least=1
    )
    max_seconds: float = setting(
        "urlfrontier.backoff.max.secs",
        86400.0,
        "Longest pause, in seconds.",
        at_least=0.01,
        at_most=_TEN_YEARS,
    )
    jitter: float = setting(
        "urlfrontier.backoff.jitter",
        0.1,
        "Up to this fraction is added at random, so that paused hosts do not all return at once.",
        at_least=0,
        at_most=1,
    )
    decay_seconds: float = setting(
        "urlfrontier.backoff.decay.secs",
        1800.0,
        "After this many seconds without a pause, the back-off starts over.",
        at_least=0,
    )
    pace_by_robots: bool = setting(
        "urlfrontier.robots.crawl.delay.enabled",
        True,
        "Make a long Crawl-delay the delay of the host's queue in the frontier.",
    )
    max_crawl_delay_seconds: float = setting(
        "urlfrontier.robots.delay.max.secs",
        86400.0,
        "Longest Crawl-delay that is honoured.",
        at_least=1,
        at_most=_TEN_YEARS,
    )
    delay_decay_seconds: float = setting(
        "urlfrontier.robots.delay.decay.secs",
        1800.0,
        "After this long a queue's delay is sent again, or lowered if robots.txt has lowered it.",
        at_least=0,
    )

    @property
    def retry_after_cap_seconds(self) -> float:
        return _TEN_YEARS if self.max_retry_after_seconds < 0 else self.max_retry_after_seconds
