"""`frontierbolt compact`."""

import click
from rich.filesize import decimal

from frontierbolt.cli.options import target_options
from frontierbolt.cli.records import records_folder
from frontierbolt.cli.terminal import note
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.target import Target
from frontierbolt.runner.upkeep import compact_crawl
from frontierbolt.settings.crawl import CrawlSettings
from frontierbolt.text import counted


@click.command("compact")
@click.option(
    "--keep",
    type=click.IntRange(min=1),
    metavar="N",
    help="Keep each URL's last N visits.  [default: frontierbolt.crawl.keep.visits, else 1]",
)
@target_options
def command(target: Target, keep: int | None) -> None:
    """Drop old visits from a crawl's records, and merge small files.

    The visits that an export needs always stay, so exports are the same afterwards. The crawl may
    be running.
    """
    folder = CrawlFolder(target.directory) if target.directory else None
    keep = keep or CrawlSettings.read(target.conf).keep_visits or 1
    counts = compact_crawl(records_folder(target), folder, keep, note)
    print(
        f"Dropped {counted(counts.dropped, 'old visit')}. The records went from "
        f"{decimal(counts.bytes_before)} in {counted(counts.files_before, 'file')} "
        f"to {decimal(counts.bytes_after)} in {counts.files_after:,}"
    )
    if counts.archives_before:
        print(f"Joined {counts.archives_before:,} WARC files into {counts.archives_after:,}")
    if counts.in_use:
        note(f"Left {counted(counts.in_use, 'file')} that the crawl is still writing")
    if counts.unread and folder:
        note(
            f"Left {counted(counts.unread, 'file')} that frontierbolt.crawl() has yet to read. "
            f"If no program will, delete {folder.reader_position}"
        )
