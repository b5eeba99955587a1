"""A run is charged for every process that it starts, and for each only once."""

import resource
import subprocess
import sys

import pytest
from benchmarks.usage import Watch


def work(seconds):
    return f"import time\nwhile time.process_time() < {seconds}: pass"


def parent_of(script, count=1):
    run = f"subprocess.run([sys.executable, '-S', '-c', {script!r}])"
    return f"import subprocess, sys\nfor _ in range({count}): {run}"


def cpu_of_ended_children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


@pytest.mark.parametrize(
    "script",
    [parent_of(work(0.03), count=20), parent_of(work(0.6)), parent_of(parent_of(work(0.6)))],
    ids=["brief", "sampled", "grandchild"],
)
def test_the_cpu_time_of_children_that_have_ended_is_counted(script):
    script += "\nprint(flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    before = cpu_of_ended_children()
    with Watch() as watch:
        parent = subprocess.Popen([sys.executable, "-S", "-c", script], **pipes)
        parent.stdout.readline()
    parent.communicate()

    counted = sum(usage.cpu_seconds for usage in watch.usage().values())
    assert counted == pytest.approx(cpu_of_ended_children() - before, abs=0.15)
