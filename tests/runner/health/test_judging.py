"""What `health` makes of the tasks' reports."""

import time

import pytest

from frontierbolt.client.admin import Stats
from frontierbolt.metrics import WaitingHost
from frontierbolt.runner.health.activity import Activity
from frontierbolt.runner.health.core import Observation, judge
from support.reports import report

BACKING_OFF = WaitingHost("a.test", "backoff", "the host answered HTTP 429", 900)
LOCKED = WaitingHost("https://a.test", "login", "the login was refused", 30)
EARLIER = {"topology_id": "crawl-0", "started_at": 0, "age": 5000}
DUE = {"may_have_due_urls": lambda: True}


def spout(gauges=(), **fields):
    return report(1, metrics={"spout": {"active": 1, "frontier_up": 1, **dict(gauges)}}, **fields)


def fetcher(task=2, parser=(), rate=0, **fields):
    rates = {"parser": {"records": rate}}
    return report(task, "fetcher", metrics={"parser": dict(parser)}, rates=rates, **fields)


# Each case: its reports, what else is seen, and the start of each finding.
CASES = {
    "all is well": lambda: (
        [spout(), fetcher(2, rate=1.5), fetcher(3, rate=2)],
        {},
        ["working: 3.5 pages/s, 3 tasks"],
    ),
    "a slow page": lambda: (
        [spout({"beingProcessed": 1, "unacked_seconds": 100})],
        {},
        ["working: 0.0"],
    ),
    "no page is finished": lambda: (
        [spout({"beingProcessed": 1, "unacked_seconds": 130})],
        {},
        ["stalled: no page from spout task 1 on worker1"],
    ),
    "failed pages wait for their leases": lambda: (
        [spout({"unacked_seconds": 130})],
        {"stats": Stats(scheduled=5, in_process=5)},
        ["stalled"],
    ),
    "the failed page was forgotten": lambda: ([spout({"unacked_seconds": 999})], {}, ["idle"]),
    "revisits are far off": lambda: (
        [spout(idle_seconds=9999)],
        {"may_have_due_urls": lambda: pytest.fail("a running crawl needs no listing")},
        ["idle: nothing is due, of 5 scheduled"],
    ),
    "every host is backing off": lambda: (
        [spout(idle_seconds=999), fetcher(waiting_hosts=[BACKING_OFF])],
        DUE,
        ["idle: nothing is due; a.test waits 15 min more: the host answered HTTP 429"],
    ),
    "a site wants a login": lambda: (
        [spout(), fetcher(2, rate=1, waiting_hosts=[LOCKED]), fetcher(3, waiting_hosts=[LOCKED])],
        {},
        ["login_needed: the login was refused"],
    ),
    "at the page limit": lambda: ([spout({"limit_reached": 1})], DUE, ["idle: the topology has"]),
    "paused": lambda: ([spout()], {"is_paused": True, **DUE}, ["paused"]),
    "paused, with a silent task": lambda: (
        [spout(), fetcher(age=60)],
        {"is_paused": True},
        ["silent: fetcher task 2 on worker1 has not reported for 60 s"],
    ),
    "deactivated": lambda: ([spout({"active": 0})], DUE, ["stalled: URLs are due"]),
    "deactivated, with nothing due": lambda: ([spout({"active": 0})], {}, ["idle"]),
    "a Java spout gives nothing": lambda: ([fetcher(idle_seconds=130)], DUE, ["stalled"]),
    "a Java spout gives pages": lambda: ([fetcher(rate=1)], DUE, ["working"]),
    "a task has never started": lambda: (
        [spout(), fetcher(siblings=[2, 3])],
        {},
        ["silent: fetcher task 3 has never reported"],
    ),
    "an outage comes before its stall": lambda: (
        [spout({"beingProcessed": 1, "unacked_seconds": 130}), fetcher(parser={"store_up": 0})],
        {},
        ["store_unreachable: fetcher task 2", "stalled"],
    ),
    "a task has lost the frontier": lambda: (
        [spout({"frontier_up": 0})],
        {},
        ["frontier_unreachable: spout task 1"],
    ),
    "the last submission had more tasks": lambda: ([spout(), fetcher(9, **EARLIER)], {}, ["idle"]),
    "the last topology had another name": lambda: (
        [spout(), fetcher(topology="old", **EARLIER)],
        {},
        ["idle"],
    ),
    "stopped, with URLs due": lambda: (
        [spout(ended="stopped", age=600), fetcher(age=600)],
        DUE,
        ["not_running: the crawl has URLs to fetch, but it stopped 10 min ago"],
    ),
    "stopped, with nothing due": lambda: ([spout(ended="stopped")], {}, ["idle"]),
    "stopped and paused": lambda: ([], {"is_paused": True, **DUE}, ["paused"]),
    "never started": lambda: ([], DUE, ["not_running"]),
    "killed": lambda: ([spout(age=60)], {}, ["silent"]),
    "killed after the last page": lambda: ([spout(age=60)], {"stats": Stats()}, ["idle"]),
    "crashing": lambda: (
        [spout(ended="stopped"), fetcher(ended="crashed: KeyError")],
        {},
        ["silent: fetcher task 2 on worker1 ended 1 s ago: crashed: KeyError", "silent"],
    ),
    "submitted, and never started": lambda: ([], {"is_submitted": True}, ["silent"]),
    "submitted, and gone": lambda: ([spout(ended="stopped")], {"is_submitted": True}, ["silent"]),
}


@pytest.mark.parametrize("case", CASES)
def test_the_findings(case):
    reports, seen, expected = CASES[case]()
    usual = {"stats": Stats(scheduled=5), "may_have_due_urls": lambda: False}
    findings = judge(Observation(Activity.of(reports, time.time()), **usual | seen))
    lines = [f"{condition}: {reason}" for condition, reason in findings]
    assert len(lines) == len(expected), lines
    assert all(map(str.startswith, lines, expected)), lines
