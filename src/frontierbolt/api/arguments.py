"""Checks the arguments of `frontierbolt.crawl`, and turns them into a request."""

import json
import os
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from frontierbolt.api.messages import CrawlRequest
from frontierbolt.errors import SettingsError
from frontierbolt.runner.options import CrawlOptions, option_layers
from frontierbolt.runner.target import Target
from frontierbolt.seeds import parse_urls
from frontierbolt.settings.files import read_config_file
from frontierbolt.settings.layers import Layer, checked_layer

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
    urls, files = _split_seeds(seeds)
    if switches["demo"] and (urls or files):
        raise SettingsError("demo=True has its own seed, and takes no others")
    layers = [read_config_file(to_path("config", file)) for file in _one_or_many(config)]
    layers += [_settings_layer(settings), *option_layers(options, spell=str)]
    target = Target(to_path("dir", directory).absolute(), layers)
    return CrawlRequest(target, {"urls": urls, "seed_files": files, **switches})


def to_path(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise SettingsError(f"{name} is {value!r}: give a path")
    return Path(value).expanduser()


def _one_or_many(value: object) -> list[object]:
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return list(value)
    return [] if value is None else [value]


def _split_seeds(seeds: object) -> tuple[list[str], list[str]]:
    """Return the URLs, and the files of seeds."""
    urls, files = [], []
    for number, seed in enumerate(_one_or_many(seeds), 1):
        if isinstance(seed, os.PathLike):
            files.append(str(to_path("seeds", seed).absolute()))
        elif isinstance(seed, str):
            urls.append(seed)
        else:
            raise SettingsError(
                f"seed {number} is of type {type(seed).__name__}: "
                "give a URL as a str, or a file of seeds as a Path"
            )
    parse_urls(urls, file_advice="give a file of seeds as a Path")
    return urls, files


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
