"""`frontierbolt export`."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TextIO, TypeAlias

import click

from frontierbolt.cli.link_check import note_unchecked, why_incomplete
from frontierbolt.cli.options import target_options
from frontierbolt.cli.records import latest_run_began, records_folder
from frontierbolt.cli.terminal import note, plain
from frontierbolt.errors import FrontierboltError, SettingsError
from frontierbolt.patterns import Pattern
from frontierbolt.records.explode import ExplodedRows
from frontierbolt.records.export import one_per_link, write_csv, write_lines
from frontierbolt.records.files import remove_drafts, replacing
from frontierbolt.records.index import RecordIndex
from frontierbolt.records.markdown_files import write_markdown_files
from frontierbolt.records.selection import Selection
from frontierbolt.records.store import SUFFIX
from frontierbolt.runner.target import Target
from frontierbolt.schema import ITEMS, JSON_LD
from frontierbolt.settings.content import ContentSettings
from frontierbolt.settings.link_check import LinkCheckSettings
from frontierbolt.text import counted, how_to_install

Rows: TypeAlias = Selection | ExplodedRows

_FLAGS_FOR_LISTS = {ITEMS: "--each", JSON_LD: "--json-ld"}
_FORMATS = {
    **dict.fromkeys(["", ".jsonl", ".ndjson", ".jl"], "jsonl"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    ".csv": "csv",
}
_DEVICES = (Path("/dev"), Path("/dev/fd"))  # /dev/stdout may lead to a file that a shell has open
# No program that opens one of these could read JSON lines.
_OTHER_FORMATS = re.compile(
    r"\.(xlsx?|ods|tsv|xml|html?|md|ya?ml|pdf|db|sqlite3?|arrow|feather|avro|orc|warc"
    r"|gz|bz2|xz|zst|zip|tar)"
)


@click.command("export")
@click.option(
    "--format",
    "layout",
    type=click.Choice(["jsonl", "csv", "parquet", "markdown"], case_sensitive=False),
    help="Markdown is a file for each page.  [default: by the suffix of --output, else jsonl]",
)
@click.option("--fields", multiple=True, metavar="A,B", help="Only these fields, in this order.")
@click.option(
    "--explode",
    metavar="FIELD",
    help="A row for each element of this list, such as items, with its keys as columns.",
)
@click.option("--match", type=Pattern, metavar="REGEX", help="Only URLs that contain a match.")
@click.option(
    "--unique",
    is_flag=True,
    help="Of copies or variants of a page, only the canonical, else the shallowest.",
)
@click.option(
    "--broken", is_flag=True, help="Only failed URLs, with every page that links to them."
)
@click.option(
    "--changed", is_flag=True, help="Only what was new, changed or gone in the latest run."
)
@click.option(
    "--last-good",
    is_flag=True,
    help="For a URL that now fails, but not with 404 or 410, its last good record.",
)
@click.option("--fail", is_flag=True, help="Exit with 1 if there is any row.")
@click.option(
    "--formula-guard/--no-formula-guard",
    default=True,
    help="In CSV, put ' before text that a spreadsheet would run.  [default: on]",
)
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path),
    metavar="PATH",
    help="Write to this file, not to standard output. For Markdown, a folder.",
)
@target_options
def command(
    target: Target,
    layout: str | None,
    fields: tuple[str, ...],
    explode: str | None,
    match: Pattern | None,
    unique: bool,
    broken: bool,
    changed: bool,
    last_good: bool,
    fail: bool,
    formula_guard: bool,
    output: Path | None,
) -> None:
    """Write the latest record of each URL in a crawl folder."""
    pages = records_folder(target)
    layout = layout or _format_of(output)
    if broken and (last_good or layout == "markdown"):
        other = "--last-good" if last_good else "--format markdown"
        raise click.UsageError(f"Broken links have no content, so --broken cannot have {other}.")
    if explode is not None and layout == "markdown":
        raise click.UsageError(
            "--format markdown writes a file for each page, so it cannot have --explode. "
            "Export the rows as jsonl, csv or parquet."
        )
    _check_output(output, layout, pages)
    links = LinkCheckSettings.read(target.conf)
    with RecordIndex.open(pages, note) as index:
        since = latest_run_began(target) if changed else None
        selection = Selection(
            index, broken, match, unique, links.enabled, changed, since, last_good, links
        )
        rows = selection if explode is None else _exploded(selection, explode)
        chosen = _chosen_fields(fields, rows) if fields else None
        if output and layout == "markdown":
            _export_markdown(selection, output, chosen)
        else:
            with _whole_or_not_at_all(output) as path:
                if path and layout == "parquet":
                    _export_parquet(rows, path, chosen, target)
                else:
                    _export_text(rows, path, layout, chosen, formula_guard)
        if isinstance(rows, ExplodedRows):
            _note_exploded(rows, chosen or rows.columns())
        _report(target, selection, rows, fail)


def _exploded(selection: Selection, field: str) -> ExplodedRows:
    _check_names([field], selection, "--explode")
    if field in _FLAGS_FOR_LISTS and field not in selection.columns():
        message = f"no record has {field!r}. To get it, use {_FLAGS_FOR_LISTS[field]}"
        raise click.BadParameter(f"{message} with `crawl` or `reparse`", param_hint="--explode")
    return ExplodedRows(selection, field)


def _export_parquet(rows: Rows, path: Path, fields: list[str] | None, target: Target) -> None:
    from frontierbolt.records.parquet import write_parquet

    has_items = ContentSettings.read(target.conf).item_selector is not None
    write_parquet(rows, path, fields or rows.columns(), has_items=has_items)


def _export_text(
    rows: Rows, path: Path | None, layout: str, fields: list[str] | None, guard: bool
) -> None:
    if layout == "csv":
        columns = fields or rows.columns()
        by_link = isinstance(rows, Selection) and rows.broken and "linked_from" in columns
        # Excel reads a file as UTF-8 only if it starts with a byte order mark.
        with _open(path, "utf-8-sig" if path else "utf-8") as file:
            write_csv(one_per_link(rows) if by_link else rows, file, columns, formula_guard=guard)
    else:
        with _open(path, "utf-8") as file:
            write_lines(
                rows, file, fields or (None if isinstance(rows, Selection) else rows.columns())
            )


def _note_exploded(rows: ExplodedRows, columns: list[str]) -> None:
    usual = rows.columns()
    for column, name in rows.page_fields.items():
        if column != name and name in columns and column in usual:
            note(f"The column {name} is from {rows.field}. The page's {name} is {column}")
    if pages := rows.rowless["pages"]:
        hidden = f" ({n:,} marked noindex)" if (n := rows.rowless["noindex"]) else ""
        note(f"No row for {counted(pages, 'record')} with nothing in {rows.field}{hidden}")


def _report(target: Target, selection: Selection, rows: Rows, fail: bool) -> None:
    broken, checks_links = selection.broken, selection.checks_links
    if broken and checks_links:
        note_unchecked(selection)
    if broken and (fail or checks_links) and (reason := why_incomplete(target, selection)):
        if fail:
            raise FrontierboltError(reason)
        note(f"The list is incomplete: {reason}")
    if fail and (count := sum(1 for _ in rows)):
        raise FrontierboltError(f"found {counted(count, 'broken link' if broken else 'record')}")


@contextmanager
def _whole_or_not_at_all(output: Path | None) -> Iterator[Path | None]:
    """Yield the path to write to. An earlier export stays until the new one is complete."""
    is_stream = output and (output.parent in _DEVICES or (output.exists() and not output.is_file()))
    if output is None or is_stream:
        yield output
        return
    path = output.resolve()  # a symbolic link stays one
    with _naming_errors(output):
        remove_drafts(path.parent)
        with replacing(path) as draft:
            if path.exists():
                path.open("a").close()  # refuses a read-only file
                shutil.copymode(path, draft)
            yield draft


@contextmanager
def _naming_errors(output: Path) -> Iterator[None]:
    """Name the output in an error, and not its draft."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        kept = ". What was there is unchanged" if output.exists() else ""
        raise FrontierboltError(f"cannot write {output}: {cause}{kept}") from error


def _open(output: Path | None, encoding: str) -> TextIO:
    destination = output or sys.stdout.fileno()
    return open(destination, "w", encoding=encoding, newline="", closefd=bool(output))


def _export_markdown(selection: Selection, folder: Path, fields: list[str] | None) -> None:
    with _naming_errors(folder):
        counts = write_markdown_files(selection, folder, fields or (), selection.is_gone)
    note(f"Wrote {counted(counts.written, 'file')} to {folder}")
    if counts.removed:
        note(f"Removed {counted(counts.removed, 'file')} of pages that are gone")
    if as_text := counts.as_text:
        note(
            f"{counted(as_text, 'page')} had no Markdown, so plain text was written instead. "
            "To get it, use --markdown with `crawl` or `reparse`"
        )


def _format_of(output: Path | None) -> str:
    suffix = output.suffix.lower() if output else ""
    if _OTHER_FORMATS.fullmatch(suffix):
        raise click.UsageError(
            f"export does not write {suffix} files. Name a .jsonl, .csv or .parquet file, "
            "or give --format."
        )
    if suffix not in _FORMATS:
        note(f"Writing JSON lines to {output}. For another format, give --format")
    return _FORMATS.get(suffix, "jsonl")


def _check_output(output: Path | None, layout: str, pages: str) -> None:
    if layout == "parquet" and find_spec("pyarrow") is None:
        raise SettingsError(f"Parquet needs the extra `parquet`: {how_to_install('parquet')}")
    if output is None:
        if layout in ("parquet", "markdown"):
            raise click.UsageError(f"--format {layout} needs --output.")
    elif _is_among_records(output.resolve(), Path(pages).resolve()):
        raise click.BadParameter("must be outside the folder of records", param_hint="--output")
    elif output.exists() and output.is_dir() != (layout == "markdown"):
        message = "must be a folder for --format markdown, and a file for the other formats"
        raise click.BadParameter(message, param_hint="--output")


def _is_among_records(path: Path, pages: Path) -> bool:
    return pages in (path, path.parent) or (path.is_relative_to(pages) and path.suffix == SUFFIX)


def _chosen_fields(lists: tuple[str, ...], rows: Rows) -> list[str]:
    names = [name.strip() for name in ",".join(lists).split(",") if name.strip()]
    _check_names(names or [""], rows, "--fields")
    return list(dict.fromkeys(names))


def _check_names(names: list[str], rows: Rows, flag: str) -> None:
    usual = rows.columns()
    if unknown := set(names).difference(usual, rows.optional_columns()):
        message = f"no record has {min(unknown)!r}. Choose from {', '.join(usual)}"
        raise click.BadParameter(plain(message), param_hint=flag)
