"""Waits for a folder's topology to work, and stops it.

Nimbus knows a topology's tasks and errors. Whether a task works is known from its own reports.
"""

import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

from frontierbolt.client.admin import Admin
from frontierbolt.client.reports import TaskReport, forget_reports, read_reports
from frontierbolt.errors import FrontierboltError
from frontierbolt.runner.cluster.deployment import Deployment
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.settings.storm import StormSettings
from frontierbolt.storm.cluster.nimbus import Nimbus, NimbusUnreachable, Running, TaskError
from frontierbolt.storm.java_errors import CLOSED_PIPE

_POLL_SECONDS = 0.5
_SETTLE_SECONDS = 2.0  # for an error that a task meets with its first tuple
_UNREPORTED_SETTLE_SECONDS = 15.0  # for the start of a component that makes no reports
_DEACTIVATION_SECONDS = 15.0  # a worker looks at its topology's status every ten
_REMOVAL_SECONDS = 60.0
_LAST_WORDS_SECONDS = 20.0  # long enough for a worker to start and fail again


def await_working(
    deployment: Deployment, admin: Admin, reporting: Collection[str], seconds: float
) -> Running:
    """Return once every task of the `reporting` components works. Raise if any task fails."""
    nimbus, deadline = Nimbus(deployment.nimbus), time.monotonic() + seconds
    lacking, lacked_at = "", time.monotonic()
    while time.monotonic() < deadline or not lacking:
        try:
            if (running := deployment.running(nimbus)) is None:
                raise FrontierboltError(f"{deployment.name} was killed as it started")
            if any(error.is_fatal for error in running.errors):
                raise FrontierboltError(_cause_of_death(nimbus, deployment, running))
            lacking = _lacking(running, admin, reporting)
        except NimbusUnreachable as error:
            lacking = str(error)
        if lacking:
            lacked_at = time.monotonic()
        else:
            assert running is not None
            all_report = all(task.component in reporting for task in running.tasks)
            settle = _SETTLE_SECONDS if all_report else _UNREPORTED_SETTLE_SECONDS
            if time.monotonic() > lacked_at + settle:
                return running
        time.sleep(_POLL_SECONDS)
    raise FrontierboltError(f"the topology is not working after {seconds:g} s: {lacking}")


def stop(
    folder: CrawlFolder, conf: Mapping[str, Any], notice: Callable[[str], None], *, drain: bool
) -> str | None:
    """Remove the claimed folder's topology, and return its name if there was one.

    A page that is cut off is not marked fetched, so `drain` only saves requests.
    """
    if (deployment := Deployment.of(folder)) is None:
        return None
    nimbus = Nimbus(deployment.nimbus)
    try:
        running = deployment.running(nimbus)
    except NimbusUnreachable as error:
        advice = f"If that cluster is gone for good, delete {deployment.path(folder)}"
        raise FrontierboltError(f"{error}. {advice}") from error
    if running and running.status != "KILLED":
        if drain:
            notice(f"Letting {running.name} finish the pages under way")
            _drain(nimbus, running, conf)
        nimbus.kill(running.name)
    deadline = time.monotonic() + _REMOVAL_SECONDS
    while deployment.running(nimbus):
        if time.monotonic() > deadline:
            raise FrontierboltError(f"Nimbus has killed {deployment.name}, but still lists it")
        time.sleep(_POLL_SECONDS)
    with suppress(FrontierboltError), Admin(FrontierSettings.read(conf)) as admin:
        forget_reports(admin)
    deployment.remove(folder)
    return running.name if running else None


def _drain(nimbus: Nimbus, running: Running, conf: Mapping[str, Any]) -> None:
    """Stop the spouts, and wait until they have no tuple in flight or those have timed out."""
    timeout = StormSettings.read(nimbus.config(running.id)).tuple_timeout_seconds
    deadline = time.monotonic() + _DEACTIVATION_SECONDS + timeout
    nimbus.deactivate(running.name)
    # Without a frontier no page can finish, so there is nothing to wait for.
    with suppress(FrontierboltError), Admin(FrontierSettings.read(conf)) as admin:
        while running.tasks and time.monotonic() < deadline:
            reports = _reports(running, admin).values()
            spouts = [report.metrics["spout"] for report in reports if "spout" in report.metrics]
            if spouts and not any(spout["active"] or spout["beingProcessed"] for spout in spouts):
                return
            time.sleep(_POLL_SECONDS)


def _lacking(running: Running, admin: Admin, reporting: Collection[str]) -> str:
    """Return what keeps the topology from working, or nothing."""
    if not running.tasks:
        return "Nimbus has given it no worker"
    try:
        reports = _reports(running, admin)
    except FrontierboltError as error:
        return str(error)
    for task in (task for task in running.tasks if task.component in reporting):
        name = f"{task.component} on {task.host}"
        if (report := reports.get(task.number)) is None:
            return (
                f"{name} has not reported. Check that it can reach the frontier at "
                f"{admin.address}, and see the worker.log of port {task.port} there"
            )
        if report.ended or report.troubles:
            return "; ".join(report.troubles) or f"{name} has ended: {report.ended}"
        if not report.metrics.get("spout", {}).get("active", True):
            return f"Storm has not activated {name}. Check that the workers can reach each other"
    return ""


def _reports(running: Running, admin: Admin) -> dict[int, TaskReport]:
    return {each.task: each for each in read_reports(admin) if each.topology_id == running.id}


def _cause_of_death(nimbus: Nimbus, deployment: Deployment, running: Running) -> str:
    """Return a task's own error if one arrives. Java's, about the closed pipe, may come first."""
    deadline = time.monotonic() + _LAST_WORDS_SECONDS
    fatal = [error for error in running.errors if error.is_fatal]
    while all(map(_is_closed_pipe, fatal)) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        fatal += [each for each in (deployment.running(nimbus) or running).errors if each.is_fatal]
    error = min(fatal, key=_is_closed_pipe)
    return f"{error.component} on {error.host}: {error.text}"


def _is_closed_pipe(error: TaskError) -> bool:
    return bool(CLOSED_PIPE.search(error.text))
