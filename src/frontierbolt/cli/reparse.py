"""`frontierbolt reparse`."""

from pathlib import Path
from typing import Any

import click

from frontierbolt.cli.field_notes import field_notes
from frontierbolt.cli.options import content_options, folder_option, settings_options
from frontierbolt.cli.terminal import note, plain
from frontierbolt.errors import FrontierboltError
from frontierbolt.hints import target_flags
from frontierbolt.runner.options import option_layers
from frontierbolt.runner.target import Target
from frontierbolt.settings.layers import Layer
from frontierbolt.text import counted


@click.command("reparse")
@folder_option("A folder that was crawled with --warc.")
@content_options
@click.option(
    "--parser", metavar="MODULE:CLASS", help="Your subclass of ParserBolt, from the current folder."
)
@settings_options
def command(directory: Path, layers: list[Layer], **flags: Any) -> None:
    """Rebuild a folder's records from its WARC files, with no request.

    A flag replaces the folder's saved setting, and is saved for later runs.
    """
    options = {name: value for name, value in flags.items() if value != ()}
    given = option_layers(options, spell=lambda name: f"--{name.replace('_', '-')}")

    from frontierbolt.runner.reparse import reparse  # slow to import, and --help needs none of it

    target = Target(directory, [*layers, *given])
    target_flags.set(target.flags)
    counts = reparse(target, note)
    print(f"Rebuilt {counted(counts.rebuilt, 'record')}")
    if counts.unchanged:
        print(
            f"  unchanged   {counts.unchanged:,}, not in the WARC files or not stored by the parser"
        )
    if counts.recovered:
        print(f"  recovered   {counted(counts.recovered, 'error')}; their links were not followed")
    if counts.incomplete:
        print(plain(f"  incomplete  {counts.incomplete:,}, such as {counts.first_note}"))
    for label, text in field_notes(counts.matches, target.conf, again="reparse"):
        print(f"  {label:<12}{text}")
    if counts.failed:
        raise FrontierboltError(
            f"parsing or a hook failed on {counted(counts.failed, 'page')}. No good record was "
            f"replaced by an error. The first was {plain(counts.first_failure)}"
        )
