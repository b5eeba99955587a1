"""Reads the responses in a store's WARC files."""

import zlib
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from warcio.archiveiterator import WARCIterator
from warcio.exceptions import ArchiveLoadFailed

from frontierbolt.records.store import RecordStore
from frontierbolt.records.warc import RECORD_TIME
from frontierbolt.status.fetch_keys import HEADER_PREFIX, TRIMMED
from frontierbolt.status.metadata import HTTP_STATUS, Metadata


class ArchivedResponse(NamedTuple):
    url: str
    date: datetime
    metadata: Metadata  # the status code and the headers, as the fetcher passes them on
    body: bytes
    record_time: str | None  # older files have none


def read_responses(
    store: RecordStore, notice: Callable[[str], None], *, older_only: bool = False
) -> Iterator[ArchivedResponse]:
    """Yield every whole response. A damaged file is reported, and read up to the damage.

    With `older_only`, skip the files whose responses have a `record_time`.
    """
    for name in store.archives():
        with store.open_bytes(name) as file:
            try:
                for entry in WARCIterator(file, check_digests="raise"):
                    if entry.rec_type == "response" and entry.http_headers:
                        response = _response(entry)
                        if older_only and response.record_time:
                            break
                        yield response
            except (ArchiveLoadFailed, EOFError, ValueError, zlib.error) as error:
                notice(
                    f"{store.place}/{name} is damaged, so the rest of it is skipped: {error!r:.200}"
                )


def _response(entry: Any) -> ArchivedResponse:
    body = entry.raw_stream.read()
    if len(body) < entry.payload_length:
        raise EOFError("a response is cut short")
    metadata = {HTTP_STATUS: [entry.http_headers.get_statuscode()]}
    for name, value in entry.http_headers.headers:
        metadata.setdefault(HEADER_PREFIX + name.lower(), []).append(value)
    fields = entry.rec_headers
    if fields.get_header("WARC-Truncated"):
        metadata[TRIMMED] = ["true"]
    date = datetime.fromisoformat(fields.get_header("WARC-Date", ""))
    url = fields.get_header("WARC-Target-URI")
    return ArchivedResponse(url, date, metadata, body, fields.get_header(RECORD_TIME))
