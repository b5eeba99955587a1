"""Selects a folder's records for export, and writes them as JSON lines or CSV."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from frontierbolt.records.reading import Record, all_records, latest_records
from frontierbolt.text import plain_json

_COLUMNS = (
    *("url", "status", "http_status", "content_type", "title", "depth", "referrer", "fetched_at"),
    *("error", "redirect_to", "outlinks", "text"),
)
_BROKEN_COLUMNS = ("url", "status", "http_status", "error", "fetched_at")
# A spreadsheet runs a cell that starts with one of these, or with its full-width form.
_FORMULA_MARKS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # but not tab or newline


def export(pages: Path, file: TextIO, *, as_csv: bool, broken: bool) -> None:
    """Write the latest record of each URL, or only the `broken` links, to `file`."""
    records = _broken(pages) if broken else latest_records(pages)
    if not as_csv:
        for record in records:
            print(plain_json(json.dumps(record, ensure_ascii=False)), file=file)
    elif broken:
        _write_csv(file, [*_BROKEN_COLUMNS, "linked_from"], _one_per_link(records))
    else:
        _write_csv(file, _columns(pages), records)


def _broken(pages: Path) -> Iterator[Record]:
    """Yield each failed URL with the pages that link to it. Two passes keep memory small."""
    failed: dict[str, Record] = {}
    redirects: dict[str, str] = {}
    for record in latest_records(pages):
        if record["status"] == "ERROR":
            failed[record["url"]] = {name: record.get(name) for name in _BROKEN_COLUMNS}
        elif record.get("redirect_to"):
            redirects[record["url"]] = record["redirect_to"]

    # A link that redirects to a failed URL is broken too.
    ends = {url: _last_hop(url, redirects) for url in [*failed, *redirects]}
    sources: dict[str, list[str]] = {url: [] for url in failed}
    for record in latest_records(pages) if failed else ():
        for end in {ends.get(link, "") for link in record.get("outlinks") or ()}:
            if end in sources:
                sources[end].append(record["url"])
    for url in sorted(failed):
        yield failed[url] | {"linked_from": sorted(sources[url])}


def _last_hop(url: str, redirects: dict[str, str]) -> str:
    """Follow redirects to their end. There is one, because the URLs in a loop are errors."""
    while url in redirects:
        url = redirects[url]
    return url


def _one_per_link(records: Iterable[Record]) -> Iterator[Record]:
    for record in records:
        for source in record["linked_from"] or [None]:
            yield record | {"linked_from": source}


def _columns(pages: Path) -> list[str]:
    """Return the standard columns, then every other field that some record has."""
    names = {name for record in all_records(pages) for name in record}
    return [*_COLUMNS, *sorted(names.difference(_COLUMNS))]


def _write_csv(file: TextIO, columns: list[str], records: Iterable[Record]) -> None:
    writer = csv.writer(file)
    writer.writerow(map(_cell, columns))
    for record in records:
        if "outlinks" in record:
            record["outlinks"] = " ".join(record["outlinks"] or ())
        writer.writerow(_cell(record.get(name)) for name in columns)


def _cell(value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        return plain_json(json.dumps(value, ensure_ascii=False))
    text = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_MARKS) else text
