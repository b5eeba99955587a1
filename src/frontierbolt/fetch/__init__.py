"""Polite, bounded HTTP. `fetcher.Fetcher` turns a URL into an outcome; the rest are its parts."""
