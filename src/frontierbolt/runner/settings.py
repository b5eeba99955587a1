"""Builds a crawl's settings and topology from what the user chose, now and in earlier runs."""

import json
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from frontierbolt.errors import SettingsError
from frontierbolt.hooks import import_named
from frontierbolt.runner.defaults import cluster_defaults, local_defaults
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.settings.cluster import ClusterSettings
from frontierbolt.settings.crawl import CrawlSettings
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.settings.places import absolute
from frontierbolt.settings.revisits import FORGOTTEN_FILE
from frontierbolt.settings.secrets import without_secrets
from frontierbolt.settings.status import ScheduleSettings
from frontierbolt.storm.crawl_defaults import with_defaults

if TYPE_CHECKING:
    from streamparse import Topology

    from frontierbolt.bolts import FetcherBolt, IndexerBolt, ParserBolt

T = TypeVar("T")

_PAGES_DIR = "frontierbolt.pages.dir"
_METRICS_DIR = "frontierbolt.metrics.dir"
_DRAIN_FILE = "frontierbolt.drain.file"
_REVISIT_INTERVAL = re.compile(r"fetchInterval\.(?!fetch\.error$|FETCH_ERROR\.)")


def to_save(chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings to keep in the folder. Secrets must be given again to each run."""
    return _with_absolute_pages_dir(without_secrets(chosen))


def _with_absolute_pages_dir(conf: dict[str, Any]) -> dict[str, Any]:
    if not (pages := conf.get(_PAGES_DIR)):
        return conf
    return conf | {_PAGES_DIR: absolute(pages)}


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


def refuse_cluster_paths(chosen: Mapping[str, Any]) -> None:
    for key in _METRICS_DIR, _DRAIN_FILE, FORGOTTEN_FILE:
        if chosen.get(key):
            raise SettingsError(f"{key} is {chosen[key]!r}, but `crawl` keeps that in its folder")


def topology_settings(chosen: Mapping[str, Any], folder: CrawlFolder) -> dict[str, Any]:
    """Return the whole config of a crawl on this machine."""
    given = {key: value for key, value in chosen.items() if value is not None}
    conf = with_defaults(local_defaults(chosen) | given)
    conf = _with_absolute_pages_dir({_PAGES_DIR: folder.pages} | conf)
    if Path(conf[_PAGES_DIR]).is_relative_to(folder.scratch):
        raise SettingsError(f"{_PAGES_DIR} is in {folder.scratch}, which is deleted after each run")
    conf.pop("topology.workers", None)  # saved by `submit`
    conf[FORGOTTEN_FILE] = str(folder.forgotten)
    conf[_METRICS_DIR] = str(folder.metrics)
    conf[_DRAIN_FILE] = str(folder.scratch / "drain")
    return conf


def cluster_settings(chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Return the whole config of a crawl on a cluster."""
    given = {key: value for key, value in chosen.items() if value is not None}
    return with_defaults(cluster_defaults(given) | given)


def topology_for(conf: Mapping[str, Any]) -> "type[Topology]":
    from frontierbolt.runner.topology import crawl_topology  # slow to import

    settings = CrawlSettings.read(conf)
    nodes = len(FrontierSettings.read(conf).addresses)
    return crawl_topology(
        *bolt_classes(conf),
        indexer_class(conf),
        tasks=settings.tasks,
        parsers=settings.parsers,
        nodes=nodes,
        # A sharded 2.5 loses acks when two clients write to one node.
        updaters_per_node=ClusterSettings.read(conf).workers if nodes == 1 else 1,
    )


def bolt_classes(conf: Mapping[str, Any]) -> "tuple[type[ParserBolt], type[FetcherBolt]]":
    """Import the user's code as the tasks will, so that a mistake is reported before they start."""
    from frontierbolt.bolts import FetcherBolt, ParserBolt
    from frontierbolt.parse.hooks import PageHooks

    PageHooks.of(None, conf)
    settings = CrawlSettings.read(conf)
    parser = _subclass("--parser", settings.parser, ParserBolt)
    return parser, _subclass("--fetcher", settings.fetcher, FetcherBolt)


def indexer_class(conf: Mapping[str, Any]) -> "type[IndexerBolt] | None":
    """Import and check the user's indexer, if there is one."""
    if not (name := CrawlSettings.read(conf).indexer):
        return None
    from frontierbolt.bolts._indexer import IndexerBolt, check_store

    indexer = _subclass("--indexer", name, IndexerBolt)
    try:
        check_store(indexer)
    except SettingsError as error:
        raise SettingsError(f"--indexer {name}: {error}") from None
    return indexer


def _subclass(flag: str, name: str, base: type[T]) -> type[T]:
    if not name:
        return base
    found = import_named(flag, name)
    if not (isinstance(found, type) and issubclass(found, base)):
        module_name, _, class_name = name.partition(":")
        raise SettingsError(
            f"{flag} {name}: {sys.modules[module_name]!r} has no subclass of "
            f"frontierbolt.bolts.{base.__name__} named {class_name}"
        )
    return found
