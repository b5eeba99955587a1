"""From the fields of a status tuple to the items that the writer sends."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from frontierbolt.errors import UnstorableError
from frontierbolt.frontier.wire import ItemTemplate, make_item
from frontierbolt.status.keys import DEFAULT_KEY, escape, unescape
from frontierbolt.status.metadata import (
    ERROR_CAUSE,
    ERROR_SOURCE,
    SERVED_CRAWL_ID,
    SERVED_KEY,
    Metadata,
    Status,
    coerce_metadata,
    first,
)
from frontierbolt.status.rules import StatusRules
from frontierbolt.status.transfer import overridden
from frontierbolt.writer.model import Identity, Item


class Hooks(Protocol):
    """The decisions that a user's subclass may take over."""

    def queue_key(self, url: str, metadata: Metadata) -> str: ...

    def next_fetch(self, url: str, status: Status, metadata: Metadata) -> datetime | None: ...


@dataclass(slots=True)
class Update:
    item: Item
    status: Status  # after the rules: one FETCH_ERROR too many is an ERROR
    wire_key: str
    stored: Metadata
    deleted: bool = False

    @property
    def key(self) -> str:
        return unescape(self.wire_key)


def checked_url(value: object) -> str:
    if not isinstance(value, str) or not value or value.isspace():
        raise UnstorableError(f"the URL is {value!r:.80}; expected a string that is not blank")
    return value


class ItemBuilder:
    """Raises `UnstorableError`, or whatever a hook raises."""

    def __init__(self, rules: StatusRules, hooks: Hooks, crawl_id: str) -> None:
        self._rules = rules
        self._hooks = hooks
        self._crawl_id = escape(crawl_id)
        self._last_shared: tuple[str, str, Metadata] = ("", "", {})
        self._last_template = ItemTemplate(*self._last_shared)

    def crawl_id(self, metadata: Metadata) -> str:
        served = metadata.get(SERVED_CRAWL_ID)
        return served[0] if served and served[0].strip() else self._crawl_id

    def discovered(self, url: str, metadata: Metadata) -> Update:
        # A served key in this metadata was copied from the page that links here, so is not used.
        key, stored = self._key(url, metadata), self._rules.discovered(metadata, time.time())
        item = self._template(key, self.crawl_id(metadata), stored).item(url)
        return Update(item, Status.DISCOVERED, key, stored)

    def known(self, url: str, status: Status, metadata: Metadata) -> Update:
        """Changes `metadata` as the status rules say."""
        key = first(metadata, SERVED_KEY) or self._key(url, metadata)
        deleted = False
        if (due := self._rules.take_as_is_date(metadata)) is None:
            status = self._rules.record_attempt(status, metadata, time.time())
            due = self._rules.rounded(self._hooks.next_fetch(url, status, metadata))
            deleted = status is Status.ERROR
        stored = self._rules.metadata.stored(coerce_metadata(metadata))  # a hook may have added
        item = make_item(url, key, self.crawl_id(metadata), stored, due)
        return Update(item, status, key, stored, deleted)

    def last_resort(self, url: str, metadata: Metadata, key: str, cause: str) -> Update:
        """An ERROR that uses no hook, and none of the metadata that may be at fault."""
        stored = {ERROR_CAUSE: [cause[:1000]], ERROR_SOURCE: ["status updater"]}
        due = self._rules.rounded(self._rules.next_fetch(Status.ERROR, stored, time.time()))
        wire_key = first(metadata, SERVED_KEY) or escape(key)
        item = make_item(url, wire_key, self.crawl_id(metadata), stored, due)
        return Update(item, Status.ERROR, wire_key, stored, deleted=True)

    def outlinks(
        self,
        page_url: str,
        page_metadata: Metadata,
        links: list[object],
        is_confirmed: Callable[[Identity], bool],
        reject: Callable[[object, Exception], None],
    ) -> Iterator[Item]:
        """The items of a page's new links, made one at a time. A bad link goes to `reject`."""
        crawl_id = self.crawl_id(page_metadata)
        inherited = self._rules.metadata.inherited(page_url, page_metadata)
        stored = self._rules.discovered(inherited, time.time())

        def item_for(link: object) -> Item | None:
            own = None
            if type(link) is list and len(link) == 2:
                link, own = link
            url = checked_url(link)
            if is_confirmed((crawl_id, url)):
                return None
            if not own:
                return self._template(self._key(url, inherited), crawl_id, stored).item(url)
            metadata = overridden(inherited, coerce_metadata(own))
            metadata[SERVED_CRAWL_ID] = [crawl_id]
            return self.discovered(url, metadata).item

        def items() -> Iterator[Item]:
            for link in links:
                try:
                    item = item_for(link)
                except Exception as error:
                    reject(link, error)
                else:
                    if item is not None:
                        yield item

        return items()

    def _key(self, url: str, metadata: Metadata) -> str:
        return escape(self._hooks.queue_key(url, metadata) or DEFAULT_KEY)

    def _template(self, key: str, crawl_id: str, stored: Metadata) -> ItemTemplate:
        """Neighbouring links nearly always share these, whichever shape their tuples have."""
        if (key, crawl_id, stored) != self._last_shared:
            self._last_template = ItemTemplate(key, crawl_id, stored)
            self._last_shared = key, crawl_id, stored
        return self._last_template
