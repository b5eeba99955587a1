"""Which metadata is stored with a URL, and which its outlinks inherit."""

import functools
from collections.abc import Iterable

from frontierbolt.settings.status import MetadataSettings
from frontierbolt.status.metadata import (
    DEPTH,
    ERROR_COUNT,
    MAX_DEPTH,
    PRIVATE_HOSTS,
    SCOPE,
    SERVED_CRAWL_ID,
    SERVED_KEY,
    URL_PATH,
    Metadata,
    count_of,
    remove,
)


class _Selection:
    """Picks metadata by name or `prefix*`, in any letter case, and restores the listed spelling."""

    def __init__(self, names: Iterable[str]) -> None:
        self._spellings = {name.lower(): name for name in names}
        self._prefixes = tuple(name[:-1] for name in self._spellings if name.endswith("*"))
        self._name_for = functools.lru_cache(maxsize=1024)(self._decide)

    def __call__(self, metadata: Metadata) -> Metadata:
        name_for = self._name_for
        return {name: values for key, values in metadata.items() if (name := name_for(key))}

    def _decide(self, key: str) -> str | None:
        lowered = key.lower()
        if lowered in (SERVED_KEY, SERVED_CRAWL_ID):
            return None
        return self._spellings.get(lowered, key if lowered.startswith(self._prefixes) else None)


class MetadataRules:
    def __init__(self, settings: MetadataSettings, also_store: Iterable[str] = ()) -> None:
        self._settings = settings
        transferred = [*settings.transfer, SCOPE, PRIVATE_HOSTS]
        if settings.track_path:
            transferred.append(URL_PATH)
        if settings.track_depth:
            transferred += [DEPTH, MAX_DEPTH]
        persisted = [*settings.persist, *settings.also_persist, *also_store]
        self._transferred = _Selection(transferred)
        self._stored = _Selection([*persisted, *transferred, ERROR_COUNT, "frontierbolt.*"])

    def stored(self, metadata: Metadata) -> Metadata:
        return self._stored(metadata)

    def inherited(self, page_url: str, page_metadata: Metadata) -> Metadata:
        """Return the metadata that the page's outlinks inherit."""
        metadata = self._transferred(page_metadata)
        if self._settings.track_path:
            path = [*metadata.get(URL_PATH, ()), page_url]
            metadata[URL_PATH] = path[-self._settings.max_path :]
        if self._settings.track_depth:
            metadata[DEPTH] = [str(count_of(metadata, DEPTH) + 1)]
        return metadata


def overridden(inherited: Metadata, own: Metadata) -> Metadata:
    """Return the inherited metadata, overridden by an outlink's own."""
    metadata = dict(inherited)
    remove(metadata, *own)
    return metadata | own
