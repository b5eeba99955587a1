"""`frontierbolt inject`."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import click

from frontierbolt.cli.display import open_display
from frontierbolt.cli.options import target_options
from frontierbolt.errors import FrontierboltError, SettingsError
from frontierbolt.runner.seeding import store_seeds, store_seeds_first
from frontierbolt.runner.target import Target
from frontierbolt.seeds import Seed, SeedFile, parse_urls
from frontierbolt.settings.secrets import hide_secrets


@click.command("inject")
@click.argument("arguments", metavar="URL|FILE...", nargs=-1, required=True)
@click.option("--first", is_flag=True, help="Put them ahead of the other URLs in their queues.")
@target_options
def command(target: Target, arguments: tuple[str, ...], first: bool) -> None:
    """Add seeds to a frontier, as URLs or in files. A FILE of `-` is standard input.

    A file may be a list of URLs, StormCrawler's tab-separated seeds, a CSV or TSV table with a URL
    column, or JSON lines from `list --json` or the reference client, and may be gzipped. A line
    that cannot be a URL is reported, and the rest go in.
    """
    with closing(open_display()) as display:
        sources = [_seeds_in(argument, display.notice) for argument in arguments]
        with target.connection(create=True, share=True) as conf:
            counts = (store_seeds_first if first else store_seeds)(conf, sources, display)
    print(counts)
    if not counts.accepted:
        names = [source.name for source in sources if isinstance(source, SeedFile)]
        raise FrontierboltError(f"there are no seeds in {', '.join(names) or 'the arguments'}")


def _seeds_in(argument: str, notify: Callable[[str], None]) -> SeedFile | list[Seed]:
    """Read an argument as a URL or a file. A bare host is refused: it may be a mistyped file."""
    if "://" in argument:
        return parse_urls([argument])
    if argument != "-" and not Path(argument).exists():
        raise SettingsError(
            f"cannot read {hide_secrets('seed', argument)}: No such file or directory. "
            "If it is a URL, start it with https:// or http://"
        )
    return SeedFile(argument, notify)
