"""The updater's decisions: waitAck, batches, the window, expiry and fallback.

There is no I/O here, and every method that needs the time is told it. Start with `core`.
"""
