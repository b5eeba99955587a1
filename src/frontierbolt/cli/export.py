"""`frontierbolt export`."""

import sys
from pathlib import Path

import click

from frontierbolt.cli.options import target_options
from frontierbolt.errors import FrontierboltError
from frontierbolt.records.export import export
from frontierbolt.runner.target import Target
from frontierbolt.settings.frontier import FrontierSettings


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
        raise click.BadParameter("must be outside the folder of records", param_hint="--output")
    as_csv = layout == "csv" or (
        not layout and output is not None and output.suffix.lower() == ".csv"
    )
    # Excel reads a file as UTF-8 only if it starts with a byte order mark.
    encoding = "utf-8-sig" if output and as_csv else "utf-8"
    destination = output or sys.stdout.fileno()
    with open(destination, "w", encoding=encoding, newline="", closefd=bool(output)) as file:
        export(pages, file, as_csv=as_csv, broken=broken)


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
