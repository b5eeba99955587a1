"""The README's example works."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/own-fetcher"


def wiring(source):
    """Each component's class and inputs, in a process where `bolts` is the example's package."""
    specs = "Topology.__subclasses__()[0].specs"
    report = f"print([(spec.name, spec.component_cls, spec.inputs) for spec in {specs}])"
    command = [sys.executable, "-c", f"{source}\n{report}"]
    return subprocess.check_output(command, cwd=EXAMPLE / "src", text=True)


def test_the_topology_is_wired_like_the_example_that_runs_on_storm():
    (source,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert "StatusUpdaterBolt" in wiring(source)
    assert wiring(source) == wiring((EXAMPLE / "topologies/mine.py").read_text())
