"""The program that `child.FrontierProcess` runs. It serves until standard input is closed."""

import logging
import signal
import sys

from frontierbolt.embedded.child import CLEAR_LEASES, DONE, ERROR_PREFIX
from frontierbolt.embedded.server import EmbeddedFrontier
from frontierbolt.errors import FrontierboltError


def main(database: str, port: str, queue_delay: str) -> None:
    logging.basicConfig(format="%(message)s")
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # after Ctrl-C, a crawl still has writes to make
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    frontier = EmbeddedFrontier(database, port=int(port), queue_delay=float(queue_delay))
    try:
        frontier.start()
    except FrontierboltError as error:
        print(ERROR_PREFIX, error)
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
    main(*sys.argv[1:])
