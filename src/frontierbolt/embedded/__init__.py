"""A URLFrontier 2.6 for one machine, stored in one SQLite file.

It behaves as the reference server does, except that:

- an OK survives a power cut, and counters are exact;
- delays and leases are not rounded to whole seconds;
- URLs of one date are served in the order of their discovery;
- a queue's delay, block and limit survive a restart, and so does a pause. Leases do not;
- any key, crawl ID and date is safe to use.
"""

from frontierbolt.embedded.server import EmbeddedFrontier

__all__ = ["EmbeddedFrontier"]
