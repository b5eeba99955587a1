"""Saves Storm's output, and reads from it the components' messages and the cause of a crash."""

import json
import logging
import re
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import IO

from frontierbolt.storm.component import ALERT_PREFIX, CRASH_PREFIX
from frontierbolt.storm.java_errors import CLOSED_PIPE, FRAMES, REPORTED

_MAX_FILE_BYTES = 20_000_000
_RECENT_ERROR_SECONDS = 5.0  # a traceback older than this is one that its component survived

_SHELL_LOG = re.compile(r"ShellLog pid:\d+, name:(\S+) (.*)", re.DOTALL)
_LAUNCHED = re.compile(r"Launched subprocess with pid (\d+)")
_FATAL = re.compile(
    r'Halting process|Async loop died|Exception in thread "main"|Thread .*,main\] died'
)
_REFLECTION = re.compile(r"java.lang.reflect.InvocationTargetException\s+Caused by: ")
_PYTHON_ERROR = re.compile(
    rf"(?:{CRASH_PREFIX}|Traceback \(most recent call last\):).*?(?=\s*(?:\n\tat |\Z))", re.DOTALL
)
_REPORTED = re.compile(rf"Error\n{REPORTED}(.*)", re.DOTALL)
_FATAL_MARKS = (ALERT_PREFIX, CRASH_PREFIX, " raised while processing ")
_UNNAMED = "topology"  # the source of an error that a component reports
_SILENT_LAUNCH = re.compile(
    r"Serializer Exception:\s*at \S+ShellProcess\.launch\S+\s+at \S+Shell(Spout|Bolt)"
)
_COMPONENT = re.compile(r"name:(\S+?) ?exitCode:")


@dataclass(frozen=True)
class LogEvent:
    level: str
    source: str  # a component's name, or a Java class
    text: str
    from_component: bool = False

    @property
    def is_fatal(self) -> bool:
        """Whether this is also reported as the topology's failure, or as its alert."""
        return any(mark in self.text for mark in _FATAL_MARKS)


class StormLog:
    """Reads the JVM's output on a thread of its own, which alone writes these attributes."""

    def __init__(self, output: IO[bytes], path: Path, on_event: Callable[[LogEvent], None]) -> None:
        self.started = False
        self.component_pids: list[int] = []
        self.alert: str | None = None  # a fault that the operator must fix
        self.fatal: str | None = None  # the event after which the topology cannot go on
        self.muted = False  # set after a failure or a stop, to drop Storm's own events
        self._python_error = ("", 0.0)
        self._unformatted: deque[str] = deque(maxlen=200)
        self._on_event = on_event
        self._file = _LogFile(path, maxBytes=_MAX_FILE_BYTES, backupCount=2, encoding="utf-8")
        self._file.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        self._reader = threading.Thread(target=self._read, args=(output,), daemon=True)
        self._reader.start()

    def close(self) -> None:
        """Wait for the end of the output. Call this once the JVM is gone."""
        self._reader.join()

    def cause(self) -> str | None:
        """Return why the topology died, preferring a Python traceback to a Java one."""
        if self.fatal is None:
            return "\n".join(list(self._unformatted)[-5:]) or None
        if self._python_error[0]:
            return self._python_error[0].removeprefix(CRASH_PREFIX)
        if component := _COMPONENT.search(self.fatal):
            if CLOSED_PIPE.search(self.fatal):
                return f"the process of the component {component[1]!r} was killed, or exited"
            if "heartbeat timeout" in self.fatal:
                return f"the component {component[1]!r} stopped answering Storm"
        if kind := _SILENT_LAUNCH.search(self.fatal):  # Storm gives no name until the handshake
            return f"the process of a {kind[1].lower()} was killed, or exited, as it started"
        text = "\n".join(self._unformatted) if self.fatal in self._unformatted else self.fatal
        return _REFLECTION.sub("", FRAMES.sub("", text)).strip()

    def _read(self, output: IO[bytes]) -> None:
        with output:
            for line in output:
                event = self._decode(line.decode(errors="replace"))
                if not self.muted or not event.source.startswith("org."):
                    self._notice(event)
                    # Indented, a later line of a message cannot pass for an event.
                    text = f"{event.level} {event.source}: {event.text}".replace("\n", "\n    ")
                    self._file.emit(logging.makeLogRecord({"msg": text}))
                    self._on_event(event)
        self._file.close()

    def _decode(self, line: str) -> LogEvent:
        try:
            level, logger, text = json.loads(line)
        except (ValueError, TypeError):  # the JVM's own output, which bypasses its logger
            self._unformatted.append(line.rstrip())
            return LogEvent("WARN", "java", line.rstrip())
        if said := _SHELL_LOG.match(text):
            return LogEvent(level, said[1], said[2].rstrip(), from_component=True)
        if reported := _REPORTED.match(text):
            return LogEvent(level, _UNNAMED, FRAMES.sub("", reported[1]).rstrip(), True)
        # A component's standard error is logged under the component's name.
        return LogEvent(level, logger, text.rstrip(), not logger.startswith("org."))

    def _notice(self, event: LogEvent) -> None:
        if event.source == _UNNAMED and event.text.startswith(ALERT_PREFIX):
            self.alert = self.alert or event.text.removeprefix(ALERT_PREFIX)
        if self.fatal is None:
            if time.monotonic() - self._python_error[1] > _RECENT_ERROR_SECONDS:
                self._python_error = ("", 0.0)
            if error := _PYTHON_ERROR.search(event.text):
                self._python_error = (error[0], time.monotonic())
        if event.from_component:
            return
        if launched := _LAUNCHED.match(event.text):
            self.component_pids.append(int(launched[1]))
        self.started |= event.text.startswith("Opened spout")
        if self.fatal is None and _FATAL.match(event.text):
            self.fatal = event.text
            self.muted = True  # Storm repeats a bolt's death thousands of times a second


class _LogFile(RotatingFileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """On a full disk, go on reading: the components are about to report it themselves."""

    def close(self) -> None:
        try:
            super().close()
        except OSError:
            self.stream = None
