"""The bolts of topologies/crawl.py. They travel in its jar, and are not part of the library."""
