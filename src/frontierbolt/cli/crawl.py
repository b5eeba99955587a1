"""`frontierbolt crawl`. Nearly every flag is a short way to write one setting."""

import itertools
import signal
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from frontierbolt.cli.display import open_display
from frontierbolt.cli.options import content_options, settings_options
from frontierbolt.cli.summary import Summary
from frontierbolt.cli.terminal import plain
from frontierbolt.cpu import work_in_batches
from frontierbolt.errors import FrontierboltError
from frontierbolt.hints import target_flags
from frontierbolt.runner.events import Ending
from frontierbolt.runner.options import option_layers
from frontierbolt.runner.target import Target
from frontierbolt.settings.layers import Layer

if TYPE_CHECKING:
    from frontierbolt.runner.crawl import Crawl


class _OnePerLine(click.types.StringParamType):
    """An option whose environment variable holds one value on each line."""

    def split_envvar_value(self, rv: str) -> list[str]:
        return [line for line in rv.splitlines() if line.strip()]


@click.command("crawl")
@click.argument("urls", nargs=-1, metavar="[URL]...")
@click.option(
    "--seeds",
    "seed_files",
    multiple=True,
    metavar="FILE",
    help="Seeds in a list, CSV, TSV or JSON lines; - is standard input. May be repeated.",
)
@click.option("--demo", is_flag=True, help="Crawl a small site that is served on this machine.")
@click.option("--retry", is_flag=True, help="Fetch only the errors again, and what they lead to.")
@click.option("--refresh", is_flag=True, help="Visit every URL again, and follow new links.")
@click.option(
    "--dir",
    "directory",
    type=click.Path(path_type=Path),
    default="crawl",
    metavar="DIR",
    help="The folder for results, settings and state.  [default: ./crawl]",
)
@click.option("--delay", metavar="SECONDS", help="Pause between requests to a host.  [default: 1]")
@click.option("--concurrency", metavar="N", help="Requests in flight to a host.  [default: 1]")
@click.option("--max-pages", metavar="N", help="Stop each run after N URLs; -1 is no limit.")
@click.option(
    "--max-pages-per-host", metavar="N", help="Fetch at most N URLs of a host, over all runs."
)
@click.option("--max-depth", metavar="N", help="Follow at most N links from a seed.")
@click.option(
    "--scope",
    type=click.Choice(["host", "domain", "any"], case_sensitive=False),
    help="Stay on the seeds' hosts, in their domains, or neither.  [default: host]",
)
@click.option(
    "--include", multiple=True, metavar="REGEX", help="Follow only links that match. Repeatable."
)
@click.option(
    "--exclude", multiple=True, metavar="REGEX", help="Follow no link that matches. Repeatable."
)
@click.option(
    "--strip-param",
    multiple=True,
    metavar="NAME",
    help="Remove this parameter from links, as well as utm_* and the like. Repeatable.",
)
@click.option("--continuous/--no-continuous", default=None, help="Keep running, and revisit pages.")
@click.option("--render/--no-render", default=None, help="Run each page's scripts in Chromium.")
@click.option(
    "--check-links/--no-check-links",
    default=None,
    help="Also check links that are not followed, images, scripts, styles and #anchors.",
)
@click.option("--warc/--no-warc", default=None, help="Also write WARC files.")
@content_options
@click.option(
    "--parser", metavar="MODULE:CLASS", help="Your subclass of ParserBolt, from the current folder."
)
@click.option("--fetcher", metavar="MODULE:CLASS", help="Your subclass of FetcherBolt, likewise.")
@click.option("--indexer", metavar="MODULE:CLASS", help="Your subclass of IndexerBolt, likewise.")
@click.option(
    "--user",
    envvar="FRONTIERBOLT_USER",
    show_envvar=True,
    metavar="USER:PASSWORD",
    help="A Basic login, sent only to the seeds' origins.",
)
@click.option(
    "--header",
    type=_OnePerLine(),
    multiple=True,
    envvar="FRONTIERBOLT_HEADER",
    show_envvar=True,
    metavar="'NAME: VALUE'",
    help="A header, sent only to the seeds' origins. Repeatable.",
)
@click.option("--cookies", metavar="FILE", help="Start with the cookies in a Netscape cookie file.")
@click.option(
    "--proxy",
    envvar="FRONTIERBOLT_PROXY",
    show_envvar=True,
    metavar="URL",
    help="An HTTP or SOCKS proxy, such as http://proxy:3128.",
)
@click.option("--cacert", metavar="FILE", help="More certificate authorities to trust.")
@click.option(
    "--frontier",
    metavar="HOST:PORT",
    help="A running URLFrontier, instead of the embedded one. Separate nodes with commas.",
)
@click.option("--crawl-id", metavar="ID", help="Which of its crawls.  [default: DEFAULT]")
@settings_options
def command(
    urls: tuple[str, ...],
    seed_files: tuple[str, ...],
    demo: bool,
    retry: bool,
    refresh: bool,
    directory: Path,
    layers: list[Layer],
    **flags: Any,
) -> None:
    """Crawl from seeds until nothing is left. Ctrl-C stops it; run again, it resumes.

    The folder keeps the settings, so `frontierbolt crawl` alone carries on as before.
    """
    if demo and (urls or seed_files):
        raise click.UsageError("--demo has its own seed, and takes no others")
    options = {name: value for name, value in flags.items() if value != ()}
    given = option_layers(options, spell=lambda name: f"--{name.replace('_', '-')}")

    from frontierbolt.runner.crawl import Crawl  # slow to import, and --help needs none of it

    work_in_batches()  # the JVM and the frontier inherit this
    with closing(open_display()) as display:
        target = Target(directory, [*layers, *given])
        target_flags.set(target.flags)
        crawl = Crawl(
            target,
            display,
            urls=urls,
            seed_files=seed_files,
            demo=demo,
            retry=retry,
            refresh=refresh,
        )
        stop_on_signals(crawl)
        result = crawl.run()

    summary = Summary(result, directory, target.conf)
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
        if next(presses) > 2 or not crawl.storm_started:
            raise KeyboardInterrupt
        crawl.stop()

    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, on_signal)
