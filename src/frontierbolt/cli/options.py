"""The options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from frontierbolt.cli.terminal import note
from frontierbolt.hints import target_flags
from frontierbolt.runner.target import DEFAULT_DIR, Target
from frontierbolt.settings.files import read_config_file
from frontierbolt.settings.layers import Layer, checked_layer, read_assignments, unused_keys

Callback = Callable[..., Any]


def folder_option(help: str) -> Callable[[Callback], Callback]:
    """Return `--dir` for a command that always has a folder. It receives `directory`."""
    return click.option(
        "--dir",
        "directory",
        type=click.Path(path_type=Path),
        default=DEFAULT_DIR,
        metavar="DIR",
        help=f"{help}  [default: ./crawl]",
    )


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


def content_options(callback: Callback) -> Callback:
    """Add `--field`, `--each`, `--json-ld` and `--markdown`."""
    field = click.option(
        "--field",
        multiple=True,
        metavar="NAME=SELECTOR",
        help="Add a field by CSS selector, which may end in ::text, ::attr(x), ::number or "
        "::url(x). NAME[] gives all matches. Repeatable.",
    )
    each = click.option(
        "--each", metavar="SELECTOR", help="Read the fields inside each match, into the list items."
    )
    json_ld = click.option(
        "--json-ld/--no-json-ld", default=None, help="Add each page's JSON-LD, as json_ld."
    )
    markdown = click.option(
        "--markdown/--no-markdown", default=None, help="Add each page's main content as Markdown."
    )
    return field(each(json_ld(markdown(callback))))


def target_options(callback: Callback) -> Callback:
    """Add the options that choose a frontier and a crawl. The command receives `target`."""

    @click.option(
        "--dir",
        "directory",
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="A crawl folder, in use or not.  [default: ./crawl]",
    )
    @click.option(
        "--frontier",
        metavar="HOST:PORT",
        help="A running frontier, instead of the folder's. Separate several nodes with commas.",
    )
    @click.option("--crawl-id", metavar="ID", help="Which of its crawls.  [default: DEFAULT]")
    @settings_options
    @functools.wraps(callback)
    def with_target(
        directory: Path | None,
        frontier: str | None,
        crawl_id: str | None,
        layers: list[Layer],
        **rest: Any,
    ) -> Any:
        if frontier is not None:
            layers.append(checked_layer("--frontier", {"urlfrontier.address": frontier.split(",")}))
        if crawl_id is not None:
            layers.append(checked_layer("--crawl-id", {"urlfrontier.crawlid": crawl_id}))
        if directory is None and Target(None, layers).is_embedded:
            directory = DEFAULT_DIR
        target = Target(directory, layers)
        target_flags.set(target.flags)
        return callback(target=target, **rest)

    return with_target
