"""A folder's crawl on a Storm cluster: `submit` and `stop`."""
