"""`frontierbolt run`."""

import importlib.util
import math
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from frontierbolt.cli.options import settings_options
from frontierbolt.cli.terminal import note
from frontierbolt.errors import FrontierboltError, SettingsError
from frontierbolt.settings.layers import Layer, check_values, merge
from frontierbolt.settings.parser import LOCAL_RUN_VARIABLE

if TYPE_CHECKING:
    from streamparse import Topology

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

    resources = _resources(file)
    topology = _load(file, resources)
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
            environment={LOCAL_RUN_VARIABLE: "1"},
        ) as storm,
    ):
        deadline = math.inf
        while time.monotonic() < deadline:
            if cause := storm.failure():
                raise FrontierboltError(f"the topology died: {cause}")
            if seconds and storm.log.started:
                deadline = min(deadline, time.monotonic() + seconds)
            time.sleep(0.1)


def _resources(file: Path) -> Path | None:
    """Return the src/ of the project that holds the file, which `sparse` would put in the jar."""
    folders = [*file.absolute().parents[:2], Path.cwd()]
    return next((folder / "src" for folder in folders if (folder / "src").is_dir()), None)


def _load(file: Path, resources: Path | None) -> "type[Topology]":
    from streamparse import Topology

    sys.path[:0] = [str(resources)] if resources else []
    sys.path += [str(Path.cwd()), str(file.absolute().parent)]
    # Under its own name, topologies/words.py could be taken for a module words in src/.
    spec = importlib.util.spec_from_file_location("__topology__", file)
    if spec is None or spec.loader is None:
        raise SettingsError(f"{file} is not a Python file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except FrontierboltError:
        raise
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__)[1:] if f.filename[0] != "<"]
        lines = [*traceback.format_list(frames), *traceback.format_exception_only(error)]
        raise SettingsError(f"cannot load {file}:\n{''.join(lines).rstrip()}") from error

    found = {
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Topology) and value is not Topology
    }
    found = {each for each in found if each.__module__ == spec.name} or found
    if len(found) != 1:
        raise SettingsError(f"{file} must define one streamparse Topology, and has {len(found)}")
    topology = found.pop()
    for component in topology.specs:  # type: ignore[attr-defined]
        if component.component_cls.__module__ == spec.name and hasattr(
            component.component_cls, "run"
        ):
            raise SettingsError(
                f"{component.component_cls.__name__} is defined in {file}, which a component's "
                "process does not import: move it to a module in src/"
            )
    return topology


def _show(event: "LogEvent") -> None:
    if event.from_component and not event.is_fatal:
        for line in f"{event.source}: {event.text}".split("\n"):
            note(line)
