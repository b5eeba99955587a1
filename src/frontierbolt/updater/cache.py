"""The URLs that the frontier is known to hold."""

from collections import OrderedDict

from frontierbolt.settings.updater import CacheSpec
from frontierbolt.status.metadata import Identity


class ConfirmedCache:
    """A bounded set that forgets its least recently used entry.

    cachetools has no expiry after access, and its eviction alone would be a fifth of a URL's cost.
    """

    def __init__(self, spec: CacheSpec) -> None:
        self._spec = spec
        self._expiries: OrderedDict[Identity, float] = OrderedDict()

    def __len__(self) -> int:
        return len(self._expiries)

    def add(self, identity: Identity, now: float) -> None:
        expiries = self._expiries
        expiries[identity] = now + self._spec.seconds
        if len(expiries) > self._spec.size:
            expiries.popitem(last=False)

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
