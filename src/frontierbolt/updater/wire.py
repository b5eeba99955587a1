"""Encodes items and write requests as protobuf bytes.

Concatenating encoded messages merges them. So what a page's outlinks share (key, crawl ID and
metadata) is encoded once by protobuf, and each link costs only its URL in front. Holding bytes also
gives every message's exact size before it is sent.
"""

from collections.abc import Iterable

from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.errors import UnstorableError
from frontierbolt.status.metadata import Metadata
from frontierbolt.text import well_formed
from frontierbolt.updater.model import MAX_ITEM_BYTES, EncodedItem

MAX_KEY_UNITS = 255  # of UTF-16. The frontier answers SKIPPED to a longer key, and stores nothing


class _Field(dict[int, bytes]):
    """A field's tag and length, by the length of its content. Those of short fields are kept."""

    def __init__(self, tag: bytes) -> None:
        self._tag = tag

    def __missing__(self, length: int) -> bytes:
        head = self._tag + _varint(length)
        return self.setdefault(length, head) if length < 4096 else head

    def holding(self, content: bytes) -> bytes:
        return self[len(content)] + content


_INFO_URL = _Field(b"\x0a")  # URLInfo.url, and also the `info` of both kinds of item
_DISCOVERED = _Field(b"\x0a")  # URLItem.discovered
_KNOWN = _Field(b"\x12")  # URLItem.known
_ITEM_ID = _Field(b"\x1a")  # URLItem.ID
_BATCH_ID = _Field(b"\x0a")  # DiscoveredBatch.ID
_BATCH_ITEM = _Field(b"\x12")  # DiscoveredBatch.items
_KNOWN_DATE = b"\x10"  # KnownURLItem.refetchable_from_date


class ItemTemplate:
    """Builds items that differ only in their URL. `key` and `crawl_id` must be escaped already."""

    def __init__(self, key: str, crawl_id: str, metadata: Metadata) -> None:
        if len(key) > MAX_KEY_UNITS // 2 and _utf16_units(key) > MAX_KEY_UNITS:
            raise UnstorableError(f"the queue key is over {MAX_KEY_UNITS} characters long")
        try:
            info = pb.URLInfo(key=key, crawlID=crawl_id)
        except UnicodeError:
            raise UnstorableError("the queue key or crawl ID holds a lone surrogate") from None
        try:
            _fill(info, metadata)
        except (UnicodeError, SystemError):
            info.ClearField("metadata")
            _fill(
                info,
                {well_formed(k): [*map(well_formed, values)] for k, values in metadata.items()},
            )
        self.crawl_id = crawl_id
        self._rest = info.SerializeToString()

    def item(self, url: str, due: int | None = None) -> EncodedItem:
        try:
            text = url.encode()
        except UnicodeError:
            raise UnstorableError("the URL holds a lone surrogate") from None
        info = _INFO_URL[len(text)] + text + self._rest
        if len(info) > MAX_ITEM_BYTES:
            raise UnstorableError(f"the URL and its metadata take {len(info):,} bytes, over 4 MiB")
        return EncodedItem((self.crawl_id, url), info, due)


def make_item(
    url: str, key: str, crawl_id: str, metadata: Metadata, due: int | None = None
) -> EncodedItem:
    """Build a discovered item, or a known one if `due` is given. Raises `UnstorableError`."""
    return ItemTemplate(key, crawl_id, metadata).item(url, due)


def encode_batch(message_id: str, items: Iterable[EncodedItem]) -> bytes:
    """Encode a DiscoveredBatch."""
    entries = [_BATCH_ITEM[len(item.info)] + item.info for item in items]
    return _BATCH_ID.holding(message_id.encode()) + b"".join(entries)


def encode_single(message_id: str, item: EncodedItem) -> bytes:
    """Encode a URLItem."""
    info = _INFO_URL.holding(item.info)
    if item.due is None:
        body = _DISCOVERED.holding(info)
    else:
        body = _KNOWN.holding(info + _KNOWN_DATE + _varint(item.due))
    return body + _ITEM_ID.holding(message_id.encode())


def _fill(info: pb.URLInfo, metadata: Metadata) -> None:
    for name, values in metadata.items():
        info.metadata[name].values.extend(values)


def _utf16_units(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _varint(number: int) -> bytes:
    groups = bytearray()
    while number > 0x7F:
        groups.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*groups, number])
