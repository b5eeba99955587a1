"""Decides what each of the bolt's tuples becomes. No I/O.

| The tuple                                         | Becomes                                      |
|---------------------------------------------------|----------------------------------------------|
| Is valid                                          | A write of its URL, after its outlinks       |
| Can never be stored, and is not a page            | Nothing: it is logged, counted and acked     |
| Is a page that cannot be stored as it is          | An ERROR, or it would be served for ever     |
| Has a status for which a hook raises              | An ERROR                                     |
| Has outlinks that raise part-way                  | An ERROR, after the links that were built    |
| Has a link that can never be stored               | The same page, without that link             |
| Has a link for which `queue_key` raises           | The same page; the link goes to its host     |

A page is a tuple with outlinks, or one that the frontier served.
"""

import re
from collections.abc import Callable, Collection, Mapping, MutableMapping
from functools import partial
from typing import Any

from frontierbolt.errors import UnstorableError
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.settings.status import KeySettings
from frontierbolt.settings.updater import UpdaterSettings
from frontierbolt.status.fetch_keys import BLOCKED_UNTIL, CRAWL_DELAY
from frontierbolt.status.keys import DEFAULT_KEY, QueueKeys, unescape
from frontierbolt.status.metadata import AS_IS_DATE, SERVED_KEY, Metadata, Status, coerce_status
from frontierbolt.status.rules import StatusRules
from frontierbolt.status.schedule import DELAY
from frontierbolt.updater.core import Writer
from frontierbolt.updater.items import Discovery, Hooks, ItemBuilder, KnownWrite, checked_url
from frontierbolt.updater.model import EncodedItem, PageLinks

_DISCOVERED = Status.DISCOVERED  # looking a member up on its class is slow before Python 3.12


class StatusTuples:
    """Hands each tuple to the writer, and emits on those of the bolt's `streams` that are used."""

    def __init__(
        self,
        conf: Mapping[str, Any],
        writer: Writer[str],
        *,
        hooks: Hooks,
        has_own_keys: bool,
        streams: Collection[str],
        emit: Callable[[str, list[Any]], None],
        warn: Callable[[str, str], None],
        report_exception: Callable[[str], None],
        counters: MutableMapping[str, float],
        has_serializer: bool = False,
    ) -> None:
        self.keys = QueueKeys(KeySettings.read(conf))
        self.rules = StatusRules(conf, self._ignore_metadata)
        crawl_id = FrontierSettings.read(conf).crawl_id_or_default
        self._items = ItemBuilder(
            self.rules, hooks, crawl_id, self._queue_key, keys_by_site=not has_own_keys
        )
        self._writer = writer
        self._hooks = hooks
        self._streams = streams
        self._only_pauses = UpdaterSettings.read(conf).only_pauses
        self._emits_discoveries = "queue" in streams and not self._only_pauses
        self._fault: Exception | None = None  # what `discovered_item` met in the next tuple
        self._delayed_queues: set[str] = set()
        self._may_lose_metadata = not has_serializer
        self._has_java_bolts = "stormcrawler.Metadata" in str(conf.get("topology.kryo.register"))
        self._emit = emit
        self._warn = warn
        self._report_exception = report_exception
        self._counters = counters

    def receive(self, tuple_id: str, fields: object) -> None:
        self._counters["received"] += 1
        url, metadata = getattr(fields, "url", None), getattr(fields, "metadata", None)
        status, links = getattr(fields, "status", None), getattr(fields, "outlinks", None)
        fault, self._fault = self._fault, None
        try:
            if fault is not None:
                raise fault
            url, status = checked_url(url), coerce_status(status)
            if self._may_lose_metadata:
                self._check_metadata_arrives(status, metadata)
            if status is _DISCOVERED:
                self._store_discovered(tuple_id, url, metadata, links)
            else:
                self._store_known(tuple_id, url, status, self.rules.read_metadata(metadata), links)
        except UnstorableError as error:
            self._reject("tuple", url, error)
            self._writer.reject(tuple_id)

    def discovered_item(self, fields: Any) -> EncodedItem | None:
        """Return the item of a valid DISCOVERED tuple with no links, for `Writer.submit_run`.

        For any other tuple, return None: it must go to `receive` next. A fault is kept for that
        call, so that no hook runs again.
        """
        try:
            if fields.status != "DISCOVERED" or getattr(fields, "outlinks", None) is not None:
                return None
            url, metadata = fields.url, fields.metadata
        except (AttributeError, IndexError):  # a field is missing
            return None
        if self._fault is not None:
            return None
        try:
            if self._may_lose_metadata:
                self._check_metadata_arrives(_DISCOVERED, metadata)
            discovery = self._items.discovery(url, metadata)
            item = discovery.template.item(url)
            if self._emits_discoveries and self._writer.is_new(item):
                self._emit_queue(discovery)
        except Exception as error:
            self._fault = error
            return None
        self._counters["received"] += 1
        return item

    def _store_discovered(self, tuple_id: str, url: str, metadata: object, links: object) -> None:
        discovery = self._items.discovery(url, metadata)
        item, page_links = discovery.template.item(url), None
        if links is not None:
            on_error = partial(self._keep_discovered, item)
            page_links = self._links(url, self.rules.read_metadata(metadata), links, on_error)
        if self._emits_discoveries and (page_links or self._writer.is_new(item)):
            self._emit_queue(discovery)
        self._writer.submit(tuple_id, item, page_links)

    def _store_known(
        self, tuple_id: str, url: str, status: Status, metadata: Metadata, links: object
    ) -> None:
        page_links = None
        try:
            if links is not None:
                on_error = partial(self._replace_with_error, url, metadata)
                page_links = self._links(url, metadata, links, on_error)
            write = self._items.known(url, status, metadata)
        except Exception as error:
            is_page = links is not None or SERVED_KEY in metadata
            if isinstance(error, UnstorableError) and not is_page:
                raise
            write = self._as_error(url, metadata, error)
        self._announce(url, metadata, write)
        self._writer.submit(tuple_id, write.item, page_links)

    def _links(
        self,
        url: str,
        metadata: Metadata,
        links: object,
        on_error: Callable[[Exception], EncodedItem | None],
    ) -> PageLinks:
        reject = partial(self._reject, "outlink")
        return PageLinks(self._items.outlinks(url, metadata, links, reject), on_error)

    def _announce(self, url: str, metadata: Metadata, write: KnownWrite) -> None:
        if "queue" in self._streams and (not self._only_pauses or self._may_pause(write)):
            self._emit_queue(write)
        if write.deleted and "deletion" in self._streams:
            self._emit("deletion", [url, metadata])

    def _emit_queue(self, write: Discovery | KnownWrite) -> None:
        self._emit("queue", [unescape(write.wire_key), write.stored])

    def _may_pause(self, write: KnownWrite) -> bool:
        """Return whether the regulator may act on a write. It also lifts delays that it has set."""
        if CRAWL_DELAY in write.stored:
            self._delayed_queues.add(write.wire_key)
        return write.wire_key in self._delayed_queues or BLOCKED_UNTIL in write.stored

    # Faults

    def _check_metadata_arrives(self, status: Status, metadata: object) -> None:
        """Warn once if the metadata is `{}`, which is how Storm sends StormCrawler's `Metadata`.

        A seed may really have none, but the result of a fetch always has some.
        """
        if metadata == {} and (status is not _DISCOVERED or self._has_java_bolts):
            self._may_lose_metadata = False
            self._warn(
                "lost metadata",
                "a tuple's metadata is empty. If it comes from a Java bolt, Storm has lost it on "
                "the way, with its depth and error count: set topology.multilang.serializer to "
                "frontierbolt.Serializer, as docs/java.md shows",
            )

    def _queue_key(self, url: str, metadata: Metadata) -> str:
        """Return the hook's key for a URL, or the default key if the hook fails."""
        try:
            if isinstance(key := self._hooks.queue_key(url, metadata), str):
                return key or DEFAULT_KEY
            raise TypeError(f"queue_key returned {key!r:.80}, not a string")
        except Exception:
            self._report_exception("running queue_key")
            return self.keys.key_for(url, metadata)

    def _as_error(self, url: str, metadata: Metadata, error: Exception) -> KnownWrite:
        """Build the ERROR that is stored in place of a status that `error` prevented."""
        cause = str(error)
        if not isinstance(error, UnstorableError):
            self._report_exception(f"storing {url!r:.200}")
            cause = f"{error!r:.300}"
        try:
            write = self._items.error(url, metadata, self._queue_key, cause)
        except UnstorableError:  # the hook's key may be what cannot be stored
            write = self._items.error(url, metadata, self.keys.key_for, cause)
        self._counters["pages.condemned"] += 1
        self._warn("stored as error", f"storing {url!r:.200} as an ERROR: {cause}")
        return write

    def _replace_with_error(
        self, url: str, metadata: Metadata, error: Exception
    ) -> EncodedItem | None:
        """Return the item for a page whose outlinks raised. It must not be marked fetched."""
        try:
            write = self._as_error(url, metadata, error)
            self._announce(url, metadata, write)
        except Exception:
            self._report_exception(f"storing {url!r:.200} as an ERROR")
            return None
        return write.item

    def _keep_discovered(self, item: EncodedItem, error: Exception) -> EncodedItem:
        """Return a discovered URL's own item, although its outlinks raised. It is fetched later."""
        self._report_exception(f"storing the outlinks of {item.identity[1]!r:.200}")
        return item

    def _reject(self, kind: str, url: object, error: UnstorableError) -> None:
        self._counters[f"rejected.{kind}s"] += 1
        # Warnings are rate-limited for each cause, which is the message up to its first value.
        cause = re.split("['\"[{0-9]", str(error))[0]
        self._warn(f"{kind} {cause}", f"dropping the {kind} {url!r:.200} for good: {error}")

    def _ignore_metadata(self, key: str, value: str) -> None:
        self._counters["metadata.ignored"] += 1
        message = f"ignoring the metadata {key!r:.80}, which cannot be parsed: {value!r:.80}"
        self._warn(key if key in (AS_IS_DATE, DELAY) else "metadata", message)
