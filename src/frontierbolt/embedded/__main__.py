"""The far end of `child.FrontierProcess`."""

import argparse
import logging
import signal
import sys
from pathlib import Path

from frontierbolt.embedded.child import CLEAR_LEASES, DONE, REFUSAL
from frontierbolt.embedded.server import DEFAULT_QUEUE_DELAY_SECONDS, EmbeddedFrontier
from frontierbolt.errors import FrontierboltError


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Print the frontier's address, then serve until standard input is closed."
    )
    parser.add_argument("database", type=Path)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--queue-delay", type=float, default=DEFAULT_QUEUE_DELAY_SECONDS)
    options = parser.parse_args()

    logging.basicConfig(format="%(message)s")
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # after Ctrl-C, a crawl still has writes to make
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    frontier = EmbeddedFrontier(
        options.database, port=options.port, queue_delay=options.queue_delay
    )
    try:
        frontier.start()
    except FrontierboltError as error:
        print(REFUSAL, error)
        sys.exit(1)
    try:
        print(frontier.address, flush=True)
        for line in sys.stdin:
            if line.strip() == CLEAR_LEASES:
                frontier.clear_leases()
                print(DONE, flush=True)
    finally:
        frontier.stop()


if __name__ == "__main__":
    main()
