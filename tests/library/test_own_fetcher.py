"""examples/own-fetcher, a project of someone else's, on real Storm."""

import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest

from support.crawls import Command
from support.hosts import ManyHosts

EXAMPLE = Path(__file__).parents[2] / "examples/own-fetcher"


@pytest.mark.storm
def test_a_stock_fetcher_between_the_spout_and_the_updater_crawls_a_site(
    embedded_frontier, tmp_path
):
    frontier = embedded_frontier
    project = shutil.copytree(EXAMPLE, tmp_path / "project")
    settings = [
        f"--set=urlfrontier.address={frontier.address}",
        f"--set=urlfrontier.crawlid={frontier.crawl_id}",
        "--set=fetchInterval.default=-1",
        "--set=spout.min.delay.queries=20",
    ]

    with (
        ManyHosts(hosts=2, pages=25) as site,
        Command("run", "topologies/mine.py", *settings, cwd=project) as run,
    ):
        frontier.discover(*site.seeds)
        run.until(lambda: frontier.stats().counts["completed"] >= len(site.urls), "every page")
        run.process.send_signal(signal.SIGINT)
        run.finish(130)

    assert Counter(visit.url for visit in site.visits) == Counter(site.urls)
    assert set(frontier.records()) == site.urls
    assert {visit.headers["User-Agent"] for visit in site.visits} == {"own-fetcher"}
