"""Builds the items that are stored for a tuple's URL and its outlinks."""

import re
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from frontierbolt.errors import UnstorableError
from frontierbolt.status.keys import DEFAULT_KEY, escape
from frontierbolt.status.metadata import (
    ERROR_CAUSE,
    ERROR_SOURCE,
    SERVED_CRAWL_ID,
    SERVED_KEY,
    Metadata,
    Status,
    first,
)
from frontierbolt.status.rules import StatusRules
from frontierbolt.status.transfer import overridden
from frontierbolt.updater.model import EncodedItem
from frontierbolt.updater.wire import ItemTemplate, make_item

_SITE = re.compile(r"[^/?#]*//[^/?#]*/")


class Hooks(Protocol):
    """The decisions that a user's subclass may take over."""

    def queue_key(self, url: str, metadata: Metadata) -> str: ...

    def next_fetch(self, url: str, status: Status, metadata: Metadata) -> datetime | None: ...


class KnownWrite(NamedTuple):
    """What to write for a URL that was tried."""

    item: EncodedItem
    wire_key: str
    stored: Metadata
    deleted: bool


class Discovery(NamedTuple):
    """What the discovered URLs of one site share, if they came with the same metadata."""

    template: ItemTemplate
    wire_key: str
    stored: Metadata
    metadata: Metadata | None  # before filtering; None if nothing may be reused
    site: str | tuple[()]  # what such URLs start with; () if each needs a key of its own


_NOTHING_SHARED = Discovery(ItemTemplate("", "", {}), "", {}, None, ())


def checked_url(value: object) -> str:
    if not isinstance(value, str) or not value or value.isspace():
        raise UnstorableError(f"the URL is {value!r:.80}; expected a string that is not blank")
    return value


class ItemBuilder:
    """Builds items, or raises `UnstorableError`. `known` also raises whatever a hook does.

    `key_for_link` must not raise. Pass `keys_by_site` if it looks only at a URL's host.
    """

    def __init__(
        self,
        rules: StatusRules,
        hooks: Hooks,
        crawl_id: str,
        key_for_link: Callable[[str, Metadata], str],
        *,
        keys_by_site: bool,
    ) -> None:
        self._rules = rules
        self._hooks = hooks
        self._crawl_id = escape(crawl_id)
        self._key_for_link = key_for_link
        self._keys_by_site = keys_by_site
        self._last = _NOTHING_SHARED

    def discovery(self, url: Any, given: object) -> Discovery:
        """Return the shared part of a discovered URL's item. Consecutive links usually reuse it."""
        last = self._last
        same_site = type(url) is str and url.startswith(last.site)
        if same_site and given == last.metadata and given is not None:
            return last
        url, metadata = checked_url(url), self._rules.read_metadata(given)
        # A served key in this metadata was copied from the page that links here, so is not used.
        key = escape(self._key_for_link(url, metadata))
        if key == last.wire_key and metadata == last.metadata:
            return last
        stored = self._rules.discovered(metadata, time.time())
        template, crawl_id = last.template, self._crawl_id_in(metadata)
        # Links often differ only in what is not stored, such as their anchor text.
        if (key, crawl_id, stored) != (last.wire_key, template.crawl_id, last.stored):
            template = ItemTemplate(key, crawl_id, stored)
        site = _SITE.match(url) if self._keys_by_site else None
        self._last = Discovery(
            template,
            key,
            stored,
            None if self._rules.stores_discovery_date else metadata,
            site[0] if site else (),
        )
        return self._last

    def known(self, url: str, status: Status, metadata: Metadata) -> KnownWrite:
        """Build the write for a URL that was tried. This updates `metadata` by the status rules."""
        if not (key := first(metadata, SERVED_KEY)):
            key = escape(self._hooks.queue_key(url, metadata) or DEFAULT_KEY)
        deleted = False
        if (due := self._rules.take_as_is_date(metadata)) is None:
            status = self._rules.record_attempt(status, metadata, time.time())
            due = self._rules.rounded(self._hooks.next_fetch(url, status, metadata))
            deleted = status is Status.ERROR
        # Read again, since a hook may have added to it.
        stored = self._rules.read_metadata(self._rules.metadata.stored(metadata))
        item = make_item(url, key, self._crawl_id_in(metadata), stored, due)
        return KnownWrite(item, key, stored, deleted)

    def error(
        self, url: str, metadata: Metadata, key_for: Callable[[str, Metadata], str], cause: str
    ) -> KnownWrite:
        """Build an ERROR without `next_fetch` or the page's metadata, which may be at fault."""
        stored = {ERROR_CAUSE: [cause[:1000]], ERROR_SOURCE: ["status updater"]}
        due = self._rules.rounded(self._rules.next_fetch(Status.ERROR, stored, time.time()))
        wire_key = first(metadata, SERVED_KEY) or escape(key_for(url, metadata))
        item = make_item(url, wire_key, self._crawl_id_in(metadata), stored, due)
        return KnownWrite(item, wire_key, stored, deleted=True)

    def outlinks(
        self,
        page_url: str,
        page_metadata: Metadata,
        links: object,
        reject: Callable[[object, UnstorableError], None],
    ) -> Iterator[EncodedItem | None]:
        """Build a page's links one at a time. A bad link goes to `reject`, and yields None."""
        if not isinstance(links, list):
            raise UnstorableError(f"outlinks is {links!r:.80}; expected a list")
        crawl = {SERVED_CRAWL_ID: [self._crawl_id_in(page_metadata)]}
        inherited = self._rules.metadata.inherited(page_url, page_metadata) | crawl

        def items() -> Iterator[EncodedItem | None]:
            shared = _NOTHING_SHARED
            for link in links:
                try:
                    if type(link) is list and len(link) == 2:
                        url, own = link[0], self._rules.read_metadata(link[1])
                        metadata = overridden(inherited, own) | crawl
                        item = self.discovery(url, metadata).template.item(url)
                    else:
                        if type(link) is not str or not link.startswith(shared.site):
                            shared = self.discovery(link, inherited)
                        item = shared.template.item(link)
                except UnstorableError as error:
                    reject(link, error)
                    yield None
                else:
                    yield item

        return items()

    def _crawl_id_in(self, metadata: Metadata) -> str:
        served = metadata.get(SERVED_CRAWL_ID)
        return served[0] if served and served[0].strip() else self._crawl_id
