"""Finds the pages that kill or hang a task's process, so that each becomes an ERROR.

- `notes`: a task writes down the pages that it has in hand, in a file that outlives it.
- `ledger`: the next task on that host reads the note, and counts the death against those pages.
- `guard`: what a task does about it. A suspect is handled alone, and is cleared when it passes. A
  page with too many deaths is not handled again.

A page is counted separately in each place that handles it, such as the parser or one sink.
"""
