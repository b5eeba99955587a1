"""Runs one topology on a cluster of one JVM."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from streamparse import Topology

from frontierbolt.storm.local import flux, launch
from frontierbolt.storm.local.child import ChildProcess
from frontierbolt.storm.local.jvm import Jvm
from frontierbolt.storm.local.log import LogEvent, StormLog

_CLEANUP_SECONDS = 3.0  # what a supervisor allows between SIGTERM and SIGKILL

# glibc keeps freed memory in an arena for each thread, and Storm has over a hundred threads.
_MEMORY = {"MALLOC_ARENA_MAX": "2"}


class LocalStorm:
    """Starts at once, and runs until it is stopped, it fails, or this process dies.

    Components run in the current folder and can import from it and from `resources`. `scratch`
    is emptied first and removed afterwards. `on_event` is called on another thread.
    """

    def __init__(
        self,
        jvm: Jvm,
        topology: type[Topology],
        config: Mapping[str, Any],
        *,
        scratch: Path,
        log_file: Path,
        resources: Path | None = None,
        on_event: Callable[[LogEvent], None] = lambda _: None,
        pass_fds: Sequence[int] = (),
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._scratch = scratch.absolute()
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch.mkdir(0o700, parents=True)  # the definition may hold a password
        log_file.parent.mkdir(parents=True, exist_ok=True)
        log_file.open("a").close()  # if it cannot be written, fail before there is a process
        topology_file, definition = self._scratch / "topology.yaml", self._scratch / "launch.yaml"
        topology_file.write_text(flux.render(topology, config, resources))
        definition.write_text(launch.render(jvm, topology_file, self._scratch))
        variables = _environment(resources, {**topology.config, **config})  # type: ignore[attr-defined]
        self._process = ChildProcess(
            jvm.flux_command(definition, self._scratch),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**variables, **(environment or {})},
            pass_fds=pass_fds,
        )
        assert self._process.stdout is not None
        self.log = StormLog(self._process.stdout, log_file, on_event)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def pid(self) -> int:
        return self._process.pid

    def failure(self) -> str | None:
        """Return None if the topology is healthy. Otherwise stop it, and return the cause.

        A running JVM proves nothing: a dead bolt ends it only when the next tuple arrives.
        """
        code = self._process.poll()
        if code is None and self.log.fatal is None:
            return None
        time.sleep(0.1)  # for the rest of the JVM's output
        self.stop()
        if code is not None and code < 0 and self.log.fatal is None:
            return f"Storm's JVM was ended by {signal.Signals(-code).name}"
        return self.log.cause() or f"Storm's JVM exited with code {code}"

    def stop(self) -> None:
        """Let the components clean up, then end everything. Tuples in flight are abandoned."""
        self.log.muted = True
        try:
            self._signal_components(signal.SIGTERM)
            deadline = time.monotonic() + _CLEANUP_SECONDS
            while self._signal_components(0) and time.monotonic() < deadline:
                time.sleep(0.01)
        finally:
            self._process.stop()
            self.log.close()
            shutil.rmtree(self._scratch, ignore_errors=True)

    def _signal_components(self, number: int) -> bool:
        """Signal each component's process. Return whether any was running."""
        found = False
        for pid in self.log.component_pids:
            with suppress(ProcessLookupError, PermissionError):
                if os.getpgid(pid) == self.pid:  # otherwise the process ID has been reused
                    os.kill(pid, number)
                    found = True
        return found


def _environment(resources: Path | None, config: Mapping[str, Any]) -> dict[str, str]:
    # Storm applies topology.environment only to workers that are processes of their own.
    extra = config.get("topology.environment") or {}
    environment = _MEMORY | os.environ | {name: str(value) for name, value in extra.items()}
    if resources is not None:
        paths = [str(resources.absolute()), environment.get("PYTHONPATH")]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    return environment
