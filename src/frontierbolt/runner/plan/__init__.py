"""Decides which URLs to queue again or set aside, and writes that to any frontier.

`core` has the rules, and no I/O. `planner` applies them: it reads `records` and the `queue`, and
keeps what must outlast a command in the crawl folder. Start at `core`.
"""
