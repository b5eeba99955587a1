"""Renders pages in Chromium. Start at `renderer.py`."""
