"""Explains what a crawl is waiting for."""

import time

from frontierbolt.runner.tracker import Tracker
from frontierbolt.text import counted, duration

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
        return "the frontier is paused; `frontierbolt resume` lets it go on"
    if not topology.started:
        return "Storm is starting"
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
        return "nothing is scheduled; `frontierbolt inject` adds seeds"
    hosts, reason = max((topology.waiting_hosts.get(name, 0), name) for name in _HOST_REASONS)
    if not hosts:
        return ""
    return _HOST_REASONS[reason].format(hosts=counted(hosts, "host"), delay=tracker.delay_seconds)
