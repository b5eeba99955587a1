"""`frontierbolt crawl`."""

import itertools
import signal
from contextlib import closing
from typing import TYPE_CHECKING

import click

from frontierbolt.cli.crawl_options import crawl_options
from frontierbolt.cli.display import open_display
from frontierbolt.cli.summary import Summary
from frontierbolt.cli.terminal import plain
from frontierbolt.cpu import work_in_batches
from frontierbolt.errors import FrontierboltError
from frontierbolt.runner.events import Ending
from frontierbolt.runner.target import Target

if TYPE_CHECKING:
    from frontierbolt.runner.crawl import Crawl


@click.command("crawl")
@crawl_options
@click.option("--demo", is_flag=True, help="Crawl a small site that is served on this machine.")
def command(
    urls: tuple[str, ...],
    seed_files: tuple[str, ...],
    demo: bool,
    retry: bool,
    refresh: bool,
    target: Target,
) -> None:
    """Crawl from seeds until nothing is left. Ctrl-C stops it; run again, it resumes.

    The folder keeps the settings, so `frontierbolt crawl` alone carries on as before.
    """
    if demo and (urls or seed_files):
        raise click.UsageError("--demo has its own seed, and takes no others")

    from frontierbolt.runner.crawl import Crawl  # slow to import, and --help needs none of it
    from frontierbolt.seeds import parse_urls

    work_in_batches()  # the JVM and the frontier inherit this
    with closing(open_display()) as display:
        crawl = Crawl(
            target,
            display,
            seeds=parse_urls(urls),
            seed_files=seed_files,
            demo=demo,
            retry=retry,
            refresh=refresh,
        )
        stop_on_signals(crawl)
        result = crawl.run()

    assert target.directory is not None
    summary = Summary(result, target.directory, target.conf)
    for line in summary.lines():
        print(plain(line))
    if failure := summary.failure():
        raise FrontierboltError(failure)
    if result.ending is Ending.INTERRUPTED:
        raise click.Abort


def stop_on_signals(crawl: "Crawl") -> None:
    """Make the first Ctrl-C drain the crawl, the second stop it, and the third abandon it."""
    presses = itertools.count(1)

    def on_signal(*_: object) -> None:
        if next(presses) > 2 or not crawl.heeds_stop:
            raise KeyboardInterrupt
        crawl.stop()

    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, on_signal)
