"""`frontierbolt list`."""

import json
import time
from collections.abc import Callable

import click

from frontierbolt.cli.hosts import note_other_crawls, possible_keys, read_host
from frontierbolt.cli.options import target_options
from frontierbolt.cli.terminal import plain
from frontierbolt.runner.target import Target
from frontierbolt.seeds.items import to_json
from frontierbolt.status.keys import host_of, normalise_host
from frontierbolt.text import plain_json

# A frontier keeps no status, only the date at which a URL is next due.
_STATES: dict[str, Callable[[int, float], bool]] = {
    "scheduled": lambda due, now: due > 0,
    "due": lambda due, now: 0 < due <= now,
    "later": lambda due, now: due > now,
    "completed": lambda due, now: due == 0,
}


@click.command("list")
@click.option("--host", metavar="HOST", callback=read_host, help="Only this host's URLs.")
@click.option(
    "--state",
    type=click.Choice(list(_STATES), case_sensitive=False),
    help="Only URLs that are scheduled (either due now or later), or completed.",
)
@click.option("--contains", metavar="TEXT", default="", help="Only URLs with this text in them.")
@click.option("--json", "as_json", is_flag=True, help="Whole items, which `inject` reads back.")
@target_options
def command(
    target: Target, host: str | None, state: str | None, contains: str, as_json: bool
) -> None:
    """Print a crawl's URLs, one a line.

    \b
    To move a crawl to another frontier:
      frontierbolt list --json | frontierbolt inject - --frontier HOST:PORT
    """
    now, empty = time.time(), True
    with target.admin(share=True) as admin:
        for stored in admin.urls(possible_keys(host, target.conf) if host else None):
            empty = False
            if contains not in stored.url or (state and not _STATES[state](stored.due, now)):
                continue
            if host and host not in (stored.key, normalise_host(host_of(stored.url))):
                continue
            if as_json:
                print(plain_json(json.dumps(to_json(stored), ensure_ascii=False)))
            else:
                print(plain(stored.url))
        if empty:
            note_other_crawls(admin)
