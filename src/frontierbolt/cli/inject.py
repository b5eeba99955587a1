"""`frontierbolt inject`."""

from contextlib import closing

import click

from frontierbolt.cli.display import open_display
from frontierbolt.cli.options import target_options
from frontierbolt.errors import FrontierboltError
from frontierbolt.runner.seeding import store_seeds
from frontierbolt.runner.target import Target
from frontierbolt.seeds import SeedFile


@click.command("inject")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@target_options
def command(target: Target, paths: tuple[str, ...]) -> None:
    """Add seeds to a frontier. A FILE of `-` is standard input.

    A file may be a list of URLs, StormCrawler's tab-separated seeds, a CSV or TSV table with a URL
    column, or JSON lines from `list --json` or the reference client, and may be gzipped. A line
    that cannot be a URL is reported, and the rest go in.
    """
    with closing(open_display()) as display:
        files = [SeedFile(path, display.notice) for path in paths]
        with target.connection(create=True, share=True) as conf:
            counts = store_seeds(conf, files, display)
    print(counts)
    if not counts.accepted:
        raise FrontierboltError(f"there are no seeds in {', '.join(file.name for file in files)}")
