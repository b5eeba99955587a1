"""Whether a crawl is working, and what it is doing, from its tasks' reports."""
