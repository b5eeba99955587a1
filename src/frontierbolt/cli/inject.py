"""`frontierbolt inject`."""

import click

from frontierbolt.cli.options import target_options
from frontierbolt.cli.terminal import note
from frontierbolt.errors import FrontierboltError
from frontierbolt.runner.target import Target
from frontierbolt.seeds import SeedFile
from frontierbolt.seeds.loader import inject


@click.command("inject")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@target_options
def command(target: Target, paths: tuple[str, ...]) -> None:
    """Add seeds to a frontier. A FILE of `-` is standard input.

    A file may be a list of URLs, StormCrawler's tab-separated seeds, a CSV or TSV table with a URL
    column, or JSON lines from `list --json` or the reference client, and may be gzipped. A line
    that cannot be a URL is reported, and the rest go in.
    """
    files = [SeedFile(path, note) for path in paths]
    with target.connection(create=True, share=True) as conf:
        tally = inject(conf, *files)
    print(tally)
    if not tally.accepted:
        raise FrontierboltError(f"there are no seeds in {', '.join(file.name for file in files)}")
