"""Keeps the topology and the embedded frontier alive, and knows when that is hopeless."""

import errno
import os
import shutil
import time
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from streamparse import Topology

from frontierbolt.embedded.child import FrontierKilled
from frontierbolt.errors import FrontierboltError
from frontierbolt.metrics import read_metrics
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.frontier import OwnFrontier
from frontierbolt.runner.progress import flattened
from frontierbolt.settings.spout import SpoutSettings
from frontierbolt.settings.storm import StormSettings
from frontierbolt.storm.local import Event, Jvm, LocalStorm

_MAX_DEATHS = 3  # in a row, with no page done in between
_FORGIVEN_SECONDS = 600.0  # a life this long counts as progress: there may have been nothing to do
_START_SECONDS = 180.0


class Supervisor:
    """`check` must be called often. It raises `FrontierboltError` when it gives up."""

    def __init__(
        self,
        jvm: Jvm,
        topology: type[Topology],
        conf: Mapping[str, Any],
        folder: CrawlFolder,
        frontier: OwnFrontier | None,
        say: Callable[[str], None],
    ) -> None:
        self.restarts = 0
        self.figures: Counter[str] = Counter()  # of the topology's present life
        self._earlier: Counter[str] = Counter()
        self._completed = 0
        self._jvm = jvm
        self._topology = topology
        self._conf = conf
        self._folder = folder
        self._frontier = frontier
        self._say = say
        self._log_file = folder.logs / "storm.log"
        self._deaths: Counter[str] = Counter()
        self._last_death = time.monotonic(), 0
        self._start_topology()
        if frontier is not None:
            frontier.supervised = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._storm.stop()
        self._read_figures()  # the components write their last as they stop

    @property
    def totals(self) -> Counter[str]:
        return self._earlier + self.figures

    def check(self, completed: int, *, revive: bool) -> bool:
        """Bring the figures up to date and restart what has died. False if anything stays dead.

        `completed` is how many more URLs the frontier has as done than when the run began.
        """
        self._completed = completed
        self._read_figures()
        if alert := self._storm.log.alert or (self._frontier and self._frontier.alert):
            raise FrontierboltError(alert)
        if self._frontier and (code := self._frontier.process.poll()) is not None:
            if not revive:
                return False
            self._revive(self._frontier, self._frontier.last_words or f"exit code {code}")
        if cause := self._storm.failure() or self._failure_to_start():
            if not revive:
                return False
            self._storm.stop()
            self._read_figures()
            self._note_death("topology", cause)
            self._start_topology()
        return True

    def drain(self) -> None:
        Path(StormSettings.read(self._conf).drain_file or "").touch()

    def clear_leases(self) -> None:
        """Safe at any time, since the spout ignores a URL that it already holds."""
        if self._frontier is not None:
            try:
                self._frontier.process.clear_leases()
            except FrontierboltError:
                return  # it has died, which clears them too

    def _revive(self, frontier: OwnFrontier, cause: str) -> None:
        while True:
            self._note_death("frontier", cause)
            try:
                return frontier.restart()
            except FrontierKilled as error:
                cause = str(error)

    def _start_topology(self) -> None:
        self._earlier, self.figures = self.totals, Counter()
        shutil.rmtree(self._folder.metrics, ignore_errors=True)
        conf = dict(self._conf)
        if (limit := SpoutSettings.read(conf).max_pages) >= 0:
            conf["frontierbolt.max.pages"] = max(limit - self._pages_done(), 0)
        self.clear_leases()
        self._starting_for = 0.0
        self._checked_at = time.monotonic()
        self._storm = LocalStorm(
            self._jvm,
            self._topology,
            conf,
            scratch=self._folder.scratch,
            log_file=self._log_file,
            on_event=self._pass_on,
            pass_fds=self._folder.lock_fds,
        )

    def _read_figures(self) -> None:
        self.figures = flattened(read_metrics(self._folder.metrics))

    def _pages_done(self) -> int:
        # A killed parser takes its latest count with it, and a page to revisit is never completed.
        return max(self.totals["parser.records"], self._completed)

    def _failure_to_start(self) -> str | None:
        now = time.monotonic()
        self._starting_for += min(now - self._checked_at, 1.0)  # a sleep does not count
        self._checked_at = now
        if self.figures or self._starting_for < _START_SECONDS:
            return None
        return f"no component started within {_START_SECONDS:.0f} s"

    def _note_death(self, what: str, cause: str) -> None:
        if os.strerror(errno.ENOSPC) in cause:
            raise FrontierboltError(f"cannot write to {self._folder.path}: the disk is full")
        now, records = time.monotonic(), self._pages_done()
        then, records_then = self._last_death
        if records > records_then or now - then > _FORGIVEN_SECONDS:
            self._deaths.clear()
        self._last_death = now, records
        self._deaths[what] += 1
        if self._deaths[what] >= _MAX_DEATHS:
            raise FrontierboltError(
                f"the {what} died {_MAX_DEATHS} times in a row with no page done. "
                f"The logs are in {self._folder.logs}, and the last cause was:\n{cause}"
            )
        self.restarts += 1
        self._say(f"The {what} died, and is being restarted: {cause}")

    def _pass_on(self, event: Event) -> None:
        if event.from_component and event.level in ("WARN", "ERROR") and not event.is_last_words:
            self._say(f"{event.source}: {event.text}")
