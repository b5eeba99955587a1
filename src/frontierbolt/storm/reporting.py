"""Sends a task's reports to the frontier.

The task's event loop makes each report, so a task that is stuck falls silent. A thread sends them,
so a frontier that does not answer holds nothing up.
"""

import heapq
import socket
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from operator import attrgetter
from typing import Any

from frontierbolt.client.admin import Admin
from frontierbolt.client.reports import EVERY_CRAWL, STOPPED, ReportQueue, TaskReport
from frontierbolt.errors import FrontierboltError
from frontierbolt.metrics import Metrics, MetricsByRole, WaitingHost
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.settings.storm import StormSettings
from frontierbolt.text import well_formed

_RATE_SECONDS = 10.0
_LAST_REPORT_SECONDS = 0.5  # how long an exit waits for it
_MAX_TEXT_LENGTH = 300
_MAX_HOSTS = 100


class Reporter:
    def __init__(
        self, conf: Mapping[str, Any], context: Mapping[str, Any], roles: Mapping[str, Metrics]
    ) -> None:
        self._frontier, storm = FrontierSettings.read(conf), StormSettings.read(conf)
        self._roles = roles
        owners = {int(task): name for task, name in context.get("task->component", {}).items()}
        component = context.get("componentid") or owners.get(context["taskid"], "")
        self._constant: dict[str, Any] = {
            "topology": conf.get("topology.name", ""),
            "topology_id": conf.get("storm.id", ""),
            "component": component,
            "task": int(context["taskid"]),
            "siblings": sorted(task for task, name in owners.items() if name == component),
            "host": conf.get("storm.local.hostname") or socket.gethostname(),
            "started_at": time.time(),
            "interval_seconds": storm.report_seconds,
            "tuple_seconds": storm.tuple_timeout_seconds,
        }
        self._samples: deque[tuple[float, MetricsByRole]] = deque()
        self._unsent: deque[TaskReport] = deque(maxlen=1)
        self._has_work = threading.Event()
        self._thread = threading.Thread(target=self._keep_sending, name="reports", daemon=True)
        self._thread.start()

    def report(self, ended: str = "") -> None:
        now, roles = time.time(), self._roles
        progressed_at = max(metrics.progressed_at(role) for role, metrics in roles.items())
        hosts = [host for metrics in roles.values() for host in metrics.waiting_hosts()]
        named = heapq.nlargest(_MAX_HOSTS, hosts, key=attrgetter("seconds"))
        report = TaskReport(
            **self._constant,
            at=now,
            idle_seconds=now - progressed_at,
            ended=_short(ended),
            metrics={role: metrics.published() for role, metrics in roles.items()},
            rates=self._rates(),
            waiting_hosts=[
                WaitingHost(_short(host), cause, _short(reason), round(seconds, 1))
                for host, cause, reason, seconds in named
            ],
            hosts_not_named=len(hosts) - len(named),
        )
        self._unsent.append(report)
        self._has_work.set()

    def close(self, crash: str) -> None:
        self.report(ended=f"crashed: {crash}" if crash else STOPPED)
        self._thread.join(_LAST_REPORT_SECONDS)

    def _rates(self) -> MetricsByRole:
        now = time.monotonic()
        counters = {role: metrics.published(gauges=False) for role, metrics in self._roles.items()}
        self._samples.append((now, counters))
        while len(self._samples) > 2 and now - self._samples[1][0] >= _RATE_SECONDS:
            self._samples.popleft()
        then, earlier = self._samples[0]
        return {
            role: {
                name: round(growth / (now - then), 3)
                for name, value in values.items()
                if (growth := value - earlier.get(role, {}).get(name, 0))
            }
            for role, values in counters.items()
        }

    def _keep_sending(self) -> None:
        while self._has_work.wait():
            self._has_work.clear()
            # The task's own connection warns of an outage, and `health` sees the silence.
            with suppress(FrontierboltError), Admin(self._frontier) as admin:
                return self._send_until_ended(admin)
            if self._unsent and self._unsent[0].ended:
                return None
        return None

    def _send_until_ended(self, admin: Admin) -> None:
        reads_every_crawl = self._frontier.crawl_id is None
        queue = ReportQueue.of(admin, EVERY_CRAWL if reads_every_crawl else admin.crawl_id)
        due = not queue.can_be_listed()
        if due and reads_every_crawl:
            return  # the topology's own spout would lease them
        while True:
            while self._unsent:
                queue.write(report := self._unsent.popleft(), due=due)
                if report.ended:
                    return
            self._has_work.wait()
            self._has_work.clear()


def _short(text: str) -> str:
    return well_formed(text[:_MAX_TEXT_LENGTH])
