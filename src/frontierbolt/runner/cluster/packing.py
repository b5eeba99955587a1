"""Builds the jar for a crawl's settings."""

import secrets
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from streamparse import Topology

from frontierbolt.runner.cluster.files import named_files
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.topology_file import project_sources
from frontierbolt.settings.browser import BrowserSettings
from frontierbolt.settings.cluster import ClusterSettings
from frontierbolt.settings.hooks import HookSettings
from frontierbolt.settings.places import is_bucket
from frontierbolt.storm import serializer
from frontierbolt.storm.cluster.jar import Contents, write_jar
from frontierbolt.storm.cluster.libraries import Platform
from frontierbolt.storm.local.compiler import serializer_jar

_SHARED_MARK = ".shared-"  # begins the name of a file by which a worker knows the records' folder


class PackedTopology(NamedTuple):
    jar: Path
    definition: Any  # for Nimbus
    settings: dict[str, str]  # those that name something in the jar


def pack(
    topology: type[Topology],
    conf: Mapping[str, Any],
    folder: CrawlFolder,
    notice: Callable[[str], None],
) -> PackedTopology:
    """Write the jar in the folder's scratch space."""
    cluster, files = ClusterSettings.read(conf), named_files(conf, folder.forgotten)
    required = {
        path: f"{key} is {path}, which the worker lacks. It stays out of the jar: copy it there"
        for key, path in files.on_workers.items()
    }
    if (pages := conf.get("frontierbolt.pages.dir")) and not is_bucket(pages):
        required[str(_mark_shared(Path(pages)))] = (
            f"--pages {pages} on the worker is not the folder that `submit` sees, so records "
            "would be lost with the worker: mount it on every machine, or give a bucket"
        )
    settings, classes = dict(files.settings), None
    wants_ours = serializer.is_in_use(conf) or not conf.get(serializer.SETTING)
    if wants_ours and (classes := serializer_jar(notice)):
        settings[serializer.SETTING] = serializer.CLASS_NAME
    functions = HookSettings.read(conf).named.values()
    contents = Contents(
        Platform.named(cluster.platform),
        cluster.python,
        project_sources(Path(cluster.topology)) if cluster.topology else None,
        [*cluster.modules, *(name.partition(":")[0] for name in functions)],
        extras=["browser"] if BrowserSettings.read(conf).render else [],
        files=files.carried,
        required_files=required,
        secret_files=[*map(Path, files.on_workers.values())],
        serializer=classes,
    )
    folder.scratch.mkdir(exist_ok=True)
    jar = folder.scratch / "topology.jar"
    definition = write_jar(jar, topology, contents)
    notice(f"Built a jar of {jar.stat().st_size / 1e6:.0f} MB")
    return PackedTopology(jar, definition, settings)


def _mark_shared(pages: Path) -> Path:
    """Return a file that is in this folder, and in no other that has the same path."""
    new = pages / f"{_SHARED_MARK}{secrets.token_hex(8)}"
    mark = min(pages.glob(f"{_SHARED_MARK}*"), default=new)
    mark.touch()
    return mark
