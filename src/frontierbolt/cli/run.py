"""`frontierbolt run`."""

import math
import signal
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from frontierbolt.cli.options import settings_options
from frontierbolt.cli.terminal import note
from frontierbolt.errors import FrontierboltError
from frontierbolt.runner.topology_file import load_topology, project_sources
from frontierbolt.settings.layers import Layer, check_values, merge

if TYPE_CHECKING:
    from frontierbolt.storm.local import LogEvent


@click.command("run")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--time",
    "seconds",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="Stop this long after the topology has started, and exit 0.",
)
@settings_options
def command(file: Path, seconds: float | None, layers: list[Layer]) -> None:
    """Run the streamparse topology in FILE on Storm's local mode, until Ctrl-C.

    Its components can import from the project's src/ and run in the current folder. What they log
    is shown, and Storm's own log goes to logs/storm.log.
    """
    from frontierbolt.storm.local import LocalStorm, prepare_jvm  # --help needs none of it

    resources = project_sources(file)
    topology = load_topology(file, resources)
    config: Mapping[str, Any] = topology.config  # type: ignore[attr-defined]
    conf = {**config, **merge(layers)}
    check_values(conf)
    jvm = prepare_jvm(note)
    log_file = Path("logs", "storm.log")
    note(f"Running {topology.__name__} from {file}. Ctrl-C stops it; Storm's log is {log_file}")
    for number in (
        signal.SIGINT,
        signal.SIGTERM,
    ):  # a script's background job starts with SIGINT ignored
        signal.signal(number, signal.default_int_handler)
    with (
        tempfile.TemporaryDirectory(prefix="frontierbolt-") as scratch,
        LocalStorm(
            jvm,
            topology,
            conf,
            scratch=Path(scratch, "storm"),
            log_file=log_file,
            resources=resources,
            on_event=_show,
        ) as storm,
    ):
        deadline = math.inf
        while time.monotonic() < deadline:
            if cause := storm.failure():
                raise FrontierboltError(f"the topology died: {cause}")
            if seconds and storm.log.started:
                deadline = min(deadline, time.monotonic() + seconds)
            time.sleep(0.1)


def _show(event: "LogEvent") -> None:
    if event.from_component and not event.is_fatal:
        for line in f"{event.source}: {event.text}".split("\n"):
            note(line)
