"""The defaults that depend on where a crawl runs. The rest are in `storm.crawl_defaults`."""

import resource
from collections.abc import Mapping
from typing import Any

from frontierbolt.cpu import usable_cores
from frontierbolt.settings.cluster import ClusterSettings
from frontierbolt.settings.crawl import CrawlSettings
from frontierbolt.settings.fetcher import FetcherSettings
from frontierbolt.settings.frontier import DEFAULT_CRAWL_ID, names_a_frontier
from frontierbolt.settings.hooks import HookSettings
from frontierbolt.storm.crawl_defaults import urls_per_host

_MAX_TASKS = 8  # one spout and one updater cannot keep more busy
_MAX_SLOTS = 2000  # requests in flight, for each task
_PENDING_PER_TASK = 2500
_MAX_CLUSTER_TASKS = 64
_TASKS_PER_WORKER = 2  # Storm never adds tasks, so a rebalance can only spread these
_CLUSTER_SLOTS = 1000  # within a limit of 4,096 open files


def has_own_code(chosen: Mapping[str, Any]) -> bool:
    """Return whether fetching or parsing runs a class or a function of the user's."""
    crawl = CrawlSettings.read(chosen)
    return bool(crawl.parser or crawl.fetcher or HookSettings.read(chosen).named)


def local_defaults(chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Return the further defaults of a crawl on this machine."""
    # A user's code may keep state, and hosts that share an address must share a task.
    one_task = has_own_code(chosen) or FetcherSettings.read(chosen).queue_mode == "byIP"
    tasks = 1 if one_task else min(usable_cores(), _MAX_TASKS)
    open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]  # the JVM takes the hard limit
    slots = _MAX_SLOTS if open_files < 0 else min(open_files // 3, _MAX_SLOTS)
    return {
        "urlfrontier.crawlid": DEFAULT_CRAWL_ID,  # unset, the spout would take other crawls' URLs
        "frontierbolt.metrics.interval.secs": 0.5,  # for the progress display
        "frontierbolt.spout.sole.reader": False,  # `crawl` clears its own frontier's leases
        **_sizes(chosen, tasks, slots),
    }


def cluster_defaults(chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Return the further defaults of a crawl on a cluster, with fetchers for twice its workers."""
    shares_addresses = FetcherSettings.read(chosen).queue_mode == "byIP"
    wanted = ClusterSettings.read(chosen).workers * _TASKS_PER_WORKER
    tasks = 1 if shares_addresses else min(wanted, _MAX_CLUSTER_TASKS)
    sizes = _sizes(chosen, tasks, _CLUSTER_SLOTS)
    return {"urlfrontier.crawlid": DEFAULT_CRAWL_ID, **sizes}


def _sizes(chosen: Mapping[str, Any], tasks: int, slots: int) -> dict[str, Any]:
    """Return limits under which the work in flight grows with the hosts that have URLs.

    Each host gets only a few URLs at a time, and each of the `tasks` has `slots` requests.
    """
    crawl = CrawlSettings.read(chosen)
    per_host = urls_per_host(chosen, embedded=not names_a_frontier(chosen))
    sizes = {"urlfrontier.max.urls.per.bucket": per_host}
    if crawl.parsers > 1:  # nothing but the number of pending URLs then bounds the parsers' backlog
        return sizes
    return sizes | {
        "frontierbolt.crawl.tasks": tasks,
        "fetcher.threads.number": slots,
        "topology.max.spout.pending": _PENDING_PER_TASK * max(tasks, 2),
    }
