"""Writes a streamparse topology as a Flux definition, for a cluster of one worker."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from streamparse import Topology
from streamparse.dsl.component import ShellComponentSpec

Definition = dict[str, Any]


def render(topology: type[Topology], config: Mapping[str, Any], resources: Path | None) -> str:
    """Return the definition as text. `config` overrides the topology's own."""
    definition: Definition = topology.to_flux_dict("local")
    specs = {spec.name: spec for spec in topology.specs}  # type: ignore[attr-defined]
    for component in [*definition["spouts"], *definition.get("bolts", [])]:
        _adapt(component, specs[component["id"]], resources)
    definition["config"] = {
        **topology.config,  # type: ignore[attr-defined]
        **config,
        "topology.workers": 1,
    }
    return as_text(definition)


def as_text(definition: Definition) -> str:
    # JSON is YAML. Flux would take ${...} in a value for a property to substitute.
    return json.dumps(definition, indent=1, default=str).replace("$", "\\u0024")


def _adapt(component: Definition, spec: Any, resources: Path | None) -> None:
    par = spec.par  # a number, or one for each environment
    component["parallelism"] = par.get("local", 1) if isinstance(par, dict) else par
    if not isinstance(spec, ShellComponentSpec):
        return
    program, script = component["constructorArgs"][0]
    if program == "streamparse_run":  # which is not on PATH unless the environment is activated
        command = [sys.executable, "-P", "-m", "frontierbolt.storm.task", script]
    else:  # a script in another language, named relative to the resources as on a cluster
        command = ["/bin/sh", "-c", 'cd "$0" && exec "$@"', str(resources or "."), program, script]
    component["constructorArgs"][0] = command
    component["configMethods"] = [
        # Flux cannot pass a null, and to a component a null setting is an unset one.
        *(call for call in component.get("configMethods", []) if None not in call["args"]),
        _call("changeChildCWD", False),
    ]


def _call(method: str, *args: object) -> Definition:
    return {"name": method, "args": args}
