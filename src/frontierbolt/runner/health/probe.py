"""Gathers what `judge` needs, at a cost that does not grow with the number of URLs."""

import time
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from msgspec.structs import replace

from frontierbolt.client.admin import Admin, StoredUrl, UnsupportedError
from frontierbolt.client.listing import IncompleteListingError
from frontierbolt.client.reports import read_reports
from frontierbolt.errors import FrontierboltError, SettingsError
from frontierbolt.records.places import open_store
from frontierbolt.records.store import BucketError
from frontierbolt.runner.cluster.deployment import Deployment
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.health.activity import Activity
from frontierbolt.runner.health.core import Condition, Finding, Observation, judge
from frontierbolt.runner.target import Target
from frontierbolt.settings.places import is_bucket

_MAX_URLS_LISTED = 50_000
_LISTING_SECONDS = 5.0
_LONGEST_SECOND_LOOK_SECONDS = 10.0


class Health(NamedTuple):
    findings: list[Finding]  # never empty
    activity: Activity

    @property
    def is_healthy(self) -> bool:
        return self.findings[0].is_healthy


def check_health(target: Target) -> Health:
    deployment = None
    if target.directory is not None:
        deployment = Deployment.of(CrawlFolder.open(target.directory))
    try:
        findings, activity = target.ask(partial(_examine, is_submitted=deployment is not None))
    except SettingsError:
        raise
    except FrontierboltError as error:
        findings = [Finding(Condition.FRONTIER_UNREACHABLE, str(error))]
        activity = Activity.of([], time.time())
    problems = [*_store_problems(target), *(each for each in findings if not each.is_healthy)]
    if deployment and any(each.condition is Condition.SILENT for each in problems):
        problems += _from_nimbus(deployment)
    return Health(problems or findings, activity)


def _examine(admin: Admin, *, is_submitted: bool) -> Health:
    activity = _read_activity(admin)
    may_have_due_urls = cache(partial(_may_have_due_urls, admin))
    is_paused = not admin.is_active()
    seen = Observation(activity, admin.stats(), is_paused, is_submitted, may_have_due_urls)
    return Health(judge(seen), activity)


def _read_activity(admin: Admin) -> Activity:
    """Read the reports, and once more if a task seems silent.

    Its clock may be behind ours, or the frontier may have just come back.
    """
    before = read_reports(admin)
    activity = Activity.of(before, time.time())
    intervals = [report.interval_seconds for report in activity.gone if not report.ended]
    if not intervals and not activity.unheard:
        return activity
    time.sleep(min(2 * max(intervals, default=1), _LONGEST_SECOND_LOOK_SECONDS))
    after, now = read_reports(admin), time.time()
    return Activity.of([each if each in before else replace(each, at=now) for each in after], now)


def _may_have_due_urls(admin: Admin) -> bool:
    """Look for a due URL in a queue that is not blocked, or else go by the counters."""
    stats, now = admin.stats(), time.time()
    if not admin.has_bulk and stats.scheduled + stats.completed > _MAX_URLS_LISTED:
        return stats.scheduled > 0
    try:
        for stored in _candidates(admin, has_drifted=stats.scheduled <= 0):
            if 0 < stored.due <= now:
                return True
            if time.time() - now > _LISTING_SECONDS:
                return stats.scheduled > 0
    except (UnsupportedError, IncompleteListingError):
        return stats.scheduled > 0
    return False


def _candidates(admin: Admin, *, has_drifted: bool) -> Iterator[StoredUrl]:
    servable = admin.queues(servable=True)
    if admin.has_bulk:
        keys = set(servable)
        return (stored for stored in admin.scheduled_urls(sample=0) if stored.key in keys)
    return admin.urls(None if has_drifted else servable)


def _store_problems(target: Target) -> Iterator[Finding]:
    """Try a bucket from here, since an idle task would not notice that it is down."""
    if is_bucket(place := target.conf.get("frontierbolt.pages.dir") or ""):
        try:
            open_store(place).exists()
        except BucketError as error:
            yield Finding(Condition.STORE_UNREACHABLE, str(error))


def _from_nimbus(deployment: Deployment) -> Iterator[Finding]:
    """Yield what Nimbus can add about silent tasks. A crawl that works does not need Nimbus."""
    from frontierbolt.storm.cluster.nimbus import Nimbus  # slow to import

    try:
        running = deployment.running(Nimbus(deployment.nimbus))
    except FrontierboltError as error:
        yield Finding(Condition.SILENT, str(error))
        return
    if running is None:
        reason = f"Nimbus at {deployment.nimbus} no longer has the topology {deployment.name}"
        yield Finding(Condition.NOT_RUNNING, reason)
    elif fatal := [error for error in running.errors if error.is_fatal]:
        component, host, _, text, _ = fatal[-1]
        last_line = text.rpartition("\n")[2]
        yield Finding(Condition.SILENT, f"the last error, from {component} on {host}: {last_line}")
