"""The defaults of `crawl`, where they differ from those of the components."""

from collections.abc import Mapping
from typing import Any

from frontierbolt.settings.crawl import CrawlSettings
from frontierbolt.settings.fetcher import FetcherSettings
from frontierbolt.settings.frontier import DEFAULT_CRAWL_ID
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.settings.status import ScheduleSettings
from frontierbolt.storm.defaults import topology_config

_LEASED_SECONDS_OF_WORK = 20  # for one host: well within the tuple timeout

_ALWAYS = {
    "urlfrontier.crawlid": DEFAULT_CRAWL_ID,  # unset, the spout would take other crawls' URLs
    "urlfrontier.max.buckets": 100,
    "frontierbolt.spout.fast.bucket": 200,
    "spout.min.delay.queries": 20,
    "frontierbolt.fetcher.pack": True,
    "http.use.cookies": True,
    "frontierbolt.updater.fill.batches": True,
    "status.updater.cache.spec": "maximumSize=100000",
    "status.updater.normalise.hosts": True,
    "frontierbolt.metadata.path.max": 1,  # the referrer
    "frontierbolt.metrics.interval.secs": 0.5,
}

# Retries happen within seconds, and no page is scheduled for a revisit.
_ONE_OFF = {
    "fetchInterval.default": -1,
    "fetchInterval.fetch.error": 0.05,
    "urlfrontier.backoff.base.secs": 2,
}


def defaults(chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Return the defaults. Some depend on the settings that the user has `chosen`."""
    delay = FetcherSettings.read(chosen).delay_seconds
    return {
        **topology_config(),
        **_ALWAYS,
        "urlfrontier.max.urls.per.bucket": max(1, int(_LEASED_SECONDS_OF_WORK / max(delay, 2))),
        # A sitemap puts a whole site one step from its seed, which defeats a limit on depth.
        "sitemap.discovery": ParserSettings.read(chosen).max_depth < 0,
        **(_continuous(chosen) if CrawlSettings.read(chosen).continuous else _ONE_OFF),
    }


def _continuous(chosen: Mapping[str, Any]) -> dict[str, Any]:
    minutes = CrawlSettings.read(chosen).sources_minutes
    schedule = ScheduleSettings.read(chosen)
    if schedule.default_minutes >= 0:
        minutes = min(minutes, schedule.default_minutes)
    intervals = {
        f"fetchInterval.{status}.{mark}=true": minutes
        for status in ("FETCHED", "ERROR")  # a source must be revisited even after an outage
        for mark in ("isSeed", "isFeed", "isSitemap")
        # A rule with a status would override the user's own without one.
        if f"fetchInterval.{mark}=true" not in schedule.custom_minutes
    }
    return intervals | {"fetchInterval.fetch.error": 5}
