"""The URLFrontier client: channels, streams, leases and queries."""
