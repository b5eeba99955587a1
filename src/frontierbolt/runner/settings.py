"""Builds a crawl's settings and topology from what the user chose, now and in earlier runs."""

import json
import re
import sys
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from frontierbolt.errors import SettingsError
from frontierbolt.runner.defaults import defaults
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.settings.crawl import CrawlSettings
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.settings.revisits import FORGOTTEN_FILE
from frontierbolt.settings.secrets import without_secrets
from frontierbolt.settings.status import MetadataSettings, ScheduleSettings
from frontierbolt.storm.defaults import topology_config

if TYPE_CHECKING:
    from streamparse import Topology

    from frontierbolt.bolts import FetcherBolt, ParserBolt

T = TypeVar("T")

_PAGES_DIR = "frontierbolt.pages.dir"
_METRICS_DIR = "frontierbolt.metrics.dir"
_DRAIN_FILE = "frontierbolt.drain.file"
_ALWAYS_STORED = ("isSeed", "isFeed", "isSitemap", "robots.crawl.delay")
_FAILURE_KEYS = ("error.message", "fetch.exception")  # they say why a host still has URLs
_REVISIT_INTERVAL = re.compile(r"fetchInterval\.(?!fetch\.error$|FETCH_ERROR\.)")
_VALIDATORS = ("protocol.etag", "protocol.last-modified")


def to_save(chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings to keep in the folder. Secrets must be given again to each run."""
    return _with_absolute_pages_dir(without_secrets(chosen))


def _with_absolute_pages_dir(conf: dict[str, Any]) -> dict[str, Any]:
    if not (pages := conf.get(_PAGES_DIR)):
        return conf
    return conf | {_PAGES_DIR: str(Path(pages).expanduser().absolute())}


def changes(saved: Mapping[str, Any], chosen: Mapping[str, Any]) -> Iterator[str]:
    saved = without_secrets(saved)  # an earlier release saved some
    for key, value in to_save(chosen).items():
        if saved.get(key) != value:
            before = _shown(saved[key]) if key in saved else "the default"
            yield f"Changed {key} from {before} to {_shown(value)}"


def unused_intervals(given: Mapping[str, Any], conf: Mapping[str, Any]) -> list[str]:
    """Return the `given` keys that ask for revisits, if the crawl makes none."""
    if ScheduleSettings.read(conf).revisit:
        return []
    return [
        key
        for key, minutes in given.items()
        if _REVISIT_INTERVAL.match(key) and isinstance(minutes, int | float) and minutes >= 0
    ]


def _shown(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def topology_settings(chosen: Mapping[str, Any], folder: CrawlFolder) -> dict[str, Any]:
    for key in _METRICS_DIR, _DRAIN_FILE, FORGOTTEN_FILE:
        if chosen.get(key):
            raise SettingsError(f"{key} is {chosen[key]!r}, but `crawl` keeps that in its folder")
    conf = defaults(chosen) | {key: value for key, value in chosen.items() if value is not None}
    conf = _with_absolute_pages_dir({_PAGES_DIR: folder.pages} | conf)
    conf[FORGOTTEN_FILE] = str(folder.forgotten)
    conf[_METRICS_DIR] = str(folder.metrics)
    conf[_DRAIN_FILE] = str(folder.scratch / "drain")
    conf["frontierbolt.metadata.persist"] = [
        *MetadataSettings.read(conf).also_persist,
        *_ALWAYS_STORED,
        *_FAILURE_KEYS,
        *_VALIDATORS,
    ]
    return topology_config(conf)


def topology_for(conf: Mapping[str, Any]) -> "type[Topology]":
    from frontierbolt.runner.topology import crawl_topology  # slow to import

    settings = CrawlSettings.read(conf)
    nodes = len(FrontierSettings.read(conf).addresses)
    return crawl_topology(
        *bolt_classes(conf), tasks=settings.tasks, parsers=settings.parsers, nodes=nodes
    )


def bolt_classes(conf: Mapping[str, Any]) -> "tuple[type[ParserBolt], type[FetcherBolt]]":
    """Import the classes as their tasks will, so that a mistake is reported before they start."""
    from frontierbolt.bolts import FetcherBolt, ParserBolt

    settings = CrawlSettings.read(conf)
    parser = _subclass("--parser", settings.parser, ParserBolt)
    return parser, _subclass("--fetcher", settings.fetcher, FetcherBolt)


def _subclass(flag: str, name: str, base: type[T]) -> type[T]:
    if not name:
        return base
    module_name, _, class_name = name.partition(":")
    here = Path.cwd()
    if str(here) not in sys.path:
        sys.path.append(str(here))
    try:
        module = import_module(module_name)
    except Exception as error:
        raise SettingsError(f"{flag} {name}: cannot import it from {here}: {error!r}") from error
    found = getattr(module, class_name, None)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise SettingsError(
            f"{flag} {name}: {module!r} has no subclass of frontierbolt.bolts.{base.__name__} "
            f"named {class_name}"
        )
    return found
