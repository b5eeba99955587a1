"""Runs a folder's crawl on a cluster, in place of the folder's earlier topology.

The steps are: check everything and build the jar; stop the earlier topology; copy the URLs and
records; save the settings; prepare the frontier as `crawl` does; submit; wait until every task
works. A fault of the first step changes nothing, and after a kill in any step it can be run again.
"""

import secrets
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from frontierbolt.client.admin import Admin, UnsupportedError
from frontierbolt.errors import FrontierboltError, SettingsError
from frontierbolt.records.places import check_place
from frontierbolt.runner import saved_hooks, settings
from frontierbolt.runner.access import CrawlAccess
from frontierbolt.runner.cluster import control
from frontierbolt.runner.cluster.checks import check_cluster, check_settings, reporting_components
from frontierbolt.runner.cluster.deployment import TOKEN_KEY, Deployment
from frontierbolt.runner.cluster.move import Move
from frontierbolt.runner.cluster.packing import PackedTopology, pack
from frontierbolt.runner.events import Listener
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.plan.core import Task
from frontierbolt.runner.plan.planner import Planner
from frontierbolt.runner.plan.queue import Queue
from frontierbolt.runner.plan.records import Records
from frontierbolt.runner.runs import begin_new_run
from frontierbolt.runner.seeding import store_seeds
from frontierbolt.runner.target import Target
from frontierbolt.runner.topology_file import load_topology, project_sources
from frontierbolt.seeds import Rejected, Seed, SeedFile, parse_urls
from frontierbolt.settings.cluster import ClusterSettings
from frontierbolt.settings.crawl import CrawlSettings
from frontierbolt.settings.frontier import DEFAULT_CRAWL_ID, FrontierSettings, names_a_frontier
from frontierbolt.settings.layers import Layer, check_values, checked_layer, merge
from frontierbolt.settings.secret_sources import NEEDED_SECRETS, read_secrets
from frontierbolt.settings.secrets import secret_keys, without_secrets
from frontierbolt.settings.storm import StormSettings
from frontierbolt.storm.cluster.nimbus import Nimbus, Running
from frontierbolt.storm.crawl_defaults import REPORTING, in_force
from frontierbolt.storm.defaults import topology_config

_PAGES_DIR = "frontierbolt.pages.dir"


class Submission:
    """One run of `submit`. Creating it checks the settings, and touches nothing."""

    def __init__(
        self,
        target: Target,
        listener: Listener,
        *,
        urls: Sequence[str] = (),
        seed_files: Sequence[str] = (),
        refresh: bool = False,
    ) -> None:
        assert target.directory is not None
        self._folder = CrawlFolder(target.directory)
        self._listener = listener
        self._action = Task.REFRESH if refresh else None
        self._target = target = Target(target.directory, [_own_secrets(target), *target.given])
        self._cluster = ClusterSettings.read(target.conf)
        self._access = CrawlAccess(target.conf, merge(target.given), self._folder.needed_secrets())
        self._seeds: list[Iterable[Seed | Rejected]] = []
        if urls:
            self._seeds.append(list(self._access.watch(parse_urls(urls))))
        for file in seed_files:
            seeds = SeedFile(file, listener.notice)
            depends = self._access.depends_on_seeds
            self._seeds.append(list(self._access.watch(seeds)) if depends else seeds)
        if not (self._seeds or self._folder.exists() or names_a_frontier(target.conf)):
            raise SettingsError(f"there is no crawl in {target.directory}: give a URL or --seeds")
        if (self._folder.path / "demo.url").exists():
            raise SettingsError(f"{target.directory} holds the demo, whose site is on this machine")

        saved_hooks.make_importable(self._folder)
        self._own_config: Mapping[str, Any] | None = None
        if name := self._cluster.topology:
            self._topology = load_topology(Path(name), project_sources(Path(name)))
            own = self._topology.config  # type: ignore[attr-defined]
            self._own_config = checked_layer(name, own).values
        check_values(self._conf)
        if self._own_config is None:
            self._topology = settings.topology_for(self._conf)
        check_settings(self._conf, self._topology)
        self._access.check()

    def run(self) -> Running:
        """Return the topology once it works. If it cannot, remove it and raise with the cause."""
        nimbus, notice = Nimbus(self._cluster.nimbus), self._listener.notice
        check_cluster(nimbus, self._conf, Deployment.of(self._folder))
        with ExitStack() as stack:
            admin = stack.enter_context(Admin(FrontierSettings.read(self._conf)))
            admin.require_all_nodes()
            own_secrets = {key: self._conf[key] for key in secret_keys(self._conf)}
            earlier = self._folder.saved_settings() | own_secrets
            move = Move(self._folder, earlier, self._conf, admin)
            if not (self._seeds or move.brings_urls or admin.stats().queues):
                raise FrontierboltError(
                    f"the crawl {admin.crawl_id!r} at {admin.address} has no URLs: give some seeds"
                )
            if pages := self._conf.get(_PAGES_DIR):
                check_place(pages)
            self._folder = folder = stack.enter_context(CrawlFolder.claim(self._folder.path))
            move.check(folder)
            stack.callback(shutil.rmtree, folder.scratch, ignore_errors=True)
            packed = pack(self._topology, self._conf, folder, notice)

            control.stop(folder, earlier, notice, drain=True)
            try:
                move.copy(self._listener)
                self._prepare(admin)
                move.finish()
                return self._start(nimbus, admin, packed)
            except FrontierboltError:
                with suppress(FrontierboltError):
                    control.stop(folder, self._conf, notice, drain=False)
                    notice("The crawl is not running. Nothing is lost: fix this, and submit again")
                raise

    def _start(self, nimbus: Nimbus, admin: Admin, packed: PackedTopology) -> Running:
        conf = self._conf
        check_settings(conf, self._topology)  # a seed file may have had logins
        deployment = Deployment(nimbus.address, self._cluster.name, secrets.token_hex(8))
        config = without_secrets(conf) | packed.settings
        config["topology.workers"] = ClusterSettings.read(conf).workers
        config |= {TOKEN_KEY: deployment.token, NEEDED_SECRETS: secret_keys(conf)}
        begin_new_run(self._folder.run)
        deployment.save(self._folder)
        nimbus.submit(deployment.name, packed.jar, config, packed.definition)
        self._listener.notice(f"Submitted {deployment.name}. Waiting for its workers")
        reporting = reporting_components(self._topology)
        return control.await_working(deployment, admin, reporting, self._cluster.start_seconds)

    @property
    def _chosen(self) -> dict[str, Any]:
        """The settings to save. An own topology's config may say where the crawl is."""
        own = (self._own_config or {}).items()
        places = {k: v for k, v in own if k == _PAGES_DIR or _is_connection(k)}
        return places | self._target.conf | self._access.settings()

    @property
    def _conf(self) -> dict[str, Any]:
        """The topology's whole config, with its secrets and this machine's paths."""
        chosen = {key: value for key, value in self._chosen.items() if value is not None}
        if self._own_config is None:
            return settings.cluster_settings(chosen)
        own = {"urlfrontier.crawlid": DEFAULT_CRAWL_ID, **self._own_config}
        return in_force(topology_config(REPORTING | own | chosen))

    def _prepare(self, admin: Admin) -> None:
        """Save the settings, queue what follows from them, and store the seeds."""
        conf, listener = {_PAGES_DIR: ""} | self._conf, self._listener
        with closing(Records(conf, listener.notice)) as records:
            planner = Planner(conf, Queue(conf, admin), records, self._folder, listener)
            planner.note_tasks(self._action)
            self._save_settings()
            planner.prepare()
            with suppress(UnsupportedError):  # then the URLs that were set aside wait for a day
                planner.review()
        if self._seeds:
            try:
                counts = store_seeds(conf, self._seeds, listener, self._access.watch)
            finally:  # the seeds may have had logins
                self._save_settings()
            listener.notice(f"Seeds: {counts}")
        if not CrawlSettings.read(conf).continuous and self._own_config is None:
            listener.notice(
                "Without --continuous, each page is fetched once and then the topology idles"
            )

    def _save_settings(self) -> None:
        self._folder.save_settings(settings.to_save(self._chosen), self._access.to_save())


def _is_connection(key: str) -> bool:
    return any(each.matches(key) for each in FrontierSettings.definitions().values())


def _own_secrets(target: Target) -> Layer:
    """Return this machine's secrets. The secrets file may exist on the workers alone."""
    path = StormSettings.read(target.conf).secrets_file
    conf = target.conf if path and Path(path).exists() else {}
    return Layer("the secrets file or variable", read_secrets(conf))
