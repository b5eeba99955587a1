"""Turns a page's main content into Markdown. Start at `convert.py`."""
