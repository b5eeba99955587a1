"""`frontierbolt health`."""

import json

import click

from frontierbolt.cli.activity import activity_figures
from frontierbolt.cli.main import FAILED
from frontierbolt.cli.options import target_options
from frontierbolt.cli.terminal import plain
from frontierbolt.runner.health.probe import check_health
from frontierbolt.runner.target import Target


@click.command("health")
@click.option("--json", "as_json", is_flag=True, help="One JSON object.")
@target_options
def command(target: Target, as_json: bool) -> None:
    """Tell whether a crawl is working.

    The exit code is 0 if it is working, paused or has nothing due. It is 1 if the crawl has
    stalled, a task is silent, or the frontier or the record store cannot be reached.
    """
    health = check_health(target)
    if as_json:
        verdict = {
            "healthy": health.is_healthy,
            **health.findings[0]._asdict(),
            "problems": [each._asdict() for each in health.findings if not each.is_healthy],
        }
        print(json.dumps(verdict | activity_figures(health.activity)))
    else:
        for condition, reason in health.findings:
            print(f"{condition.replace('_', ' ')}: {plain(reason)}")
    if not health.is_healthy:
        raise click.exceptions.Exit(FAILED)
