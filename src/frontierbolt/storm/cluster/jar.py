"""Builds a topology's jar, which needs only Python on a worker.

frontierbolt/*.class               our multilang serializer
resources/                         the user's code, and the components' working folder
resources/_frontierbolt/lib/       frontierbolt and the libraries
resources/_frontierbolt/*.sh       the scripts that start the components
"""

import copy
import os
import tempfile
import zipfile
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from streamparse import Topology

from frontierbolt.errors import SettingsError
from frontierbolt.storm.cluster import launcher
from frontierbolt.storm.cluster.libraries import Platform, distributions_for, library_files
from frontierbolt.storm.cluster.modules import files_in, find_needs

_PYTHON_RUNNER = "streamparse_run"
_ENVIRONMENT = "production"  # of a parallelism that is given for each of config.json's


@dataclass(frozen=True)
class Contents:
    """What a jar holds, apart from the code of its topology's components."""

    platform: Platform
    python: str = ""  # its path on the workers
    project: Path | None = None  # a streamparse project's src/, which is taken whole
    modules: Collection[str] = ()
    extras: Collection[str] = ()
    files: Mapping[str, bytes] = field(default_factory=dict)  # by their paths in resources/
    required_files: Mapping[str, str] = field(default_factory=dict)  # on a worker, with errors
    secret_files: Collection[Path] = ()  # left out, even from the user's packages
    serializer: Path | None = None


def write_jar(jar: Path, topology: type[Topology], contents: Contents) -> Any:
    """Write the jar, and return the Thrift definition that runs the topology from it."""
    definition = copy.deepcopy(topology.thrift_topology)  # type: ignore[attr-defined]
    texts, modules = dict(contents.files), [*contents.modules]
    for shell in _python_components(definition):
        modules.append(shell.script.rpartition(".")[0])
        script = f"{launcher.OWN_FOLDER}/{shell.script}.sh"
        texts[script] = launcher.component_script(shell.script).encode()
        shell.execution_command, shell.script = "/bin/sh", script

    project = contents.project
    files = {p.relative_to(project).as_posix(): p for p in files_in(project)} if project else {}
    needs = find_needs(modules)
    distributions = distributions_for(contents.platform, needs.distributions, contents.extras)
    secrets = {path.resolve() for path in contents.secret_files}
    files = {name: p for name, p in (needs.files | files).items() if p.resolve() not in secrets}
    with tempfile.TemporaryDirectory(dir=jar.parent) as scratch:
        libraries = library_files(distributions, contents.platform, Path(scratch))
        files |= {f"{launcher.LIBRARIES}/{name}": path for name, path in libraries.items()}
        programs = [name for name, path in files.items() if _is_program(path)]
        texts[launcher.SETUP] = launcher.setup_script(
            contents.platform, contents.python, programs, contents.required_files
        ).encode()
        _zip(jar, files, texts, contents.serializer)
    return definition


def _python_components(definition: Any) -> Iterator[Any]:
    """Yield the command of each Python component, and make every parallelism a number."""
    for name, spec in (definition.spouts | definition.bolts).items():
        if isinstance(par := spec.common.parallelism_hint, dict):
            if _ENVIRONMENT not in par:
                raise SettingsError(f"the parallelism of {name} is {par}: add {_ENVIRONMENT!r}")
            spec.common.parallelism_hint = par[_ENVIRONMENT]
        shell = (spec.spout_object if name in definition.spouts else spec.bolt_object).shell
        if shell is not None and shell.execution_command == _PYTHON_RUNNER:
            yield shell


def _is_program(path: Path) -> bool:
    return os.access(path, os.X_OK) and not {".so", ".py"}.intersection(path.suffixes)


def _zip(
    jar: Path, files: Mapping[str, Path], texts: Mapping[str, bytes], classes: Path | None
) -> None:
    options: Any = {"compresslevel": 1, "strict_timestamps": False}
    with zipfile.ZipFile(jar, "w", zipfile.ZIP_DEFLATED, **options) as archive:
        for name, path in files.items():
            archive.write(path, f"resources/{name}")
        for name, text in texts.items():
            archive.writestr(f"resources/{name}", text)
        if classes:
            with zipfile.ZipFile(classes) as compiled:
                for name in compiled.namelist():
                    archive.writestr(name, compiled.read(name))
