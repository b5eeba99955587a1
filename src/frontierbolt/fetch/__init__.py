"""Fetching, with politeness and limits. Start at `fetcher.Fetcher`, which uses all the rest."""
