"""The CPU time and peak memory of each process that a run starts."""

import re
import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Self

import psutil

_SAMPLE_SECONDS = 0.25  # a process that ends by itself loses at most this much of its CPU time

# The first that matches a command line names its process. The others are not reported.
_NAMES = {
    r"^/bin/sh": None,
    r"URLFrontierServer|frontierbolt\.embedded|ack_only": "frontier",
    r"^\S*java ": "JVM",
    r"(?:storm\.task|_launch\.py) .*?(\w+(?:Bolt|Spout))": r"\1",
    r"-m frontierbolt crawl": "crawl",
    r"-m frontierbolt ": "command",
    r"-m scrapy": "Scrapy",
    r"nginx": "nginx",
    r"broad_site": "sites",
}


class Usage(NamedTuple):
    cpu_seconds: float
    peak_mb: float


@dataclass
class _Trace:
    cpu_before: float
    name: str | None = None
    peak_mb: float = 0
    cpu: list[tuple[float, float]] = field(default_factory=list)  # epoch time, CPU seconds


class Watch:
    """Samples `others` and this process's descendants, for as long as it is entered."""

    def __init__(self, *others: psutil.Process, descendants: bool = True) -> None:
        self._descendants = descendants
        self._others = others
        self._traces: dict[psutil.Process, _Trace] = {}
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._keep_sampling, daemon=True)

    def __enter__(self) -> Self:
        self._sample(is_first=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
        self._sample()

    def usage(self) -> dict[str, Usage]:
        """By name. Processes with the same name are added up."""
        return {
            name: Usage(
                sum(trace.cpu[-1][1] - trace.cpu_before for trace in traces),
                sum(trace.peak_mb for trace in traces),
            )
            for name, traces in self._by_name().items()
        }

    def cpu_between(self, start: float, end: float) -> dict[str, float]:
        """CPU seconds by name, between two epoch times."""
        return {
            name: sum(_at(trace.cpu, end) - _at(trace.cpu, start) for trace in traces)
            for name, traces in self._by_name().items()
        }

    def _by_name(self) -> dict[str, list[_Trace]]:
        named = defaultdict(list)
        for trace in self._traces.values():
            if trace.name and trace.cpu:
                named[trace.name].append(trace)
        return named

    def _keep_sampling(self) -> None:
        while not self._done.wait(_SAMPLE_SECONDS):
            self._sample()

    def _sample(self, is_first: bool = False) -> None:
        children = psutil.Process().children(recursive=True) if self._descendants else []
        for process in {*children, *self._others}:
            with suppress(psutil.Error):
                cpu = sum(process.cpu_times()[:2])
                trace = self._traces.setdefault(process, _Trace(cpu if is_first else 0))
                trace.cpu.append((time.time(), cpu))
                trace.peak_mb = max(trace.peak_mb, _peak_bytes(process) / 1e6)
                if command := " ".join(process.cmdline()):  # it changes on exec, and ends blank
                    trace.name = _name(command)


def _name(command: str) -> str | None:
    for pattern, name in _NAMES.items():
        if match := re.search(pattern, command):
            return name and match.expand(name)
    return None


def _peak_bytes(process: psutil.Process) -> int:
    with suppress(OSError):  # Linux keeps the true peak; elsewhere the samples must do
        if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
            return int(peak[1]) * 1024
    return process.memory_info().rss


def _at(samples: list[tuple[float, float]], when: float) -> float:
    if when <= samples[0][0]:
        return samples[0][1]
    for (start, before), (end, after) in pairwise(samples):
        if start < when <= end:
            return before + (after - before) * (when - start) / (end - start)
    return samples[-1][1]
