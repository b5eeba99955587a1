"""Turns a fetcher's tuple into a status, a record and the links to follow.

Whatever a library or a hook raises on a page makes that page an ERROR, in both its record and its
status. So the page is neither lost nor fetched again and again.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from frontierbolt.errors import FrontierboltError
from frontierbolt.parse.body import decode_body
from frontierbolt.parse.content import ContentReader
from frontierbolt.parse.errors import ChildError, PageError, only_exceptions
from frontierbolt.parse.outlinks import HOPS, IS_SITEMAP, LinkRules, Outlinks, is_flagged
from frontierbolt.parse.page import Page, new_record, note_incomplete, notes_of
from frontierbolt.parse.references import LINK_CHECK, fragments_by_url
from frontierbolt.parse.resolve import Resolver
from frontierbolt.parse.revisits import Revisits
from frontierbolt.parse.scope import IS_SEED, Drop
from frontierbolt.parse.urls import has_other_scheme, host_of, normalise
from frontierbolt.settings.content import MAIN_FIELDS, NOTE_FIELDS, ContentSettings
from frontierbolt.settings.fetcher import FetcherSettings
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.settings.status import MetadataSettings, ScheduleSettings
from frontierbolt.status.checks import SETS_COOKIE, is_check
from frontierbolt.status.fetch_keys import ETAG, EXCEPTION, LAST_MODIFIED, SITEMAPS
from frontierbolt.status.metadata import (
    AS_IS_DATE,
    DEPTH,
    ERROR_CAUSE,
    ERROR_MESSAGE,
    ERROR_SOURCE,
    RECORD_HASH,
    REDIRECT_TO,
    SCOPE,
    Metadata,
    Status,
    coerce_metadata,
    coerce_status,
    first,
    is_last_attempt,
    put,
    remove,
    values_of,
)
from frontierbolt.status.transfer import MetadataRules
from frontierbolt.text import well_formed

MAX_METADATA_BYTES = 3 * 2**20  # leaves room for the rest of a 4 MiB message to the frontier

_MAX_ERROR_LENGTH = 500
_FIXED_FIELDS = {*MAIN_FIELDS, *NOTE_FIELDS} - {"title", "text"}  # `extract` may replace any other


@dataclass
class ParseResult:
    """A parsed page, with what the status updater and the counters need."""

    page: Page
    status: Status
    final: bool = True  # false for an attempt that will be repeated, which gets no record
    followed: dict[str, Metadata | None] = field(default_factory=dict)
    drops: Counter[Drop] = field(default_factory=Counter)
    fault: Exception | None = None

    @property
    def recorded_status(self) -> Status:
        """The status in the record. The updater stores the last FETCH_ERROR as an ERROR."""
        return Status.ERROR if self.status is Status.FETCH_ERROR else self.status

    def counts(self) -> Counter[str]:
        """Return what this page adds to the parser's counters."""
        counts = Counter(tuple_success=1, outlink_kept=len(self.followed))
        for reason, number in self.drops.items():
            counts["outlink_filtered"] += number
            counts[f"dropped_{reason}"] += number
        if self.final and is_check(self.page.url):
            counts.update(["records", "links_checked"])
        elif self.final:
            counts.update(["records", f"records_{self.recorded_status.lower()}"])
        if self.fault is not None:
            counts["parse exception"] = 1
        elif self.page._is_empty_shell:
            counts["empty_shells"] = 1
        elif self.page._is_skipped_pdf:
            counts["pdfs_skipped"] = 1
        elif notes_of(self.page.record):
            counts["incomplete"] = 1
        return counts

    def set_error(self, fault: Exception) -> None:
        """Make the page an ERROR. Only the sitemaps among its links are still followed."""
        known = isinstance(fault, FrontierboltError)
        cause = str(fault) if known else f"{type(fault).__name__}: {fault}"
        cause = well_formed(cause[:_MAX_ERROR_LENGTH])
        metadata = self.page.metadata
        # Without validators, a later visit gets the content again and not a 304.
        remove(metadata, AS_IS_DATE, REDIRECT_TO, ERROR_MESSAGE, ETAG, LAST_MODIFIED, RECORD_HASH)
        put(metadata, ERROR_CAUSE, cause)
        put(metadata, ERROR_SOURCE, "content parsing")
        self.status, self.final, self.fault = Status.ERROR, True, fault
        self.followed = {u: own for u, own in self.followed.items() if own and IS_SITEMAP in own}
        self.page.record = new_record(self.page.url, Status.ERROR, metadata) | {"error": cause}


class PageReader:
    def __init__(
        self,
        conf: Mapping[str, Any],
        follow: Callable[[str, Page], bool],
        extract: Callable[[Page], Mapping[str, Any]],
    ) -> None:
        self._settings = ParserSettings.read(conf)
        self._rules = LinkRules(conf)
        self._content = ContentReader(
            self._settings, FetcherSettings.read(conf), ContentSettings.read(conf)
        )
        self._max_fetch_errors = ScheduleSettings.read(conf).max_fetch_errors
        metadata_settings = MetadataSettings.read(conf)
        self._tracks_depth = metadata_settings.track_depth
        self._stored = MetadataRules(metadata_settings).stored
        self._revisits = Revisits(conf)
        self._follow = follow
        self._extract = extract

    def read(self, url: str, content: Any, metadata: object, status: object) -> ParseResult:
        """Parse a tuple's fields, of which only `url` has been checked. `content` is base64."""
        result = ParseResult(Page(well_formed(url), b"", {}, {}), Status.ERROR)
        page = result.page
        received: Metadata = {}
        try:
            received = _clean(metadata)
            page.metadata = {key: values.copy() for key, values in received.items()}
            page.content = decode_body(content or "")
            result.status = coerce_status(status)
            with only_exceptions():
                self._fill_in(result)
            page.metadata = _clean(page.metadata)  # a hook may have left it in any state
            self._prepare_revisit(result)
        except ChildError:
            raise
        except Exception as fault:
            page.metadata = received
            result.set_error(fault)
        if (oversized := self._remove_oversized(page.metadata)) is not None:
            result.set_error(PageError(f"the metadata {oversized!r:.80} is too large to store"))
        return result

    def _fill_in(self, result: ParseResult) -> None:
        page, status, metadata = result.page, result.status, result.page.metadata
        if status is Status.DISCOVERED or AS_IS_DATE in metadata:
            result.final = False
        elif status is Status.FETCH_ERROR:
            result.final = is_last_attempt(metadata, self._max_fetch_errors)
        failed = result.recorded_status is Status.ERROR
        page.record = new_record(page.url, result.recorded_status, metadata)
        if failed:
            page.record["error"] = _describe_failure(metadata)
        if (url := normalise(page.url)) is None:
            if not failed:
                raise PageError("malformed URL")
            return

        if not values_of(metadata, SCOPE):
            put(metadata, SCOPE, host_of(url))
        follow = self._follow
        outlinks = Outlinks(url, metadata, self._settings, self._rules, lambda u: follow(u, page))
        result.followed, result.drops = outlinks.followed, outlinks.drops
        sitemaps = metadata.pop(SITEMAPS, None)
        if is_check(page.url):
            self._read_check(page, url, status, outlinks)
            return
        if sitemaps:
            outlinks.add_sitemaps(sitemaps, Resolver(url), listed=False)
        has_content = status is Status.FETCHED and page.record["http_status"] != 304
        if has_content:
            self._content.read(page, url, outlinks, is_seed=self._is_seed(metadata))
        elif status is Status.REDIRECTION:
            self._redirect(page, url, outlinks)
        if outlinks.checks_links:
            outlinks.add_checks(page.record.get(LINK_CHECK, {}).get("resources", ()))
        page.record["outlinks"] = list(outlinks.found)
        if dropped := outlinks.dropped():
            page.record["dropped"] = dropped
        for reason, number in outlinks.unlisted.items():
            note_incomplete(page, f"some links are missing from outlinks ({number} {reason})")
        if has_content and "noindex" not in page.record:
            _add_fields(page.record, self._extract(page))

    def _read_check(self, page: Page, url: str, status: Status, outlinks: Outlinks) -> None:
        """Read the response to a check. Only a redirect leads on from it."""
        if status is Status.FETCHED:
            self._content.read_anchors(page, url)
        elif status is Status.REDIRECTION:
            if page.metadata.pop(SETS_COOKIE, None):
                page.record[SETS_COOKIE] = True
                if normalise(first(page.metadata, REDIRECT_TO) or "", url) == url:
                    page.record["redirect_to"] = url  # a loop, but not the page's fault
                    return
            self._redirect(page, url, outlinks)

    def _prepare_revisit(self, result: ParseResult) -> None:
        page = result.page
        if result.status is not Status.FETCHED:
            if result.final:  # the page's next content needs a full record
                remove(page.metadata, RECORD_HASH)
        elif page.record["http_status"] != 304:
            self._revisits.finish_record(page)

    def _redirect(self, page: Page, url: str, outlinks: Outlinks) -> None:
        location = first(page.metadata, REDIRECT_TO)
        if location is None:
            raise PageError("a redirect without a Location")
        target = normalise(location, url)
        if target == url:
            raise PageError("a redirect to itself")
        if target is None:
            outlinks.add_unusable(location)
            if not has_other_scheme(location):
                raise PageError(f"a redirect to a malformed URL: {location!r:.200}")
        else:
            if is_check(page.url):
                outlinks.add_redirect_of_check(target)
            else:
                outlinks.add_redirect(target, from_seed=self._is_seed(page.metadata))
            if outlinks.checks_links and "#" in location:
                page.record[LINK_CHECK] = {
                    "fragments": fragments_by_url([location], lambda _: target)
                }
            if outlinks.found[target] is Drop.LONG_CHAIN:
                raise PageError(f"more than {self._settings.max_redirects} redirects in a row")
        page.record["redirect_to"] = target or location

    def _is_seed(self, metadata: Metadata) -> bool:
        """Return whether this is a seed. One from another tool has no flag, but has depth 0."""
        if is_flagged(metadata, IS_SEED):
            return True
        has_no_parent = first(metadata, DEPTH) in (None, "0") and HOPS not in metadata
        return self._tracks_depth and has_no_parent

    def _remove_oversized(self, metadata: Metadata) -> str | None:
        """Remove the largest stored keys until the rest fit. Return the largest, if any."""
        if len(_all_text(metadata)) < MAX_METADATA_BYTES // 100:
            return None
        sizes = {
            key: len("".join([key, *values]).encode(errors="surrogatepass")) + 8 * (len(values) + 1)
            for key, values in self._stored(metadata).items()
        }
        excess = sum(sizes.values()) - MAX_METADATA_BYTES
        if excess <= 0:
            return None
        largest_first = sorted(sizes, key=sizes.__getitem__, reverse=True)
        for key in largest_first:
            if excess > 0:
                remove(metadata, key)
                excess -= sizes[key]
        return largest_first[0]


def _describe_failure(metadata: Metadata) -> str:
    cause = first(metadata, ERROR_CAUSE) or first(metadata, EXCEPTION) or ""
    message = first(metadata, ERROR_MESSAGE) or ""
    text = message if cause in message else ": ".join(filter(None, [cause, message]))
    return text[:_MAX_ERROR_LENGTH] or "the fetch failed"


def _add_fields(record: dict[str, Any], fields: Mapping[str, Any]) -> None:
    for name in fields:
        if name in _FIXED_FIELDS:
            raise PageError(f"extract returned {name!r}, which is a field of every record")
    record.update(fields)


def _all_text(metadata: Metadata) -> str:
    return " ".join(chain(metadata, *metadata.values()))


def _clean(metadata: object) -> Metadata:
    """Return a checked copy of the metadata, which can be encoded as UTF-8."""
    checked = coerce_metadata(metadata)
    if _all_text(checked).isascii():
        return checked
    return {well_formed(key): [*map(well_formed, values)] for key, values in checked.items()}
