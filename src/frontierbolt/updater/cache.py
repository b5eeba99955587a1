"""The URLs that the frontier is known to hold."""

from collections.abc import Iterable
from itertools import islice

from frontierbolt.settings.updater import CacheSpec
from frontierbolt.status.metadata import Identity

# A full cache forgets one portion at a time, since a dict is slow to find its oldest key.
_PORTIONS = 64


class ConfirmedCache:
    """A bounded set that forgets its least recently used entries.

    cachetools has no expiry after access, and its eviction alone would be a fifth of a URL's cost.
    """

    def __init__(self, spec: CacheSpec) -> None:
        self._spec = spec
        self._expiries: dict[Identity, float] = {}  # least recently used first
        self.candidates = self._expiries.keys()  # quick to ask, but some may have expired

    def __len__(self) -> int:
        return len(self._expiries)

    def add(self, identities: Iterable[Identity], now: float) -> None:
        expiries, expiry = self._expiries, now + self._spec.seconds
        for identity in identities:
            expiries[identity] = expiry
        if (excess := len(expiries) - self._spec.size) > 0:
            for identity in list(islice(expiries, excess + self._spec.size // _PORTIONS)):
                del expiries[identity]

    def holds(self, identity: Identity, now: float) -> bool:
        expiries = self._expiries
        if (expiry := expiries.pop(identity, now)) <= now:
            return False
        expiries[identity] = now + self._spec.seconds if self._spec.renewed_by_access else expiry
        return True
