"""The URLs that the frontier is known to hold."""

from collections import OrderedDict
from collections.abc import Iterable

from frontierbolt.settings.updater import CacheSpec
from frontierbolt.status.metadata import Identity


class ConfirmedCache:
    """A bounded set that forgets its least recently used entry.

    cachetools has no expiry after access, and its eviction alone would be a fifth of a URL's cost.
    """

    def __init__(self, spec: CacheSpec) -> None:
        self._spec = spec
        self._expiries: OrderedDict[Identity, float] = OrderedDict()
        self.candidates = self._expiries.keys()  # quick to ask, but some may have expired

    def __len__(self) -> int:
        return len(self._expiries)

    def add(self, identities: Iterable[Identity], now: float) -> None:
        expiries, expiry = self._expiries, now + self._spec.seconds
        for identity in identities:
            expiries[identity] = expiry
        for _ in range(len(expiries) - self._spec.size):
            expiries.popitem(False)

    def holds(self, identity: Identity, now: float) -> bool:
        expiries = self._expiries
        if (expiry := expiries.get(identity)) is None:
            return False
        if expiry <= now:
            del expiries[identity]
            return False
        expiries.move_to_end(identity)
        if self._spec.renewed_by_access:
            expiries[identity] = now + self._spec.seconds
        return True
