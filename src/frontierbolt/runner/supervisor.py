"""Restarts the topology and the embedded frontier when they die, unless they keep dying."""

import errno
import os
import shutil
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from streamparse import Topology

from frontierbolt.cpu import CpuMeter
from frontierbolt.crashes.ledger import Ledger
from frontierbolt.embedded.child import FrontierKilled
from frontierbolt.errors import FrontierboltError
from frontierbolt.metrics import MetricsByRole, add_metrics, read_metrics
from frontierbolt.runner.access import split_secrets
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.frontier import ManagedFrontier
from frontierbolt.runner.state import PageCounts, TopologyState
from frontierbolt.settings.spout import SpoutSettings
from frontierbolt.settings.storm import StormSettings
from frontierbolt.storm.local import Jvm, LocalStorm, LogEvent

if TYPE_CHECKING:
    from frontierbolt.embedded.server import EmbeddedFrontier

_MAX_DEATHS = 3  # in a row, with no page done and no new suspect in between
_STABLE_SECONDS = 600.0  # running this long counts as progress: there may have been nothing to do
_START_SECONDS = 180.0


class Supervisor:
    """Starts the topology. Call `check` often; it raises `FrontierboltError` when it gives up."""

    def __init__(
        self,
        jvm: Jvm,
        topology: type[Topology],
        conf: Mapping[str, Any],
        folder: CrawlFolder,
        frontier: ManagedFrontier | None,
        notify: Callable[[str], None],
        view: "EmbeddedFrontier | None" = None,  # stands between the topology and the frontier
    ) -> None:
        self.restarts = 0
        self._metrics: MetricsByRole = {}  # since the topology last started
        self._earlier_metrics: MetricsByRole = {}
        self._completed = 0
        self._cpu = CpuMeter()
        self._jvm = jvm
        self._topology = topology
        self._conf = conf
        self._folder = folder
        self._frontier = frontier
        self._view = view
        self._notify = notify
        self._log_file = folder.logs / "storm.log"
        self._deaths: Counter[str] = Counter()
        self._last_death = time.monotonic(), 0
        self._crashes = folder.path.absolute() / ".crashes"
        self._blamed: set[tuple[bytes, int]] = set()
        shutil.rmtree(self._crashes, ignore_errors=True)  # the user may have fixed a hook
        self._start_topology()
        if frontier is not None:
            frontier.supervised = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._storm.stop()
        self._read_metrics()  # the components write them once more as they stop
        shutil.rmtree(self._crashes, ignore_errors=True)

    @property
    def pages(self) -> PageCounts:
        return PageCounts.from_metrics(add_metrics(self._earlier_metrics, self._metrics))

    @property
    def topology_state(self) -> TopologyState:
        return TopologyState.from_metrics(self._metrics, self._cpu.share())

    def check(self, completed: int, *, restart: bool) -> bool:
        """Read the metrics, and `restart` what has died. Return False if anything stays dead.

        `completed` is the number of URLs that the frontier has completed since the run began.
        """
        self._completed = completed
        self._read_metrics()
        if alert := self._storm.log.alert or (self._frontier and self._frontier.alert):
            raise FrontierboltError(alert)
        if self._frontier and (code := self._frontier.process.poll()) is not None:
            if not restart:
                return False
            self._restart_frontier(self._frontier, self._frontier.last_error or f"exit code {code}")
        if cause := self._storm.failure() or self._failure_to_start():
            if not restart:
                return False
            self._storm.stop()
            self._read_metrics()
            if self._blames_a_page():
                self._deaths.clear()
            self._note_death("topology", cause)
            self._start_topology()
        return True

    def drain(self) -> None:
        Path(StormSettings.read(self._conf).drain_file or "").touch()

    def clear_leases(self) -> None:
        """End all leases. This is always safe, since the spout ignores a URL that it holds."""
        if self._view is not None:
            self._view.clear_leases()
        elif self._frontier is not None:
            try:
                self._frontier.process.clear_leases()
            except FrontierboltError:
                return  # it has died, which clears them too

    def _restart_frontier(self, frontier: ManagedFrontier, cause: str) -> None:
        while True:
            self._note_death("frontier", cause)
            try:
                return frontier.restart()
            except FrontierKilled as error:
                cause = str(error)

    def _start_topology(self) -> None:
        self._earlier_metrics = add_metrics(self._earlier_metrics, self._metrics)
        self._metrics = {}
        shutil.rmtree(self._folder.metrics, ignore_errors=True)
        conf, environment = split_secrets(self._conf)
        if (limit := SpoutSettings.read(conf).max_pages) >= 0:
            conf["frontierbolt.max.pages"] = max(limit - self._pages_done(), 0)
        conf["frontierbolt.crashes.dir"] = str(self._crashes)
        self.clear_leases()
        self._starting_for = 0.0
        self._checked_at = time.monotonic()
        self._storm = LocalStorm(
            self._jvm,
            self._topology,
            self._jvm.quickest_settings | conf,
            scratch=self._folder.scratch,
            log_file=self._log_file,
            on_event=self._on_log_event,
            pass_fds=self._folder.lock_fds,
            environment=environment,
        )

    def _read_metrics(self) -> None:
        self._metrics = read_metrics(self._folder.metrics)

    def _pages_done(self) -> int:
        # Either count can be low: a parser may be killed, and a page to revisit is never completed.
        return max(self.pages.records, self._completed)

    def _failure_to_start(self) -> str | None:
        now = time.monotonic()
        self._starting_for += min(now - self._checked_at, 1.0)  # a sleep does not count
        self._checked_at = now
        if self._metrics or self._starting_for < _START_SECONDS:
            return None
        return f"no component started within {_START_SECONDS:.0f} s"

    def _blames_a_page(self) -> bool:
        """Return whether the last death brought a page closer to its ERROR, which is progress."""
        ledger = Ledger(self._crashes)
        with suppress(OSError), ledger.reading():
            blamed = {(key, ledger.weight(key)) for key in ledger.deaths}
            is_news = not blamed <= self._blamed
            self._blamed |= blamed
            return is_news
        return False

    def _note_death(self, what: str, cause: str) -> None:
        if os.strerror(errno.ENOSPC) in cause:
            raise FrontierboltError(f"cannot write to {self._folder.path}: the disk is full")
        now, records = time.monotonic(), self._pages_done()
        then, records_then = self._last_death
        if records > records_then or now - then > _STABLE_SECONDS:
            self._deaths.clear()
        self._last_death = now, records
        self._deaths[what] += 1
        if self._deaths[what] >= _MAX_DEATHS:
            raise FrontierboltError(
                f"the {what} died {_MAX_DEATHS} times in a row with no page done. "
                f"The logs are in {self._folder.logs}, and the last cause was:\n{cause}"
            )
        self.restarts += 1
        self._notify(f"The {what} died, and is being restarted: {cause}")

    def _on_log_event(self, event: LogEvent) -> None:
        if event.from_component and event.level in ("WARN", "ERROR") and not event.is_fatal:
            self._notify(f"{event.source}: {event.text}")
