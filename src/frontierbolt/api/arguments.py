"""Checks the arguments of `frontierbolt.crawl`, and turns them into a request."""

import json
import os
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeAlias

from frontierbolt.api.messages import CrawlRequest
from frontierbolt.api.pickled import pickle_hooks
from frontierbolt.errors import SettingsError
from frontierbolt.runner.options import CrawlOptions, option_layers
from frontierbolt.runner.target import Target
from frontierbolt.seeds import Seed, parse_urls
from frontierbolt.settings.files import read_config_file
from frontierbolt.settings.layers import Layer, checked_layer
from frontierbolt.status.data import urls_with_data, with_data

Urls: TypeAlias = str | Mapping[str, Any] | Iterable[str | tuple[str, Any]]

_KEYWORDS = ("demo", "retry", "refresh", "config", "settings", "progress")
_OPTIONS = [*CrawlOptions.__annotations__, "dir", *_KEYWORDS]


def make_request(
    seeds: object,
    directory: object,
    *,
    switches: Mapping[str, bool],
    config: object,
    settings: object,
    options: Mapping[str, Any],
) -> CrawlRequest:
    """Return the request, or raise `SettingsError`. Nothing is started or written."""
    for name in options:
        if name not in _OPTIONS:
            close = get_close_matches(name, _OPTIONS, n=1)
            advice = f"did you mean {close[0]}?" if close else "other settings go in settings="
            raise SettingsError(f"{name} is not an option of crawl(): {advice}")
    files: list[str] = []
    urls = checked_seeds(seeds, files)
    options, hook_sources = pickle_hooks(options)
    if switches["demo"] and (urls or files):
        raise SettingsError("demo=True has its own seed, and takes no others")
    layers = [read_config_file(to_path("config", file)) for file in _one_or_many(config)]
    layers += [_settings_layer(settings), *option_layers(options, spell=str)]
    target = Target(to_path("dir", directory).absolute(), layers)
    return CrawlRequest(
        target, {"seeds": urls, "seed_files": files, "hook_sources": hook_sources, **switches}
    )


def to_path(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise SettingsError(f"{name} is {value!r}: give a path")
    return Path(value).expanduser()


def _one_or_many(value: object) -> list[object]:
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return list(value)
    return [] if value is None else [value]


def checked_seeds(given: object, files: list[str] | None = None) -> list[Seed]:
    """Return the seeds, or raise `SettingsError`. With `files`, each `Path` is put there."""
    seeds = []
    as_file = "" if files is None else ", or a file of seeds as a Path"
    for number, (url, data) in enumerate(urls_with_data(given), 1):
        if isinstance(url, os.PathLike) and files is not None and data is None:
            files.append(str(to_path("seeds", url).absolute()))
            continue
        if not isinstance(url, str):
            kind = type(url).__name__
            raise SettingsError(f"seed {number} is of type {kind}: give a URL as a str{as_file}")
        (seed,) = parse_urls([url], file_advice="give a file of seeds to crawl() as a Path")
        try:
            seeds.append(seed._replace(metadata=seed.metadata | with_data(data)))
        except ValueError as error:
            raise SettingsError(f"{seed.url}: {error}") from None
    return seeds


def _settings_layer(settings: object) -> Layer:
    if not isinstance(settings, Mapping | None):
        raise SettingsError("settings must be a dict, such as {'http.agent.name': 'mybot'}")
    values = {}
    for key, value in (settings or {}).items():
        try:  # Storm carries settings as JSON
            values[str(key)] = json.loads(json.dumps(value, default=os.fspath, allow_nan=False))
        except (TypeError, ValueError):
            raise SettingsError(f"settings: {key} must be a JSON value or a path") from None
    return checked_layer("settings", values)
