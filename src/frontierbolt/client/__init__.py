"""The URLFrontier client: channels, leases, listing and control."""
