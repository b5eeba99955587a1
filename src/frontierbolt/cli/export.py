"""`frontierbolt export`."""

import re
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TextIO

import click

from frontierbolt.cli.link_check import note_unchecked, why_incomplete
from frontierbolt.cli.options import target_options
from frontierbolt.cli.terminal import note
from frontierbolt.errors import FrontierboltError, SettingsError
from frontierbolt.records.export import one_per_link, write_csv, write_lines
from frontierbolt.records.markdown_files import write_markdown_files
from frontierbolt.records.selection import Selection
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.runs import latest_run
from frontierbolt.runner.target import Target
from frontierbolt.settings.content import RECORD_FIELDS
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.settings.link_check import LinkCheckSettings
from frontierbolt.text import counted, how_to_install

_FORMATS = {
    **dict.fromkeys(["", ".jsonl", ".ndjson", ".jl"], "jsonl"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    ".csv": "csv",
}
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
@click.option("--match", metavar="REGEX", help="Only URLs that contain a match.")
@click.option(
    "--unique",
    is_flag=True,
    help="One record for each content: the canonical, else the shallowest.",
)
@click.option(
    "--broken", is_flag=True, help="Only failed URLs, with every page that links to them."
)
@click.option(
    "--changed", is_flag=True, help="Only what was new, changed or gone in the latest run."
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
    match: str | None,
    unique: bool,
    broken: bool,
    changed: bool,
    fail: bool,
    formula_guard: bool,
    output: Path | None,
) -> None:
    """Write the latest record of each URL in a crawl folder."""
    checks_links = LinkCheckSettings.read(target.conf).enabled
    selection = Selection(_records_folder(target), broken, _pattern(match), unique, checks_links)
    if changed:
        run = latest_run(CrawlFolder(target.directory).run) if target.directory else None
        selection = replace(selection, changed=True, since=run.began_at if run else None)
    layout = layout or _format_of(output)
    _check_output(output, layout, selection)
    chosen = _chosen_fields(fields, selection) if fields else None
    if output and layout == "markdown":
        _export_markdown(selection, output, chosen)
    elif output and layout == "parquet":
        from frontierbolt.records.parquet import write_parquet

        write_parquet(selection, output, chosen or selection.columns())
    elif layout == "csv":
        columns = chosen or selection.columns()
        rows = one_per_link(selection) if broken and "linked_from" in columns else selection
        # Excel reads a file as UTF-8 only if it starts with a byte order mark.
        with _open(output, "utf-8-sig" if output else "utf-8") as file:
            write_csv(rows, file, columns, formula_guard=formula_guard)
    else:
        with _open(output, "utf-8") as file:
            write_lines(selection, file, chosen)
    if broken and checks_links:
        note_unchecked(selection)
    if broken and (fail or checks_links) and (reason := why_incomplete(target, selection)):
        if fail:
            raise FrontierboltError(reason)
        note(f"The list is incomplete: {reason}")
    if fail and (count := sum(1 for _ in selection)):
        raise FrontierboltError(f"found {counted(count, 'broken link' if broken else 'record')}")


def _open(output: Path | None, encoding: str) -> TextIO:
    destination = output or sys.stdout.fileno()
    return open(destination, "w", encoding=encoding, newline="", closefd=bool(output))


def _export_markdown(selection: Selection, folder: Path, fields: list[str] | None) -> None:
    written, as_text = write_markdown_files(selection, folder, fields or ())
    note(f"Wrote {counted(written, 'file')} to {folder}")
    if as_text:
        note(
            f"{counted(as_text, 'page')} had no Markdown, so plain text was written instead. "
            "To get it, use --markdown with `crawl` or `reparse`"
        )


def _pattern(text: str | None) -> re.Pattern[str] | None:
    try:
        return None if text is None else re.compile(text)
    except re.error as error:
        message = f"{text!r} is not a regular expression: {error}"
        raise click.BadParameter(message, param_hint="--match") from None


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


def _check_output(output: Path | None, layout: str, selection: Selection) -> None:
    if layout == "parquet" and find_spec("pyarrow") is None:
        raise SettingsError(f"Parquet needs the extra `parquet`: {how_to_install('parquet')}")
    if layout == "markdown" and selection.broken:
        raise click.UsageError("Broken links have no content to write as Markdown.")
    if output is None:
        if layout in ("parquet", "markdown"):
            raise click.UsageError(f"--format {layout} needs --output.")
    elif selection.pages.resolve() in (output.resolve(), output.resolve().parent):
        raise click.BadParameter("must be outside the folder of records", param_hint="--output")
    elif output.exists() and output.is_dir() != (layout == "markdown"):
        message = "must be a folder for --format markdown, and a file for the other formats"
        raise click.BadParameter(message, param_hint="--output")


def _chosen_fields(lists: tuple[str, ...], selection: Selection) -> list[str]:
    names = [name.strip() for name in ",".join(lists).split(",") if name.strip()]
    known = selection.columns()
    unknown = set(names).difference(known, () if selection.broken else RECORD_FIELDS)
    if unknown or not names:
        message = f"no record has {min(unknown, default='')!r}. Choose from {', '.join(known)}"
        raise click.BadParameter(message, param_hint="--fields")
    return list(dict.fromkeys(names))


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
