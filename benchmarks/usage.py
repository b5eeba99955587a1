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

_SAMPLE_SECONDS = 0.25
_OTHER = "other"  # processes with no name below, and the CPU time that a child took unsampled

# The first that matches a command line names its process.
_NAMES = {
    r"^/bin/sh": _OTHER,
    r"URLFrontierServer|frontierbolt\.embedded|ack_only": "frontier",
    r"^\S*java ": "JVM",
    r"(?:storm\.task|_launch\.py) .*?(\w+(?:Bolt|Spout))": r"\1",
    r"-m frontierbolt\.parse\.child": "parse child",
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
    parent_pid: int
    cpu_before: float
    children_cpu_before: float
    children_cpu: float = 0  # of the children that have ended, and that it has waited for
    name: str = _OTHER
    peak_mb: float = 0
    cpu: list[tuple[float, float]] = field(default_factory=list)  # epoch time, CPU seconds
    has_ended: bool = False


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
        usage = {
            name: Usage(sum(map(_own_cpu, traces)), sum(trace.peak_mb for trace in traces))
            for name, traces in self._by_name().items()
        }
        if unsampled := sum(map(self._unsampled_children_cpu, self._traces)):
            cpu_seconds, peak_mb = usage.get(_OTHER, (0, 0))
            usage[_OTHER] = Usage(cpu_seconds + unsampled, peak_mb)
        return usage

    def cpu_between(self, start: float, end: float) -> dict[str, float]:
        """CPU seconds by name, between two epoch times."""
        return {
            name: sum(_at(trace.cpu, end) - _at(trace.cpu, start) for trace in traces)
            for name, traces in self._by_name().items()
        }

    def _by_name(self) -> dict[str, list[_Trace]]:
        named = defaultdict(list)
        for trace in self._traces.values():
            named[trace.name].append(trace)
        return named

    def _unsampled_children_cpu(self, parent: psutil.Process) -> float:
        """What its ended children took after their last samples, or between two samples."""
        trace = self._traces[parent]
        total = trace.children_cpu - trace.children_cpu_before
        return max(0, total - self._sampled_children_cpu(parent))

    def _sampled_children_cpu(self, parent: psutil.Process) -> float:
        """What its ended children, and theirs, are already charged with."""
        return sum(
            trace.cpu[-1][1] + max(trace.children_cpu, self._sampled_children_cpu(child))
            for child, trace in self._traces.items()
            if trace.parent_pid == parent.pid and trace.has_ended
        )

    def _keep_sampling(self) -> None:
        while not self._done.wait(_SAMPLE_SECONDS):
            self._sample()

    def _sample(self, is_first: bool = False) -> None:
        children = psutil.Process().children(recursive=True) if self._descendants else []
        for process in {*children, *self._others}:
            with suppress(psutil.Error):
                times = process.cpu_times()
                cpu, children_cpu = sum(times[:2]), sum(times[2:4])
                before = (cpu, children_cpu) if is_first else (0, 0)
                trace = self._traces.setdefault(process, _Trace(process.ppid(), *before))
                trace.cpu.append((time.time(), cpu))
                trace.children_cpu = children_cpu
                trace.peak_mb = max(trace.peak_mb, _peak_bytes(process) / 1e6)
                if command := " ".join(process.cmdline()):  # it changes on exec, and ends blank
                    trace.name = _name(command)
        for process, trace in self._traces.items():
            trace.has_ended = trace.has_ended or not process.is_running()


def _own_cpu(trace: _Trace) -> float:
    return trace.cpu[-1][1] - trace.cpu_before


def _name(command: str) -> str:
    for pattern, name in _NAMES.items():
        if match := re.search(pattern, command):
            return match.expand(name)
    return _OTHER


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
