"""StormCrawler's rules for statuses, metadata, schedules and queue keys.

They make no network calls and take the time as an argument. Some change metadata in place.
"""
