"""The defaults of a crawl, here or on a cluster, where they differ from the components' own."""

import math
from collections.abc import Mapping
from typing import Any

from frontierbolt.settings.access import AccessSettings
from frontierbolt.settings.crawl import CrawlSettings
from frontierbolt.settings.fetcher import FetcherSettings
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.settings.status import MetadataSettings, ScheduleSettings
from frontierbolt.settings.storm import StormSettings
from frontierbolt.storm.defaults import topology_config

REPORTING = {"frontierbolt.report.secs": 2}  # `submit`, `stop` and `health` read the reports

_ALWAYS = {
    **REPORTING,
    "urlfrontier.max.buckets": 500,
    "frontierbolt.spout.key.domain": True,
    "frontierbolt.spout.sole.reader": True,
    "robots.cache.spec": "maximumSize=100000,expireAfterWrite=6h",
    "frontierbolt.spout.fast.bucket": 200,
    "spout.min.delay.queries": 20,
    "frontierbolt.fetcher.pack": True,
    "http.use.cookies": True,
    "frontierbolt.updater.fill.batches": True,
    "frontierbolt.updater.queue.pauses.only": True,
    "status.updater.cache.spec": "maximumSize=100000",
    "status.updater.normalise.hosts": True,
    "frontierbolt.metadata.path.max": 1,  # the referrer
    "frontierbolt.strip.known.params": True,
    "frontierbolt.traps.detect": True,
}

_STORED = (
    *("isSeed", "isFeed", "isSitemap"),  # for intervals of their own
    "robots.crawl.delay",  # for the regulator
    *("error.message", "fetch.exception"),  # they say why a host still has URLs
    *("protocol.etag", "protocol.last-modified"),  # for conditional requests
)

# Retries happen within seconds, and no page is scheduled for a revisit.
_ONE_OFF = {
    "frontierbolt.revisit": False,
    "fetchInterval.fetch.error": 0.05,
    "urlfrontier.backoff.base.secs": 2,
}

_COMPACTING = {"frontierbolt.pages.file.secs": 30}  # only a closed file can be compacted


def with_defaults(chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Return a whole `Topology.config`: what the user has `chosen`, on top of the defaults."""
    conf = defaults(chosen) | {key: value for key, value in chosen.items() if value is not None}
    conf["frontierbolt.metadata.persist"] = [*MetadataSettings.read(conf).also_persist, *_STORED]
    if (access := AccessSettings.read(conf)).login_url and access.logout_links:
        excluded = [*ParserSettings.read(conf).exclude, access.logout_links]
        conf["frontierbolt.exclude"] = list(dict.fromkeys(excluded))
    return topology_config(conf)


def in_force(conf: dict[str, Any]) -> dict[str, Any]:
    """Return a task's config, with the defaults if it asks for them.

    Filled in this late, they yield to every source of settings, config.json included.
    """
    return with_defaults(conf) if StormSettings.read(conf).crawl_defaults else conf


def defaults(chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Return the defaults. Some depend on the settings that the user has `chosen`."""
    return {
        **topology_config(),
        **_ALWAYS,
        "urlfrontier.max.urls.per.bucket": urls_per_host(chosen),
        **(_COMPACTING if CrawlSettings.read(chosen).keep_visits else {}),
        # A sitemap puts a whole site one step from its seed, which defeats a limit on depth.
        "sitemap.discovery": ParserSettings.read(chosen).max_depth < 0,
        **(_continuous(chosen) if CrawlSettings.read(chosen).continuous else _ONE_OFF),
    }


def urls_per_host(chosen: Mapping[str, Any], *, embedded: bool = False) -> int:
    """Return how many URLs to lease for a host at a time.

    The reference server serves a queue only every other second, so it must give more than ours.
    But a host may come to hold nearly twice as many, and a URL that would wait 28 s is postponed.
    """
    delay = max(FetcherSettings.read(chosen).delay_seconds, 0.2)
    urls = max(math.ceil(2 / delay), 2) if embedded else min(math.ceil(6 / delay), 10)
    if (parser := ParserSettings.read(chosen)).writes_to_bucket:  # URLs stay leased until uploaded
        urls += math.ceil(parser.upload_seconds / delay)
    return max(min(urls, int(20 / delay)), 1)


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
