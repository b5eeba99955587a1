"""Explains what a crawl is waiting for."""

import time
from collections import Counter

from frontierbolt.hints import command_line
from frontierbolt.runner.state import TopologyState
from frontierbolt.runner.tracker import Tracker
from frontierbolt.text import counted, duration

_MOST = 0.7
_BUSY_CPU = 0.9
_FEW_PAGES = 50
_HOST_REASONS = {
    "delayed": "{delay:g} s between requests to a host; --delay changes that",
    "crawl_delayed": "the Crawl-delay in robots.txt of {hosts}",
    "backing_off": "backing off from {hosts} after HTTP 429 or 503",
    "unreachable": "cannot reach {hosts}",
}


def waiting_for(tracker: Tracker) -> str:
    """Return the main thing that holds the crawl back, or nothing if it is at full speed."""
    frontier, topology = tracker.state.frontier, tracker.state.topology
    if frontier.trouble:
        return f"the frontier is down: {frontier.trouble}"
    if not frontier.active:
        return f"the frontier is paused; `{command_line('resume')}` lets it go on"
    if not topology.started:
        return "Storm is starting"
    if topology.bucket_is_down:
        return "the bucket: uploads are failing, and the log says why"
    if tracker.has_stray_leases:
        leased = counted(frontier.stats.in_process, "URL")
        return f"the lease on {leased}, held by an earlier run or another crawler, to end"
    if tracker.hosts_left:
        host = min(tracker.hosts_left, key=lambda host: host.due_at)
        seconds = host.due_at - time.time()
        when = f"in {duration(seconds)}" if seconds > 0 else "as soon as possible"
        if host.reason:
            return f"{host.key} is tried {when}: {host.reason}"
        return f"the next visit is due {when}"
    if frontier.finished:
        return f"nothing is scheduled; `{command_line('inject URL')}` adds seeds"
    return _bottleneck(topology, frontier.stats.active_queues, tracker.delay_seconds)


def _bottleneck(topology: TopologyState, hosts_with_urls: int, delay_seconds: float) -> str:
    """Name what limits a running crawl.

    Politeness is the limit only if most of the hosts with URLs are being asked as often as it
    allows. Otherwise a shorter delay would change nothing.
    """
    waiting = Counter(topology.waiting_hosts)
    hosts, reason = max((waiting[name], name) for name in _HOST_REASONS)
    served = topology.requests + sum(waiting[name] for name in _HOST_REASONS)
    politeness = _HOST_REASONS[reason].format(hosts=counted(hosts, "host"), delay=delay_seconds)
    if hosts and served >= _MOST * hosts_with_urls:
        return politeness
    if topology.cpu_share >= _BUSY_CPU:
        return "the CPU: every core is busy"
    if waiting["awaiting_parser"]:
        return "the CPU or a hook: pages arrive faster than they are parsed"
    if waiting["without_slot"]:
        return "slots; fetcher.threads.number (or frontierbolt.browser.pages) adds more"
    if topology.unconfirmed > max(topology.in_flight / 2, _FEW_PAGES):
        return "the frontier, to confirm writes"
    if topology.buffered > _FEW_PAGES:
        return "slots: as many URLs are pending as topology.max.spout.pending allows"
    if not topology.held and hosts_with_urls:
        return "the frontier, to serve URLs"
    return ""
