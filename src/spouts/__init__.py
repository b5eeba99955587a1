"""The spout of topologies/crawl.py. It travels in its jar, and is not part of the library."""
