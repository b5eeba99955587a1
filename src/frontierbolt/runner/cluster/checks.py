"""What `submit` refuses, because it would not work on a cluster as it does on one machine."""

import ipaddress
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from frontierbolt.errors import FrontierboltError, SettingsError
from frontierbolt.runner.cluster.deployment import Deployment
from frontierbolt.settings.cluster import ClusterSettings
from frontierbolt.settings.crawl import CrawlSettings
from frontierbolt.settings.frontier import FrontierSettings, names_a_frontier
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.settings.places import is_bucket
from frontierbolt.settings.revisits import RevisitSettings
from frontierbolt.settings.secrets import secret_keys
from frontierbolt.settings.spout import SpoutSettings
from frontierbolt.settings.storm import StormSettings
from frontierbolt.storm.cluster.nimbus import Nimbus
from frontierbolt.storm.component import LoopComponent

if TYPE_CHECKING:
    from streamparse import Topology

_PAGES_DIR = "frontierbolt.pages.dir"


def check_settings(conf: Mapping[str, Any], topology: "type[Topology]") -> None:
    """Raise one `SettingsError` that names every problem."""
    problems = [*_missing(conf, topology), *_unsupported(conf), *_secrets(conf, topology)]
    if problems:
        raise SettingsError("\n  ".join(["this crawl cannot run on a cluster yet:", *problems]))


def check_cluster(nimbus: Nimbus, conf: Mapping[str, Any], earlier: Deployment | None) -> None:
    """Raise if the cluster lacks the room, or another topology has the name or the crawl."""
    cluster, frontier = ClusterSettings.read(conf), FrontierSettings.read(conf)
    ours = earlier and earlier.running(nimbus)
    for name, topology_id in nimbus.names().items():
        if ours and topology_id == ours.id:
            continue
        if name == cluster.name:
            raise FrontierboltError(
                f"the cluster has a topology named {name} that this folder did not submit: "
                "stop it, or choose another --name"
            )
        if _reads_the_crawl(nimbus.config(topology_id), frontier):
            raise FrontierboltError(
                f"the topology {name} already works on the crawl {frontier.crawl_id_or_default!r} "
                "of this frontier: stop it, or choose another --crawl-id"
            )
    free, total = nimbus.slots()
    free += len({(task.host, task.port) for task in ours.tasks}) if ours else 0
    if cluster.workers > free:
        raise FrontierboltError(
            f"--workers is {cluster.workers}, but {free} of the cluster's {total} slots are free"
        )


def reporting_components(topology: "type[Topology]") -> set[str]:
    """Return the names of the components that are built on ours, and so report their state."""
    specs = topology.specs  # type: ignore[attr-defined]
    return {spec.name for spec in specs if issubclass(spec.component_cls, LoopComponent)}


def _reads_the_crawl(other: Mapping[str, Any], frontier: FrontierSettings) -> bool:
    with suppress(SettingsError):  # any program's topology may be there
        theirs = FrontierSettings.read(other)
        shares_a_node = names_a_frontier(other) and set(theirs.addresses) & set(frontier.addresses)
        return bool(shares_a_node) and theirs.crawl_id in (None, frontier.crawl_id_or_default)
    return False


def _missing(conf: Mapping[str, Any], topology: "type[Topology]") -> Iterator[str]:
    nimbus = ClusterSettings.read(conf).nimbus
    if not nimbus:
        yield "give --nimbus HOST:PORT"
    if not names_a_frontier(conf):
        yield "give --frontier HOST:PORT, since workers cannot reach the folder's own frontier"
    elif nimbus and not _is_loopback(Nimbus(nimbus).address):
        for address in filter(_is_loopback, FrontierSettings.read(conf).addresses):
            yield f"--frontier {address} would be each worker itself: give a shared address"
    if not reporting_components(topology):
        yield "--topology has no component of frontierbolt's: deploy it with `sparse submit`"
    if conf.get(_PAGES_DIR) is None and _writes_records(topology):
        yield "give --pages with a bucket, or with a folder that every worker shares"


def _unsupported(conf: Mapping[str, Any]) -> Iterator[str]:
    crawl = CrawlSettings.read(conf)
    if (limit := SpoutSettings.read(conf).max_pages) >= 0:
        yield f"--max-pages {limit} would start again with each worker: give --max-pages -1"
    in_bucket = is_bucket(ParserSettings.read(conf).pages_dir)
    if in_bucket and RevisitSettings.read(conf).max_pages_per_host >= 0:
        yield "--max-pages-per-host keeps its counts in a shared folder, not a bucket: give it -1"
    if crawl.keep_visits:
        yield "frontierbolt.crawl.keep.visits is work for `crawl`: set it to 0, and run `compact`"
    if RevisitSettings.read(conf).forgotten_file:
        yield "frontierbolt.forget.file is not used: `submit` takes the folder's forgotten hosts"
    if ClusterSettings.read(conf).topology:
        classes = {"--parser": crawl.parser, "--fetcher": crawl.fetcher, "--indexer": crawl.indexer}
        for flag in (flag for flag, name in classes.items() if name):
            yield f"{flag} is not used with --topology: give {flag} '', and use the class there"


def _secrets(conf: Mapping[str, Any], topology: "type[Topology]") -> Iterator[str]:
    keys = secret_keys(conf)
    if "topology.environment" in keys:
        keys.remove("topology.environment")
        yield "topology.environment holds a secret: put it in the supervisors' environment"
    if keys and not StormSettings.read(conf).secrets_file:
        yield (
            f"Storm would store and show the secret in {', '.join(keys)}: put that in a YAML "
            "file on each worker, and give --set frontierbolt.secrets.file=PATH"
        )
    for spec in topology.specs:  # type: ignore[attr-defined]
        for key in secret_keys(json.loads(spec.config or "{}")):
            yield f"the config of {spec.name} has the secret {key}: use frontierbolt.secrets.file"


def _writes_records(topology: "type[Topology]") -> bool:
    return any("records" in spec.outputs for spec in topology.specs)  # type: ignore[attr-defined]


def _is_loopback(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
