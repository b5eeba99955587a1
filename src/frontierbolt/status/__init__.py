"""StormCrawler's rules for statuses, metadata, schedules and queue keys."""
