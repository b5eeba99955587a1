"""The benchmarks still run, and still notice dropped work. No figure is looked at."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def benchmark(out, *arguments):
    command = [sys.executable, "-m", "benchmarks", "--tiny", "--out", out, *arguments]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


@pytest.mark.bench
def test_every_row_runs_and_is_verified(tmp_path):
    result = benchmark(tmp_path)

    assert result.returncode == 0, result.stdout + result.stderr
    reports = {path.stem: path.read_text() for path in tmp_path.glob("*.md")}
    assert "Not run" in reports.pop("java")  # StormCrawler's jars cannot be downloaded
    rows = "bolt broad bucket commands crawl frontier idle latency markdown records scale start"
    assert " ".join(sorted(reports)) == f"{rows} sweep variants"
    assert [row for row, report in reports.items() if " MB" not in report] == []
    assert "URLs/s" in "".join(ElementTree.parse(tmp_path / "batch-size.svg").getroot().itertext())


def test_a_crawl_that_leaves_pages_out_does_not_count(tmp_path):
    result = benchmark(tmp_path, "crawl", "--set", "frontierbolt.max.pages=10")

    assert result.returncode == 1
    assert "pages without a record" in result.stdout
    assert "pages/s" not in result.stdout
