"""Runs a real command that starts Storm, and finds its processes and its results."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

PATIENCE_SECONDS = 240  # the first start on a machine fetches Storm
COMPONENTS = ("FrontierSpout", "FetchParseBolt", "StatusUpdaterBolt")


def until(condition, what, seconds=PATIENCE_SECONDS, poll=0.05):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(poll)
    return value


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def records(folder):
    """Every line in a crawl folder's pages/, each of which must be whole."""
    texts = [path.read_bytes() for path in sorted(Path(folder, "pages").glob("*.jsonl"))]
    assert all(text.endswith(b"\n") for text in texts if text), "a line is torn"
    return [json.loads(line) for text in texts for line in text.splitlines()]


def lines_written(folder):
    """Unlike `records`, safe while the crawl runs."""
    return sum(path.read_bytes().count(b"\n") for path in Path(folder, "pages").glob("*.jsonl"))


class Command:
    """`frontierbolt ARGUMENTS`, with no virtual environment on PATH. Its context kills it."""

    def __init__(self, *arguments, cwd=None, prefix=()):
        self._out, self._err = tempfile.TemporaryFile("a+"), tempfile.TemporaryFile("a+")  # noqa: SIM115
        path = [p for p in os.get_exec_path() if not Path(p, "streamparse_run").exists()]
        self.process = psutil.Popen(
            [*prefix, sys.executable, "-P", "-m", "frontierbolt", *map(str, arguments)],
            cwd=cwd,
            env=os.environ | {"PATH": os.pathsep.join(path)},
            stdin=subprocess.DEVNULL,
            stdout=self._out,
            stderr=self._err,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.process.kill()
            self.process.wait()
        self._final = self.out, self.err
        self._out.close()
        self._err.close()

    @property
    def out(self):
        return self._final[0] if self._out.closed else _contents(self._out)

    @property
    def err(self):
        return self._final[1] if self._err.closed else _contents(self._err)

    def until(self, condition, what, **options):
        def holds():
            value = condition()
            assert value or self.process.poll() is None, f"ended before {what}:\n{self.err}"
            return value

        return until(holds, what, **options)

    def finish(self, code=0, seconds=PATIENCE_SECONDS):
        with suppress(psutil.TimeoutExpired):
            self.process.wait(seconds)
        assert self.process.returncode == code, self.out + self.err
        return self

    def descendants(self):
        with suppress(psutil.NoSuchProcess):
            return [each for each in self.process.children(recursive=True) if is_alive(each)]
        return []

    def find(self, role):
        """The process of "frontier", "jvm" or a component's class, if it is running."""
        mark = {"frontier": "frontierbolt.embedded", "jvm": "flux.Flux"}.get(role, role)
        for process in self.descendants():
            with suppress(psutil.Error):
                words = process.cmdline()
                if words[:1] != ["/bin/sh"] and any(word.endswith(mark) for word in words):
                    return process
        return None


def run(*arguments, code=0, **options):
    with Command(*arguments, **options) as command:
        return command.finish(code)


def _contents(file):
    return os.pread(file.fileno(), 2**24, 0).decode(errors="replace")
