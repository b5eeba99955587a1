"""Decides which queued URLs must not be requested under the present settings.

The fetcher sets such a URL aside: it goes back to the frontier with its metadata and the latest
possible date. Unlike a queue's block or limit, that survives a restart of any frontier.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import StrEnum
from pathlib import Path
from typing import Any

from frontierbolt.parse.scope import IS_SEED
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.settings.revisits import RevisitSettings
from frontierbolt.status.checks import is_check
from frontierbolt.status.keys import host_of, normalise_host
from frontierbolt.status.metadata import Metadata, first
from frontierbolt.textfile import read_lines


class Refusal(StrEnum):
    """Why a URL is set aside. The values appear in metadata and in the summary."""

    EXCLUDED = "matched by --exclude"
    FORGOTTEN = "on a forgotten host"
    HOST_LIMIT = "on a host that is at --max-pages-per-host"
    NOT_RETRIED = "left for a crawl without --retry"


class ForgottenHosts:
    """The hosts in a file that may change at any time. A missing file has none."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._version: object = None
        self._hosts: frozenset[str] = frozenset()

    def read(self) -> frozenset[str]:
        try:
            stat = self._path.stat()
            if (version := (stat.st_ino, stat.st_mtime_ns, stat.st_size)) != self._version:
                with self._path.open("rb") as file:
                    names = [line.strip() for line in read_lines(file, str(self._path))]
                self._hosts = frozenset(normalise_host(name) for name in names if name)
                self._version = version
        except FileNotFoundError:
            return frozenset()
        return self._hosts


class Admission:
    """The rules for queued URLs. Call `count` first."""

    def __init__(self, conf: Mapping[str, Any]) -> None:
        settings, parser = RevisitSettings.read(conf), ParserSettings.read(conf)
        self._limit = settings.max_pages_per_host
        self._exclude = [re.compile(pattern) for pattern in parser.exclude]
        file = settings.forgotten_file
        self._forgotten = ForgottenHosts(Path(file).expanduser()) if file else None
        self._counted: defaultdict[str, set[str]] = defaultdict(set)  # URLs, by host

    @property
    def has_rules(self) -> bool:
        return bool(self.has_limit or self._exclude or self._forgotten_hosts())

    @property
    def has_limit(self) -> bool:
        return self._limit >= 0

    def count(self, urls: Iterable[str]) -> None:
        """Count the URLs of earlier runs and tasks towards their hosts' limits."""
        for url in urls if self.has_limit else ():
            self._counted[host_name(url)].add(url)

    def refusal(self, url: str, metadata: Metadata) -> Refusal | None:
        host = host_name(url)
        if host in self._forgotten_hosts():
            return Refusal.FORGOTTEN
        if any(pattern.search(url) for pattern in self._exclude) and not first(metadata, IS_SEED):
            return Refusal.EXCLUDED
        counted = self._counted.get(host, ())
        if self._limits(url) and len(counted) >= self._limit and url not in counted:
            return Refusal.HOST_LIMIT
        return None

    def admit(self, url: str, metadata: Metadata) -> Refusal | None:
        """Return why the URL must not be requested, or else count it towards its host's limit."""
        refusal = self.refusal(url, metadata)
        if refusal is None and self._limits(url):
            self._counted[host_name(url)].add(url)
        return refusal

    def _limits(self, url: str) -> bool:
        return self.has_limit and not is_check(url)

    def _forgotten_hosts(self) -> frozenset[str]:
        return self._forgotten.read() if self._forgotten else frozenset()


def host_name(url: str) -> str:
    return normalise_host(host_of(url))
