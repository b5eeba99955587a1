"""Turns a fetched page into its record and the links to follow."""
