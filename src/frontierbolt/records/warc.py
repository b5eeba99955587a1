"""Writes requests and responses as WARC, with one gzip member for each record."""

import gzip
import io
import logging
import math
import mmap
import re
import time
import zlib
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from warcio.warcwriter import WARCWriter

from frontierbolt.parse.page import Page
from frontierbolt.parse.urls import normalise
from frontierbolt.records.places import open_store
from frontierbolt.records.store import WARC_SUFFIX
from frontierbolt.status.fetch_keys import (
    REQUEST_HEAD,
    REQUEST_TIME,
    RESPONSE_HEAD,
    TRIMMED,
    TRIMMED_REASON,
)
from frontierbolt.status.metadata import count_of, first

logger = logging.getLogger(__name__)

RECORD_TIME = "Frontierbolt-Fetched-At"  # in a response: the `fetched_at` of its record

_GZIP_HEADER_BYTES = 10
_CHUNK_BYTES = 64 * 1024
# The body is stored decoded, so these no longer describe it. Common Crawl renames them likewise.
_STALE = re.compile(r"(?:content-encoding|transfer-encoding|content-length)\s*:", re.IGNORECASE)
_NOT_MODIFIED = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"
_UNPRINTABLE = re.compile(r"[^\t\x20-\x7e]")


class WarcSink:
    def __init__(
        self, place: str | Path, task: str, max_bytes: int, max_seconds: float = math.inf
    ) -> None:
        self._files = open_store(place).appender(
            task, max_bytes, max_seconds, suffix=WARC_SUFFIX, preamble=self._warcinfo
        )
        self._output = io.BytesIO()
        self._writer = WARCWriter(self._output, gzip=False, warc_version="1.1")
        self._stamp = int(time.time())
        self._warned = False

    def write(self, page: Page) -> None:
        """Add the page's request and response. A page with no response is skipped."""
        head, url = first(page.metadata, RESPONSE_HEAD), normalise(page.url)
        if head is None and page.content and not self._warned:
            self._warned = True
            logger.warning("pages are not archived: set frontierbolt.warc for the fetcher too")
        if head is None or url is None:
            return
        fields = {"WARC-Date": _start_time(page)}
        if head.startswith("HTTP/2 "):  # readers expect HTTP/1 syntax, as Common Crawl writes it
            head = head.replace("HTTP/2", "HTTP/1.1", 1)
            fields["WARC-Protocol"] = "h2"
        lines = [f"X-Crawler-{line}" if _STALE.match(line) else line for line in _lines(head)]
        lines.append(f"Content-Length: {len(page.content)}")
        reason = first(page.metadata, TRIMMED_REASON) or "length"
        cut = {"WARC-Truncated": reason} if TRIMMED in page.metadata else {}
        own = {RECORD_TIME: str(page.record["fetched_at"])} if "fetched_at" in page.record else {}
        kind = "response"
        if head.split(" ", 2)[1:2] == ["304"]:  # as a response, it would hide the page in a replay
            kind = "revisit"
            own |= {"WARC-Profile": _NOT_MODIFIED, "WARC-Refers-To-Target-URI": url}
        response = self._record(url, kind, lines, page.content, fields | cut | own)
        members = self._member(response)
        if (head := first(page.metadata, REQUEST_HEAD)) is not None:
            fields["WARC-Concurrent-To"] = response.rec_headers.get_header("WARC-Record-ID")
            members += self._member(self._record(url, "request", _lines(head), b"", fields))
        self._files.add(members)

    def sync(self) -> None:
        self._files.sync()

    def close(self) -> None:
        self._files.close()

    def _record(
        self, url: str, kind: str, head: list[str], body: bytes, fields: dict[str, str]
    ) -> Any:
        message = "\r\n".join([*head, "", ""]).encode("ascii") + body
        return self._writer.create_warc_record(
            url, kind, io.BytesIO(message), len(message), warc_headers_dict=fields
        )

    def _warcinfo(self, name: str) -> bytes:
        info = {"software": "frontierbolt", "format": "WARC File Format 1.1"}
        return self._member(self._writer.create_warcinfo_record(name, info))

    def _member(self, record: Any) -> bytes:
        self._output.seek(0)
        self._output.truncate()
        self._writer.write_record(record)
        # One time stamp makes all of a file's gzip headers alike, for `whole_length` to find.
        return gzip.compress(self._output.getvalue(), compresslevel=6, mtime=self._stamp)


def whole_length(data: mmap.mmap) -> int:
    """Return where the last whole record ends. Search backwards, since the file may be huge."""
    header = data[:_GZIP_HEADER_BYTES]
    start = len(data)
    while (start := data.rfind(header, 0, start)) >= 0:
        if (end := _member_end(data, start)) is not None:
            return end
    return 0


def _member_end(data: mmap.mmap, start: int) -> int | None:
    inflater = zlib.decompressobj(wbits=31)
    for offset in range(start, len(data), _CHUNK_BYTES):
        chunk = data[offset : offset + _CHUNK_BYTES]
        try:
            inflater.decompress(chunk)
        except zlib.error:
            return None
        if inflater.eof:
            return offset + len(chunk) - len(inflater.unused_data)
    return None


def _start_time(page: Page) -> str:
    """Return when the request started. Another fetcher may give only the time of the fetch."""
    if not (milliseconds := count_of(page.metadata, REQUEST_TIME)):
        return str(page.record["fetched_at"])
    start = datetime.fromtimestamp(milliseconds / 1000, UTC)
    return start.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _lines(head: str) -> list[str]:
    """Split a head into lines. Escape bytes outside ASCII, which warcio cannot write."""
    return [
        _UNPRINTABLE.sub(lambda match: f"%{ord(match[0]):02X}", line)
        for line in head.split("\r\n")
        if line.strip()
    ]
