"""The options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from frontierbolt.cli.terminal import note
from frontierbolt.settings.files import read_config_file
from frontierbolt.settings.layers import read_assignments, unused_keys

Callback = Callable[..., Any]


def settings_options(callback: Callback) -> Callback:
    """Add `--config` and `--set`. The command receives them, checked, as `layers`."""

    @click.option(
        "--config",
        "config_files",
        multiple=True,
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Settings in YAML, such as StormCrawler's crawler-conf.yaml. May be repeated.",
    )
    @click.option(
        "--set",
        "assignments",
        multiple=True,
        metavar="KEY=VALUE",
        help="One setting, which overrides --config. May be repeated.",
    )
    @functools.wraps(callback)
    def with_layers(
        config_files: tuple[Path, ...], assignments: tuple[str, ...], **rest: Any
    ) -> Any:
        layers = [*map(read_config_file, config_files), read_assignments(assignments)]
        if unused := unused_keys(layers):
            note(f"frontierbolt does not use these settings: {', '.join(unused)}")
        return callback(layers=layers, **rest)

    return with_layers
