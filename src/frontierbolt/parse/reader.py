"""Turns a fetcher's tuple into a status, a record and the links to follow.

Whatever a library or a hook raises on a page makes that page an ERROR, in both its record and its
status. So the page is neither lost nor fetched again and again.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from frontierbolt import schema
from frontierbolt.errors import FrontierboltError
from frontierbolt.parse.body import decode_body
from frontierbolt.parse.content import ContentReader
from frontierbolt.parse.errors import ChildError, PageError, only_exceptions
from frontierbolt.parse.fields import matches
from frontierbolt.parse.hooks import PageHooks
from frontierbolt.parse.links import link_check
from frontierbolt.parse.links.discovered import discovered_links
from frontierbolt.parse.links.outlinks import HOPS, IS_SITEMAP, LinkRules, Outlinks, is_flagged
from frontierbolt.parse.links.redirects import read_redirect
from frontierbolt.parse.links.resolve import Resolver
from frontierbolt.parse.links.scope import IS_SEED, Drop
from frontierbolt.parse.origin import origin_from
from frontierbolt.parse.page import Page, new_record, note_incomplete, notes_of
from frontierbolt.parse.revisits import Revisits
from frontierbolt.parse.urls import host_of, normalise
from frontierbolt.settings.content import ContentSettings
from frontierbolt.settings.fetcher import FetcherSettings
from frontierbolt.settings.link_check import LinkCheckSettings
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.settings.status import MetadataSettings, ScheduleSettings
from frontierbolt.status.causes import cause_in, cause_of, failure_in
from frontierbolt.status.fetch_keys import ETAG, LAST_MODIFIED, SITEMAPS
from frontierbolt.status.metadata import (
    AS_IS_DATE,
    DEPTH,
    ERROR_CAUSE,
    ERROR_MESSAGE,
    ERROR_SOURCE,
    HTTP_STATUS,
    POSTPONED,
    RECORD_HASH,
    REDIRECT_TO,
    SCOPE,
    Metadata,
    Status,
    coerce_metadata,
    coerce_status,
    count_of,
    first,
    is_last_attempt,
    put,
    remove,
    values_of,
)
from frontierbolt.status.outcome import CAUSE, Cause, Kind, kind_of_url
from frontierbolt.status.transfer import MetadataRules
from frontierbolt.text import well_formed

MAX_METADATA_BYTES = 3 * 2**20  # leaves room for the rest of a 4 MiB message to the frontier

_MAX_ERROR_LENGTH = 500
_FIXED_FIELDS = schema.names_that_allow(schema.User.NOTHING)
_REPLACEABLE_FIELDS = schema.names_that_allow(schema.User.REPLACE)


@dataclass
class ParseResult:
    """A parsed page, with what the status updater and the counters need."""

    page: Page
    status: Status
    final: bool = True  # false for an attempt that will be repeated, which gets no record
    followed: dict[str, Metadata | None] = field(default_factory=dict)
    drops: Counter[Drop] = field(default_factory=Counter)
    matches: Counter[str] = field(default_factory=Counter)  # of the user's selectors
    fault: Exception | None = None
    cause_field: str = schema.CAUSE  # another if the user has a field of that name

    @property
    def kind(self) -> Kind:
        return kind_of_url(self.page.url)

    @property
    def recorded_status(self) -> Status:
        """The status in the record. The updater stores the last FETCH_ERROR as an ERROR."""
        return Status.ERROR if self.status is Status.FETCH_ERROR else self.status

    def counts(self) -> Counter[str]:
        """Return what this page adds to the parser's counters."""
        counts = Counter(tuple_success=1, outlink_kept=len(self.followed))
        counts.update({matches.PREFIX + name: number for name, number in self.matches.items()})
        for reason, number in self.drops.items():
            counts["outlink_filtered"] += number
            counts[f"dropped_{reason}"] += number
        if self.final and self.kind is Kind.CHECK:
            counts.update(["records", "links_checked"])
        elif self.final:
            counts.update(["records", f"records_{self.recorded_status.lower()}"])
        if self.status in (Status.ERROR, Status.FETCH_ERROR) and (cause := self._failure()):
            counts[f"errors_{cause}"] = 1
        if self.fault is not None:
            counts["parse exception"] = 1
        elif self.page._is_empty_shell:
            counts["empty_shells"] = 1
        elif self.page._is_skipped_pdf:
            counts["pdfs_skipped"] = 1
        elif notes_of(self.page.record):
            counts["incomplete"] = 1
        return counts

    def _failure(self) -> str | None:
        """Return the cause of a failed attempt, with the status if the cause is HTTP."""
        metadata = self.page.metadata
        if not self.final and POSTPONED in metadata:
            return None
        cause = cause_of(self.page.record) if self.final else cause_in(metadata)
        return f"http_{count_of(metadata, HTTP_STATUS)}" if cause is Cause.HTTP else cause

    def set_error(self, fault: Exception, cause: Cause | None = None) -> None:
        """Make the page an ERROR. Only the sitemaps among its links are still followed."""
        known = isinstance(fault, FrontierboltError)
        cause = cause or (fault.cause if isinstance(fault, PageError) else Cause.PARSING)
        sentence = str(fault) if known else f"{type(fault).__name__}: {fault}"
        sentence = well_formed(sentence[:_MAX_ERROR_LENGTH])
        metadata = self.page.metadata
        # Without validators, a later visit gets the content again and not a 304.
        remove(metadata, AS_IS_DATE, REDIRECT_TO, ERROR_MESSAGE, ETAG, LAST_MODIFIED, RECORD_HASH)
        put(metadata, CAUSE, cause.value)
        put(metadata, ERROR_CAUSE, sentence)
        put(metadata, ERROR_SOURCE, "content parsing")
        self.status, self.final, self.fault = Status.ERROR, True, fault
        self.followed = {u: own for u, own in self.followed.items() if own and IS_SITEMAP in own}
        origin = self.page.record.get(schema.ORIGIN)
        self.page.record = new_record(self.page.url, Status.ERROR, metadata)
        self.page.record |= {
            "error": sentence,
            self.cause_field: cause.value,
            schema.ORIGIN: origin,
        }


class PageReader:
    def __init__(self, conf: Mapping[str, Any], hooks: PageHooks) -> None:
        self._settings = ParserSettings.read(conf)
        self._rules = LinkRules(conf)
        content = ContentSettings.read(conf)
        self._content = ContentReader(self._settings, FetcherSettings.read(conf), content)
        self._content_settings, own_fields = content, content.field_names
        self._cause_field = schema.SPARE_CAUSE if schema.CAUSE in own_fields else schema.CAUSE
        self._has_own_data = schema.DATA in own_fields
        self._checks_links = LinkCheckSettings.read(conf).enabled
        self._max_fetch_errors = ScheduleSettings.read(conf).max_fetch_errors
        metadata_settings = MetadataSettings.read(conf)
        self._tracks_depth = metadata_settings.track_depth
        self._stored = MetadataRules(metadata_settings).stored
        self._revisits = Revisits(conf)
        self._hooks = hooks

    def read(self, url: str, content: Any, metadata: object, status: object) -> ParseResult:
        """Parse a tuple's fields, of which only `url` has been checked. `content` is base64."""
        page = Page(well_formed(url), b"", {}, {})
        result = ParseResult(page, Status.ERROR, cause_field=self._cause_field)
        received: Metadata = {}
        try:
            received = _clean(metadata)
            page.metadata = {key: values.copy() for key, values in received.items()}
            page.content = decode_body(content or "")
            result.status = coerce_status(status)
            with only_exceptions():
                self._fill_in(result)
            page.metadata = _clean(page.metadata)  # a hook may have left it in any state
            if result.kind is Kind.PAGE:  # before the record is shortened
                result.matches = matches.count_matches(page.record, self._content_settings)
            self._prepare_revisit(result)
        except ChildError:
            raise
        except Exception as fault:
            page.metadata = received
            result.set_error(fault)
        if (oversized := self._remove_oversized(page.metadata)) is not None:
            result.set_error(PageError(f"the metadata {oversized!r:.80} is too large to store"))
        if self._has_own_data and not schema.has_content(page.record):
            page.record.pop(schema.DATA, None)
        page.record[schema.ORIGIN] = origin_from(page.metadata, self._stored(page.metadata))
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
            page.record["error"] = failure_in(metadata)[:_MAX_ERROR_LENGTH] or "the fetch failed"
            page.record[self._cause_field] = (cause_in(metadata) or Cause.NO_RESPONSE).value
        if (url := normalise(page.url)) is None:
            if not failed:
                raise PageError("malformed URL", Cause.MALFORMED_URL)
            return

        if not values_of(metadata, SCOPE):
            put(metadata, SCOPE, host_of(url))
        follow = self._hooks.follow
        outlinks = Outlinks(url, metadata, self._settings, self._rules, lambda u: follow(u, page))
        result.followed, result.drops = outlinks.followed, outlinks.drops
        if sitemaps := metadata.pop(SITEMAPS, None):
            outlinks.add_sitemaps(sitemaps, Resolver(url), listed=False)
        if result.kind is Kind.CHECK:
            link_check.read_check(page, status, outlinks, self._content)
        else:
            self._read_page(page, status, outlinks)

    def _read_page(self, page: Page, status: Status, outlinks: Outlinks) -> None:
        has_content = status is Status.FETCHED and page.record["http_status"] != 304
        is_seed, html = self._is_seed(page.metadata), None
        if has_content:
            html = self._content.read(page, outlinks.url, outlinks, is_seed=is_seed)
        elif status is Status.REDIRECTION:
            read_redirect(page, outlinks, lambda url: outlinks.add_redirect(url, from_seed=is_seed))
        if has_content:
            page.record["outlinks"] = list(outlinks.found)  # for the hook to choose from
            if links := discovered_links(self._hooks.discover(page)):
                outlinks.add_discovered(links, html.resolve if html else Resolver(outlinks.url))
        if self._checks_links:
            link_check.add_checks(page, outlinks, html)
        page.record["outlinks"] = list(outlinks.found)
        if dropped := outlinks.dropped():
            page.record["dropped"] = dropped
        for reason, number in outlinks.unlisted.items():
            note_incomplete(page, f"some links are missing from outlinks ({number} {reason})")
        if has_content and "noindex" not in page.record:
            _add_fields(page.record, self._hooks.extract(page))

    def _prepare_revisit(self, result: ParseResult) -> None:
        page = result.page
        if result.status is not Status.FETCHED:
            if result.final:  # the page's next content needs a full record
                remove(page.metadata, RECORD_HASH)
        elif page.record["http_status"] == 304:
            self._revisits.finish_unmodified(page)
        else:
            self._revisits.finish_record(page)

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


def _add_fields(record: dict[str, Any], fields: Mapping[str, Any] | None) -> None:
    if fields is None:
        raise TypeError("extract returned None: return a dict, which may be empty")
    for name in fields:
        if name in _FIXED_FIELDS:
            raise PageError(f"extract returned {name!r}, which is a field of every record")
    record.update(fields)
    if replaced := sorted(_REPLACEABLE_FIELDS.intersection(fields)):
        record[schema.REPLACED] = replaced


def _all_text(metadata: Metadata) -> str:
    return " ".join(chain(metadata, *metadata.values()))


def _clean(metadata: object) -> Metadata:
    """Return a checked copy of the metadata, which can be encoded as UTF-8."""
    checked = coerce_metadata(metadata)
    if _all_text(checked).isascii():
        return checked
    return {well_formed(key): [*map(well_formed, values)] for key, values in checked.items()}
