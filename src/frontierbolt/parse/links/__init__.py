"""Decides which of a page's links to follow or check. Start at `outlinks.py`."""
