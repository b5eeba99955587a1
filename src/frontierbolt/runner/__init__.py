"""Runs a crawl on one machine."""
