"""Loads a user's own streamparse topology from its file."""

import importlib.util
import sys
import traceback
from pathlib import Path
from typing import TYPE_CHECKING

from frontierbolt.errors import FrontierboltError, SettingsError

if TYPE_CHECKING:
    from streamparse import Topology


def project_sources(file: Path) -> Path | None:
    """Return the src/ of the project that holds the file, which `sparse` would put in the jar."""
    folders = [*file.absolute().parents[:2], Path.cwd()]
    return next((folder / "src" for folder in folders if (folder / "src").is_dir()), None)


def load_topology(file: Path, resources: Path | None) -> "type[Topology]":
    """Import the file, and return its one topology."""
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
