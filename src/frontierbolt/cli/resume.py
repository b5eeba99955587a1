"""`frontierbolt resume`."""

import click

from frontierbolt.cli.hosts import read_host
from frontierbolt.cli.options import target_options
from frontierbolt.cli.pause import set_paused
from frontierbolt.cli.terminal import note
from frontierbolt.hints import command_line
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.target import Target


@click.command("resume")
@click.option(
    "--host", metavar="HOST", callback=read_host, help="Only this host's queue, and any back-off."
)
@target_options
def command(target: Target, host: str | None) -> None:
    """Undo a pause.

    A crawl that has stopped is resumed by running `frontierbolt crawl` again.
    """
    set_paused(target, host, paused=False)
    if target.directory and target.is_embedded and not CrawlFolder(target.directory).in_use():
        note(f"No crawl is running. To continue: {command_line('crawl')}")
