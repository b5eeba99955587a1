"""What each task says about itself, and how the frontier carries that to the operator.

The frontier is the one thing that every task and every command can reach. A report is a URL's
metadata in a crawl of its own, so no count, listing or export of a real crawl sees it. Each task
overwrites its one URL, whose date never comes, so no spout is served it.

A sharded frontier shows a URL only by serving it. There the reports are due, and are read by
leasing them for a second.
"""

import secrets
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from frontierbolt.client.admin import REPORTS_CRAWL_ID, Admin, UnsupportedError
from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.metrics import MetricsByRole, WaitingHost
from frontierbolt.status.keys import escape
from frontierbolt.status.metadata import Metadata, first
from frontierbolt.status.rules import LATEST_DATE

EVERY_CRAWL = "*"  # the queue for tasks whose spout reads every crawl
STOPPED = "stopped"  # why a task has ended, unless it crashed

_FIELD = "report"
_SERVICES = {"frontier_up": "the frontier", "store_up": "its store"}


class TaskReport(msgspec.Struct, frozen=True):
    """One task's state. Times are by the task's own clock, in epoch seconds."""

    topology: str
    topology_id: str  # unlike the name, it differs for each submission
    component: str
    task: int
    host: str
    started_at: float
    at: float
    siblings: list[int] = []  # the component's tasks, this one included
    interval_seconds: float = 2.0  # until the next report
    tuple_seconds: float = 60.0
    idle_seconds: float = 0.0  # since its last progress, or its start
    ended: str = ""  # why the task has exited, if it has
    metrics: MetricsByRole = {}
    rates: MetricsByRole = {}  # each counter's recent growth in a second
    waiting_hosts: list[WaitingHost] = []  # those with the longest waits
    hosts_not_named: int = 0

    @property
    def name(self) -> str:
        return f"{self.component} task {self.task} on {self.host}"

    def is_down(self, gauge: str) -> bool:
        return any(values.get(gauge) == 0 for values in self.metrics.values())

    @property
    def troubles(self) -> list[str]:
        """A sentence for each service that the task cannot use."""
        return [
            f"{self.name} cannot reach {service}"
            for gauge, service in _SERVICES.items()
            if self.is_down(gauge)
        ]


class ReportQueue(NamedTuple):
    """The reports of one crawl's tasks."""

    admin: Admin
    key: str

    @classmethod
    def of(cls, admin: Admin, crawl_id: str) -> "ReportQueue":
        return cls(admin.for_crawl(REPORTS_CRAWL_ID), crawl_id)

    def can_be_listed(self) -> bool:
        try:
            self.admin.find("frontierbolt:", self.key)
        except UnsupportedError:
            return False
        return True

    def write(self, report: TaskReport, *, due: bool) -> None:
        url = f"frontierbolt:task/{report.topology}/{report.task}"
        info = pb.URLInfo(url=url, key=escape(self.key), crawlID=REPORTS_CRAWL_ID)
        info.metadata[_FIELD].values.append(msgspec.json.encode(report).decode())
        known = pb.KnownURLItem(info=info, refetchable_from_date=1 if due else LATEST_DATE)
        self.admin.put([pb.URLItem(ID=secrets.token_hex(8), known=known).SerializeToString()])

    def read(self) -> Iterator[TaskReport]:
        for metadata in self._stored():
            with suppress(msgspec.DecodeError):  # something else has written to this crawl
                yield msgspec.json.decode(first(metadata, _FIELD) or "", type=TaskReport)

    def _stored(self) -> list[Metadata]:
        if not self.admin.stats(self.key).queues:
            return []
        try:
            return [stored.metadata for stored in self.admin.urls([self.key])]
        except UnsupportedError:
            return self.admin.borrow(self.key)


def read_reports(admin: Admin) -> list[TaskReport]:
    """Return the last report of each task that has worked on the crawl, of any submission."""
    queues = [ReportQueue.of(admin, key) for key in (admin.crawl_id, EVERY_CRAWL)]
    return [report for queue in queues for report in queue.read()]


def forget_reports(admin: Admin) -> None:
    """Remove the crawl's reports. A task that is still running writes its own again."""
    admin.for_crawl(REPORTS_CRAWL_ID).delete_queue(admin.crawl_id)
