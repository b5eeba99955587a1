"""The types that the updater's modules share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum, StrEnum

from msgspec import Struct

from frontierbolt.settings.updater import CacheSpec, UpdaterSettings
from frontierbolt.status.metadata import Identity

# A message over 4 MiB ends its stream, and the answers still due on it are lost.
MAX_MESSAGE_BYTES = 4 * 1024 * 1024
MAX_ITEM_BYTES = MAX_MESSAGE_BYTES - 128  # leaves room for an ID, a date and framing


class EncodedItem(Struct, frozen=True, gc=False):
    """What is to be stored for one URL, ready for the wire."""

    identity: Identity
    info: bytes  # an encoded URLInfo, at most MAX_ITEM_BYTES
    due: int | None = None  # None if the URL is only discovered; else a date, and 0 is never


class PageLinks(Struct, frozen=True):
    """A page's outlinks, built one at a time as the window has room."""

    items: Iterator[EncodedItem | None]  # None for a link that was rejected
    # Returns what to store for the page if `items` raises, or None to fail it. Must not raise.
    on_error: Callable[[Exception], EncodedItem | None]


class Verdict(IntEnum):
    """The frontier's answer to a write, numbered as on the wire."""

    OK = 0
    SKIPPED = 1  # for a discovered URL: already stored
    FAIL = 2


OK, SKIPPED, FAIL = Verdict  # looking a member up on its class is slow before Python 3.12


class Lane(StrEnum):
    """The two streams, by the name of their RPC."""

    BATCH = "PutDiscovered"
    SINGLE = "PutURLs"


@dataclass(frozen=True)
class Limits:
    """The limits of flow control."""

    urls: int  # in the window; also how many tuples may wait
    bytes: int
    batch_size: int
    ack_timeout_seconds: float
    cache: CacheSpec
    fill_batches: bool = False
    backstop_seconds: float = 0.01  # how often to look for room while intake is closed
    turn_seconds: float = 0.25  # how long hooks may run before pending writes get their turn
    gather_seconds: float = 0.01  # how long a frame waits for more writes, if the frontier is busy
    unsent_batches: int = 16  # a lane with this many messages waiting is not ready
    unsent_singles: int = 256

    @classmethod
    def from_settings(cls, settings: UpdaterSettings, tuple_timeout_seconds: float) -> "Limits":
        return cls(
            urls=settings.window,
            bytes=settings.max_bytes,
            batch_size=settings.batch_size,
            # A write must fail before Storm times its tuple out.
            ack_timeout_seconds=min(settings.ack_timeout_seconds, 0.8 * tuple_timeout_seconds),
            cache=settings.cache,
            fill_batches=settings.fill_batches,
            backstop_seconds=settings.backstop_ms / 1000,
        )

    @property
    def linger_seconds(self) -> float:
        """How long a batch may stay open. It must leave in time to be answered."""
        return min(1.0, self.ack_timeout_seconds / 2)
