"""Counts each host's URLs for `frontierbolt.max.pages.per.host`, across a fetcher's restarts.

The counts are kept in a file beside the records. `crawl` starts it with a line `HOST COUNT` for
each host that has records, and a fetcher appends `HOST 1 TICKET` for each URL that it lets in.

A URL is counted once. Its ticket, a checksum, is stored in its metadata and so comes back with a
retry or a revisit. A tuple that is replayed has lost that, so the latest tickets are remembered.
"""

import zlib
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from cachetools import FIFOCache

from frontierbolt.errors import SettingsError
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.settings.places import is_bucket
from frontierbolt.settings.revisits import RevisitSettings
from frontierbolt.status.metadata import Metadata

TICKET = "frontierbolt.counted"

_FILE_NAME = ".host-counts"
_RECENT_TICKETS = 50_000  # more than a topology has in flight


class HostCounts:
    """The counts in the folder `pages`. Without a folder, they start from `counts`."""

    def __init__(self, pages: Path | None = None, counts: Mapping[str, int] | None = None) -> None:
        self._path = pages / _FILE_NAME if pages else None
        self._counts = Counter(counts)
        self._recent: FIFOCache[tuple[str, str], None] = FIFOCache(_RECENT_TICKETS)
        if self._path:
            with suppress(FileNotFoundError), self._path.open(errors="replace") as lines:
                for line in lines:
                    with suppress(ValueError):  # a line that a full disk cut short
                        host, count, *ticket = line.split()
                        self._note(host, int(count), *ticket[:1])

    def __getitem__(self, host: str) -> int:
        return self._counts[host]

    def includes(self, host: str, url: str, metadata: Metadata) -> bool:
        ticket = ticket_for(url)
        return metadata.get(TICKET) == [ticket] or (host, ticket) in self._recent

    def add(self, host: str, url: str, metadata: Metadata) -> None:
        """Count the URL unless it has been counted, and put its ticket in `metadata`."""
        ticket = ticket_for(url)
        if not self.includes(host, url, metadata):
            self._note(host, 1, ticket)
            if self._path:
                with suppress(OSError):  # the records' writer reports a fault of this folder
                    self._path.parent.mkdir(parents=True, exist_ok=True)
                    with self._path.open("a") as file:
                        file.write(f"{host} 1 {ticket}\n")
        metadata[TICKET] = [ticket]

    def _note(self, host: str, count: int, ticket: str = "") -> None:
        self._counts[host] += count
        if ticket:
            self._recent[host, ticket] = None


def counts_folder(conf: Mapping[str, Any]) -> Path | None:
    """Return the folder of the records. With a bucket, which cannot be appended to, the crawl's."""
    pages, settings = ParserSettings.read(conf).pages_dir, RevisitSettings.read(conf)
    if not is_bucket(pages):
        return Path(pages).expanduser() if pages else None
    if not settings.forgotten_file:  # which `crawl` keeps in its folder
        raise SettingsError(
            "frontierbolt.max.pages.per.host keeps its counts in a folder that every fetcher "
            f"shares, and frontierbolt.pages.dir is the bucket {pages}: set the limit to -1"
        )
    return Path(settings.forgotten_file).expanduser().parent


def ticket_for(url: str) -> str:
    """Return a value that fits only this URL, in case its links inherit its metadata."""
    return f"{zlib.crc32(url.encode(errors='replace')):x}"


def save_host_counts(pages: Path, counts: Mapping[str, int]) -> None:
    """Replace the counts that fetchers start from. No fetcher may be running."""
    pages.mkdir(parents=True, exist_ok=True)
    lines = (f"{host} {count}\n" for host, count in counts.items())
    (pages / _FILE_NAME).write_text("".join(lines))
