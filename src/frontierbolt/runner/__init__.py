"""Runs a crawl on one machine. Start with `crawl`.

The runner reports through return values, a `Listener` and exceptions. It never prints or exits,
and it can run on any thread.
"""
