"""`frontierbolt stop`."""

from pathlib import Path

import click

from frontierbolt.cli.options import folder_option
from frontierbolt.cli.terminal import note
from frontierbolt.hints import command_line, target_flags
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.target import Target


@click.command("stop")
@folder_option("The folder that was submitted.")
def command(directory: Path) -> None:
    """Let the folder's topology finish the pages under way, and remove it from the cluster."""
    from frontierbolt.runner.cluster.control import stop  # --help needs none of it

    target_flags.set(Target(directory, []).flags)
    CrawlFolder.open(directory)
    with CrawlFolder.claim(directory) as folder:
        name = stop(folder, folder.saved_settings(), note, drain=True)
    if name is None:
        print(f"{directory} has no topology on a cluster.")
    else:
        print(f"Stopped {name}. `{command_line('submit')}` resumes it.")
