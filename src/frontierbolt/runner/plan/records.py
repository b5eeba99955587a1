"""A crawl's records, as the plan reads them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from frontierbolt.fetch.admission import host_name
from frontierbolt.parse.links.families import family_of
from frontierbolt.parse.revisits import Revisits
from frontierbolt.records.ancestry import Origins
from frontierbolt.records.index import RecordIndex, Row
from frontierbolt.runner.plan.core import Recorded
from frontierbolt.settings.link_check import LinkCheckSettings
from frontierbolt.settings.links import LinkSettings
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.settings.status import MetadataSettings
from frontierbolt.status.checks import as_check, checked_link, is_check
from frontierbolt.status.metadata import PRIVATE_HOSTS, SCOPE, Metadata, Status
from frontierbolt.status.transfer import MetadataRules
from frontierbolt.text import wildcards


class Records:
    """The index is opened at the first question, since most runs ask none. Call `close`."""

    def __init__(self, conf: Mapping[str, Any], notice: Callable[[str], None] | None) -> None:
        self._parser = ParserSettings.read(conf)
        self._pages = self._parser.pages_dir or None
        self._tracking = MetadataSettings.read(conf)
        self._links = LinkSettings.read(conf)
        self._kinds = (False, True) if LinkCheckSettings.read(conf).enabled else (False,)
        self._revisits = Revisits(conf)
        self._notice = notice
        self._closing = ExitStack()

    def close(self) -> None:
        self._closing.close()

    def why_unusable(self) -> str | None:
        """Return why the records cannot say how each URL was reached, if they cannot."""
        if self._pages is None:
            return "frontierbolt.pages.dir is empty, so there are no records"
        if not (self._tracking.track_path and self._tracking.track_depth):
            return "metadata.track.path or metadata.track.depth is off, so a URL's seed is unknown"
        return None

    def count(self) -> int:
        return sum(self._index.count(checks=kind) for kind in self._kinds) if self._pages else 0

    def host_counts(self) -> dict[str, int]:
        return self._index.host_counts() if self._pages else {}

    def has(self, url: str) -> bool:
        return bool(self._pages) and self._index.has(checked_link(url), checks=is_check(url))

    def get(self, url: str) -> Recorded | None:
        row = self._pages and self._index.row(checked_link(url), checks=is_check(url))
        return self._recorded(row) if row else None

    def all(self, *, errors_only: bool = False, host: str | None = None) -> Iterator[Recorded]:
        for kind in self._kinds if self._pages else ():
            rows = self._index.rows(checks=kind, errors_only=errors_only, host=host)
            yield from filter(None, map(self._recorded, rows))

    def origins_of_unrecorded(self, urls: Collection[str]) -> dict[str, Metadata]:
        """Return what each URL inherits from a page that links to it, or else from its host."""
        if not urls or not self._pages:
            return {}
        wanted = {checked_link(url) for url in urls}
        by_link: dict[str, Metadata] = {}
        by_host: dict[str, Metadata] = {}
        for row in self._index.rows():
            record = self._index.read(row)
            links = wanted.intersection([*(record.get("outlinks") or ()), row.redirect_to])
            if links or row.host not in by_host:
                inherited = self._inherited_from(row)
                by_link |= dict.fromkeys(links, inherited)
                wanted -= links
                shared = {key: inherited[key] for key in (SCOPE, PRIVATE_HOSTS) if key in inherited}
                by_host.setdefault(row.host, shared)
        found = {url: by_link.get(checked_link(url), by_host.get(host_name(url))) for url in urls}
        return {url: metadata for url, metadata in found.items() if metadata}

    def allowed_cut_links(self) -> Iterator[tuple[str, Metadata]]:
        """Yield the links that were cut as traps, if the settings now allow them."""
        allowed = wildcards(self._links.allowed_traps if self._links.detect_traps else ["*"])
        for row, link, family in self._cut_links():
            if allowed.fullmatch(family):
                yield link, self._inherited_from(row)

    def cut_families(self) -> list[tuple[str, int]]:
        """Return each family that is still cut, with its number of links, the most first."""
        allowed = wildcards(self._links.allowed_traps)
        families = (family for _, _, family in self._cut_links())
        return Counter(family for family in families if not allowed.fullmatch(family)).most_common()

    @cached_property
    def _index(self) -> RecordIndex:
        assert self._pages
        return self._closing.enter_context(RecordIndex.open(self._pages, self._notice))

    @cached_property
    def _origins(self) -> Origins:
        return Origins(self._index, has_referrers=self._tracking.track_path)

    @cached_property
    def _transfer(self) -> MetadataRules:
        return MetadataRules(self._tracking)

    @cached_property
    def _is_conditional(self) -> bool:
        """A 304 would leave a page out of the archive, if that has been removed."""
        return not self._parser.warc or bool(self._pages and self._index.store.archives())

    def _recorded(self, row: Row) -> Recorded | None:
        if (origin := self._origins.metadata_of(row)) is None:
            return None
        status, last_visit = Status(row.status), {}
        if status is Status.FETCHED and not row.is_check:
            last_visit = self._revisits.metadata_for(
                row.summary, conditional=self._is_conditional, full=lambda: self._index.read(row)
            )
        url = as_check(row.url) if row.is_check else row.url
        return Recorded(url, status, row.fetched_at, origin, last_visit)

    def _inherited_from(self, page: Row) -> Metadata:
        return self._transfer.inherited(page.url, self._origins.metadata_of(page) or {})

    def _cut_links(self) -> Iterator[tuple[Row, str, str]]:
        """Yield each cut link once: the page that has it, the link and its family."""
        seen = set()
        for row, link in self._index.cut_links() if self._pages else ():
            if link not in seen and (family := family_of(link)):
                seen.add(link)
                yield row, link, family.pattern
