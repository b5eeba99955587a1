"""How the spout leases URLs."""

from dataclasses import dataclass

from frontierbolt.settings.definition import Group, setting

_INT32_MAX = 2**31 - 1  # the reference server reads uint32 as a signed int


@dataclass(frozen=True)
class SpoutSettings(Group):
    """FrontierSpout"""

    max_buckets: int = setting(
        "urlfrontier.max.buckets",
        10,
        "Queues (hosts) to lease from in one request.",
        at_least=1,
        at_most=_INT32_MAX,
    )
    urls_per_bucket: int = setting(
        "urlfrontier.max.urls.per.bucket",
        10,
        "URLs to lease from one queue in one request.",
        at_least=1,
        at_most=_INT32_MAX,
    )
    fast_bucket: int = setting(
        "frontierbolt.spout.fast.bucket",
        0,
        "A fast queue may lease as many URLs as it has just finished, up to this many. 0 turns "
        "that off.",
        at_least=0,
        at_most=_INT32_MAX,
    )
    key_by_domain: bool = setting(
        "frontierbolt.spout.key.domain",
        False,
        "Emit the URL's registered domain as `key`, so that one fetcher task has all of a "
        "domain's hosts and cookies.",
    )
    lease_seconds: int | None = setting(
        "urlfrontier.delay.requestable",
        None,
        "Seconds for which the frontier withholds a leased URL. Unset, it is three tuple timeouts "
        "plus 10, or 15 for a sole reader. If set, it should exceed two tuple timeouts.",
        at_least=1,
        at_most=_INT32_MAX,
    )
    sole_reader: bool = setting(
        "frontierbolt.spout.sole.reader",
        False,
        "No other topology reads this crawl. Leases then last 15 s and are renewed, so that a new "
        "spout soon has a dead one's URLs, and no fetching task can hold up the others.",
    )
    min_query_gap_ms: float = setting(
        "spout.min.delay.queries",
        2000.0,
        "Minimum milliseconds between two requests. A busy spout waits up to 200.",
        at_least=-1,
    )
    max_query_gap_ms: float = setting(
        "spout.max.delay.queries",
        20_000.0,
        "After this many milliseconds the spout asks again even if its buffer is not yet low. "
        "0 or less turns that off.",
    )
    replay_pause_seconds: float = setting(
        "frontierbolt.spout.replay.pause.secs",
        1.0,
        "Pause before a failed URL is emitted again. It doubles with each failure, three times.",
        at_least=0,
    )
    max_pages: int = setting(
        "frontierbolt.max.pages",
        -1,
        "A spout task stops after this many different URLs, not counting those that the fetcher "
        "postpones. -1 is no limit.",
        at_least=-1,
    )
