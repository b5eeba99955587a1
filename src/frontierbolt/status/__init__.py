"""StormCrawler's status rules as pure functions: no I/O, and the time is passed in."""
