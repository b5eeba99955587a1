"""The web side of a crawl: URLs, scope, fetching, parsing and records. Knows nothing of Storm."""
