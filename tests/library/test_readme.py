"""The README's example works, and no page of the manual links to nothing."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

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


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
