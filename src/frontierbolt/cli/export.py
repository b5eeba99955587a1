"""`frontierbolt export`."""

import csv
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

import click

from frontierbolt.cli.options import target_options
from frontierbolt.cli.terminal import plain_cell, plain_json
from frontierbolt.errors import FrontierboltError
from frontierbolt.records.reading import Record, all_records, latest_records
from frontierbolt.runner.target import Target
from frontierbolt.settings.frontier import FrontierSettings

_COLUMNS = (
    *("url", "status", "http_status", "content_type", "title", "depth", "referrer", "fetched_at"),
    *("error", "redirect_to", "outlinks", "text"),
)
_BROKEN_COLUMNS = ("url", "status", "http_status", "error", "fetched_at")
# What makes a spreadsheet run a cell, in the full-width forms too.
_FORMULA_MARKS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


@click.command("export")
@click.option(
    "--format",
    "layout",
    type=click.Choice(["jsonl", "csv"], case_sensitive=False),
    help="JSON lines or CSV.  [default: csv if --output ends in .csv, else jsonl]",
)
@click.option(
    "--broken", is_flag=True, help="Only failed URLs, with every page that links to them."
)
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write here, not to standard output.",
)
@target_options
def command(target: Target, layout: str | None, broken: bool, output: Path | None) -> None:
    """Write the latest record of each URL in a crawl folder, as JSON lines or CSV."""
    pages = _records_folder(target)
    if output and output.resolve().parent == pages.resolve():
        raise click.BadParameter("must not be among the records themselves", param_hint="--output")
    as_csv = layout == "csv" or (
        not layout and output is not None and output.suffix.lower() == ".csv"
    )
    records = _broken(pages) if broken else latest_records(pages)
    # Excel takes a file for UTF-8 only if it starts with a byte order mark.
    encoding = "utf-8-sig" if output and as_csv else "utf-8"
    destination = output or sys.stdout.fileno()
    with open(destination, "w", encoding=encoding, newline="", closefd=bool(output)) as file:
        if not as_csv:
            for record in records:
                print(plain_json(json.dumps(record, ensure_ascii=False)), file=file)
        elif broken:
            _write_csv(file, [*_BROKEN_COLUMNS, "linked_from"], _one_per_link(records))
        else:
            _write_csv(file, _columns(pages), records)


def _records_folder(target: Target) -> Path:
    pages = target.pages
    if pages is None:
        raise click.UsageError(
            "A frontier holds no records. Give --dir, or a cluster's frontierbolt.pages.dir."
        )
    if not pages.is_dir():
        raise FrontierboltError(f"there are no records in {pages}: nothing has been fetched yet")
    if target.directory:
        saved = FrontierSettings.read(target.layers[0].values).crawl_id_or_default
        if saved != FrontierSettings.read(target.conf).crawl_id_or_default:
            raise click.UsageError(f"The records in {target.directory} are of the crawl {saved!r}.")
    return pages


def _broken(pages: Path) -> Iterator[Record]:
    """In two passes, so that only the links to failed URLs are ever held."""
    failed: dict[str, Record] = {}
    redirects: dict[str, str] = {}
    for record in latest_records(pages):
        if record["status"] == "ERROR":
            failed[record["url"]] = {name: record.get(name) for name in _BROKEN_COLUMNS}
        elif record.get("redirect_to"):
            redirects[record["url"]] = record["redirect_to"]

    # A link that is redirected to a failure is just as broken.
    ends = {url: _last_hop(url, redirects) for url in [*failed, *redirects]}
    sources: dict[str, list[str]] = {url: [] for url in failed}
    for record in latest_records(pages) if failed else ():
        for end in {ends.get(link, "") for link in record.get("outlinks") or ()}:
            if end in sources:
                sources[end].append(record["url"])
    for url in sorted(failed):
        yield failed[url] | {"linked_from": sorted(sources[url])}


def _last_hop(url: str, redirects: dict[str, str]) -> str:
    passed = set()
    while url in redirects and url not in passed:
        passed.add(url)
        url = redirects[url]
    return url


def _one_per_link(records: Iterable[Record]) -> Iterator[Record]:
    for record in records:
        for source in record["linked_from"] or [None]:
            yield record | {"linked_from": source}


def _columns(pages: Path) -> list[str]:
    """The usual ones, then any other that a record has, such as a parser's own."""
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
    text = plain_cell(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_MARKS) else text
