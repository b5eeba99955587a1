"""`frontierbolt serve`: the embedded frontier alone."""

import logging
import math
import signal
import sys
import time
from pathlib import Path

import click

from frontierbolt.cli.terminal import note
from frontierbolt.embedded.server import DEFAULT_QUEUE_DELAY_SECONDS, EmbeddedFrontier
from frontierbolt.parse.urls import is_loopback
from frontierbolt.runner.folder import CrawlFolder

# Where a command on this machine reaches a frontier that listens on every interface.
_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}


@click.command("serve")
@click.option(
    "--dir",
    "directory",
    type=click.Path(file_okay=False, path_type=Path),
    default="./crawl",
    show_default=True,
    metavar="DIR",
    help="The crawl folder that holds the frontier. It is created if need be.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=7071,
    show_default=True,
    metavar="N",
    help="The port to listen on; 0 takes a free one.",
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="ADDRESS",
    help="The address to listen on. There is no TLS and no login, so widen it with care.",
)
@click.option(
    "--queue-delay",
    type=click.FloatRange(min=0),
    default=DEFAULT_QUEUE_DELAY_SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="How long a queue rests after it is served, unless it has a delay of its own.",
)
def command(directory: Path, port: int, host: str, queue_delay: float) -> None:
    """Run the embedded frontier alone, until it is interrupted.

    It speaks URLFrontier 2.6 to any client, and prints its address once it is listening.
    """
    if not math.isfinite(queue_delay):
        raise click.BadParameter("must be a number of seconds", param_hint="--queue-delay")
    if not host:
        raise click.BadParameter("must not be empty", param_hint="--host")
    logging.basicConfig(format="frontierbolt: %(message)s")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())

    with (
        CrawlFolder.claim(directory) as folder,
        EmbeddedFrontier(folder.database, host=host, port=port, queue_delay=queue_delay) as server,
    ):
        loopback = _LOOPBACK_FOR.get(server.host)
        folder.announce_frontier(f"{loopback}:{server.port}" if loopback else server.address)
        if not is_loopback(server.host):
            note(f"Whoever can reach {server.address} can read, change and delete its crawls.")
        note(f"Serving {folder.database}. Press Ctrl-C to stop.")
        print(server.address, flush=True)
        while True:
            time.sleep(1)  # not `signal.pause`, which misses a signal that another thread takes
