"""`health`, `stats --watch` and the metrics of a continuous crawl, through its faults."""

import json
import re
from pathlib import Path

import pytest

from frontierbolt.runner.health.probe import check_health
from frontierbolt.runner.target import Target
from support.commands import running
from support.crawls import Command, run
from support.servers import Site, reply

pytestmark = [pytest.mark.storm, pytest.mark.slow]

RULES = Path(__file__).parents[3] / "examples/prometheus/alerts.yml"


def shows_everything(frame):
    causes = [each["cause"] for each in frame["waiting_hosts"]]
    return frame["errors"].get("http_410") and frame["pages_per_second"] and "backoff" in causes


def test_a_continuous_crawl_from_start_to_stop(tmp_path):
    def awaiting(condition, reason=""):
        def found():
            health = check_health(Target(tmp_path, []))
            first = health.findings[0]
            return first.condition == condition and reason in first.reason

        return crawl.until(found, condition, poll=0.5)

    links = "".join(f"<a href=/{n}>.</a>" for n in range(900))
    pages = {"/": reply(body=links), "/0": reply(410)}
    busy_page = {"/": reply(429, Retry_After=600)}
    with Site(pages) as site, Site(busy_page, host="127.0.0.2") as busy:
        options = ["--continuous", "--delay", 0.2, "--set", "frontierbolt.report.secs=0.5"]
        with Command("crawl", site.url, busy.url, "--dir", tmp_path, *options) as crawl:
            crawl.until(lambda: len(site.paths) > 5, "the first pages")
            awaiting("working")
            with running("stats", "--watch", "--json", "--dir", tmp_path) as watch:
                frames = map(json.loads, watch.stdout)
                frame = next(filter(shows_everything, frames))
            assert frame["pages_per_second"] <= 6
            assert frame["waiting_hosts"][0]["host"] == "127.0.0.2"
            assert frame["waiting_hosts"][0]["cause"] == "backoff"

            metrics = "".join(file.read_text() for file in tmp_path.glob("metrics/*.prom"))
            used = set(re.findall(r"frontierbolt_(?!indexer)\w+", RULES.read_text()))
            assert used <= set(re.findall(r"frontierbolt_\w+", metrics))

            updater = crawl.find("StatusUpdaterBolt")
            updater.suspend()
            try:
                awaiting("silent", "updater task")
            finally:
                updater.resume()
            awaiting("working")

            crawl.process.terminate()
            crawl.process.wait(60)
    assert run("health", "--dir", tmp_path, code=1).out.startswith("not running: ")
