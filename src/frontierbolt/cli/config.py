"""`frontierbolt config`."""

import json
from typing import Any

import click

from frontierbolt.cli.options import target_options
from frontierbolt.cli.terminal import note, print_table
from frontierbolt.runner.cluster.deployment import Deployment
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.settings import cluster_settings, topology_settings
from frontierbolt.runner.target import DEFAULT_DIR, Target
from frontierbolt.settings.catalogue import definition_for, definitions
from frontierbolt.settings.layers import Layer, check_values, is_storm_key, merge
from frontierbolt.settings.secrets import hide_secrets
from frontierbolt.settings.status import ScheduleSettings


@click.command("config")
@click.option("--changed", is_flag=True, help="Only those that are not at the components' default.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object.")
@target_options
def command(target: Target, changed: bool, as_json: bool) -> None:
    """Print the settings that `crawl` would run with, and where each came from.

    Later sources override earlier ones: the components' defaults, crawl's own, those saved in the
    folder, each --config, --set, and other flags.
    """
    if target.directory not in (None, DEFAULT_DIR):
        CrawlFolder.open(target.directory)  # raises if the name is mistyped
    chosen, folder = target.conf, CrawlFolder(target.directory or DEFAULT_DIR)
    if target.directory and Deployment.of(folder):
        crawl_defaults = Layer("submit's default", cluster_settings(chosen))
    else:
        crawl_defaults = Layer("crawl's default", topology_settings(chosen, folder))
    built_in = Layer("default", {d.key: d.default for d in definitions() if d.pattern is None})
    check_values(merge([crawl_defaults, *target.layers]))

    in_force = _sources([crawl_defaults] if changed else [built_in, crawl_defaults])
    in_force |= _sources(target.layers, skip_null=True)
    if as_json:
        print(json.dumps({k: {"value": v, "source": s} for k, (v, s) in sorted(in_force.items())}))
    else:
        print_table(
            [(key, _shown(value), source) for key, (value, source) in sorted(in_force.items())]
        )
    if changed and not ScheduleSettings.read(crawl_defaults.values).revisit:
        note(
            "These are the settings of a crawl that revisits nothing, so do not copy them into a "
            "topology. `frontierbolt submit --continuous` takes a crawl to a cluster"
        )


def _sources(layers: list[Layer], *, skip_null: bool = False) -> dict[str, tuple[Any, str]]:
    """Return each key's last value and its source. A user's null restores the default."""
    found: dict[str, tuple[Any, str]] = {}
    for layer in layers:
        for key, value in layer.values.items():
            if value is None and skip_null:
                found.pop(key, None)
                continue
            used = definition_for(key) or is_storm_key(key)
            source = layer.source if used else f"{layer.source} (not used)"
            found[key] = (hide_secrets(key, value), source)
    return found


def _shown(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "unset" if value is None else json.dumps(value, ensure_ascii=False)
