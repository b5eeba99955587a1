"""`frontierbolt submit`."""

from contextlib import closing
from pathlib import Path
from typing import Any

import click

from frontierbolt.cli.crawl_options import crawl_options
from frontierbolt.cli.display import open_display
from frontierbolt.hints import command_line, target_flags
from frontierbolt.runner.target import Target
from frontierbolt.settings.cluster import ClusterSettings
from frontierbolt.settings.layers import checked_layer
from frontierbolt.text import counted


@click.command("submit")
@crawl_options
@click.option("--nimbus", metavar="HOST:PORT", help="The cluster's Nimbus.  [default port: 6627]")
@click.option("--workers", metavar="N", help="Storm workers.  [default: 1]")
@click.option("--name", metavar="NAME", help="The topology's name.  [default: crawl]")
@click.option(
    "--topology", metavar="FILE", help="Your own streamparse topology, with its project's src/."
)
@click.option(
    "--platform",
    metavar="NAME",
    help="The workers', such as linux-aarch64-py3.12.  [default: this machine's]",
)
@click.option("--python", metavar="PATH", help="The workers' Python, if it is not on their PATH.")
def command(
    urls: tuple[str, ...],
    seed_files: tuple[str, ...],
    retry: bool,
    refresh: bool,
    target: Target,
    **flags: Any,
) -> None:
    """Run the folder's crawl on a Storm cluster, or replace it there.

    The folder's settings, URLs and records move to --frontier and --pages, and other commands then
    find them there. This returns once every task works.
    """
    if retry:
        raise click.UsageError("a cluster cannot fetch the errors alone: use `requeue --errors`")
    if flags["topology"]:
        flags["topology"] = str(Path(flags["topology"]).absolute())
    definitions = ClusterSettings.definitions()
    layers = [
        checked_layer(f"--{name}", {definitions[name].key: value})
        for name, value in flags.items()
        if value is not None
    ]

    from frontierbolt.runner.cluster.submit import Submission  # --help needs none of it

    with closing(open_display()) as display:
        given = Target(target.directory, [*target.given, *layers])
        running = Submission(
            given, display, urls=urls, seed_files=seed_files, refresh=refresh
        ).run()

    target_flags.set(Target(target.directory, []).flags)  # the folder now has the rest
    workers = len({(task.host, task.port) for task in running.tasks})
    print(
        f"{running.name} is running: {counted(len(running.tasks), 'task')} on "
        f"{counted(workers, 'worker')}. Check it with `{command_line('health')}`, and end it with "
        f"`{command_line('stop')}`."
    )
