"""Keeps a host out of a crawl, and lets it back in.

Fetchers refuse the hosts in a file, which a crawl folder has. With only a frontier, each waiting
URL is marked instead, and the host's queue is blocked against those that are found later.
"""

from pathlib import Path

from frontierbolt.fetch.admission import FORGOTTEN_MARK, ForgottenHosts, host_name
from frontierbolt.records.files import replace_file
from frontierbolt.runner.plan.core import Entry, Plan
from frontierbolt.runner.plan.queue import Queue
from frontierbolt.status.outcome import Cause


def list_as_forgotten(file: Path, host: str, *, is_forgotten: bool) -> bool:
    """Add the host to the file, or remove it. Return whether it was there."""
    before = ForgottenHosts(file).read()
    hosts = before | {host} if is_forgotten else before - {host}
    if hosts != before:
        replace_file(file, "".join(f"{name}\n" for name in sorted(hosts)).encode())
    return host in before


def waiting_urls(queue: Queue, host: str) -> list[Entry]:
    return [held for held in queue.entries(host) if held.due and host_name(held.url) == host]


def marked(plan: Plan, held: Entry) -> Entry:
    with_mark = held._replace(metadata=held.metadata | {FORGOTTEN_MARK: ["true"]})
    return plan.set_aside(with_mark, Cause.FORGOTTEN)


def unmarked(plan: Plan, held: Entry) -> Entry:
    entry = plan.brought_forward(held)
    entry.metadata.pop(FORGOTTEN_MARK, None)
    return entry
