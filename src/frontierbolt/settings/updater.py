"""Batching, flow control and the cache of the status updater."""

import math
import re
from dataclasses import dataclass

from frontierbolt.settings.definition import Group, setting

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_CACHE_OPTION = re.compile(
    r"maximumSize=(?P<size>[0-9]+)"
    r"|expireAfter(?P<event>Access|Write)=(?P<amount>[0-9]+)(?P<unit>[smhd])"
    r"|initialCapacity=[0-9]+|softValues|weakValues|weakKeys|recordStats|"  # only matter in Java
)


@dataclass(frozen=True)
class CacheSpec:
    """A cache's limits, from the Caffeine notation that StormCrawler's settings use."""

    size: int = 10_000  # also where the spec sets none: every cache here is bounded
    seconds: float = math.inf
    renewed_by_access: bool = False

    @classmethod
    def parse(cls, spec: str) -> "CacheSpec":
        size, seconds, renewed = cls.size, cls.seconds, cls.renewed_by_access
        for option in spec.replace(" ", "").split(","):
            match = _CACHE_OPTION.fullmatch(option)
            if match is None:
                raise ValueError("a spec such as maximumSize=10000,expireAfterAccess=1h")
            if match["size"]:
                size = int(match["size"])
            elif match["event"]:
                seconds = int(match["amount"]) * _SECONDS[match["unit"]]
                renewed = match["event"] == "Access"
        return cls(size, seconds, renewed)


@dataclass(frozen=True)
class UpdaterSettings(Group):
    """StatusUpdaterBolt: batches and flow control"""

    batch_size: int = setting(
        "urlfrontier.batch.size", 100, "Discovered URLs in a batch. 0 or less sends them singly."
    )
    fill_batches: bool = setting(
        "frontierbolt.updater.fill.batches",
        False,
        "Do not flush at a page boundary while more tuples are already waiting.",
    )
    only_pauses: bool = setting(
        "frontierbolt.updater.queue.pauses.only",
        False,
        "Emit on the `queue` stream only the pauses and Crawl-delays that `FetcherBolt` reports.",
    )
    max_in_flight: int = setting(
        "urlfrontier.max.messages.in.flight",
        100_000,
        "The window: how many URLs, and how many tuples, may await the frontier's answer.",
        at_least=1,
    )
    max_in_flight_override: int | None = setting(
        "urlfrontier.updater.max.messages", None, "Overrides the window's size.", at_least=1
    )
    max_bytes: int = setting(
        "frontierbolt.updater.max.bytes",
        32 * 1024 * 1024,
        "The window in bytes. The bolt stops reading at this many.",
        at_least=1,
    )
    backstop_ms: float = setting(
        "urlfrontier.throttling.time.msec",
        10.0,
        "How often a bolt with a full window checks for room, if nothing wakes it sooner.",
        at_least=1,
    )
    ack_timeout_seconds: float = setting(
        "urlfrontier.cache.expireafter.sec",
        60.0,
        "A write with no answer for this long fails. Capped at 0.8 of the tuple timeout.",
        at_least=0.01,
    )
    use_cache: bool = setting(
        "status.updater.use.cache", True, "Ack a discovered URL at once if it is already confirmed."
    )
    cache_spec: str = setting(
        "status.updater.cache.spec",
        "maximumSize=10000,expireAfterAccess=1h",
        "That cache's limits. Without `maximumSize` it holds 10,000 URLs.",
        check=CacheSpec.parse,
    )

    @property
    def window(self) -> int:
        return self.max_in_flight_override or self.max_in_flight

    @property
    def cache(self) -> CacheSpec:
        return CacheSpec.parse(self.cache_spec) if self.use_cache else CacheSpec(size=0)
