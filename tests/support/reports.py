"""Tasks' reports, written as a task would write them."""

import time

import grpc
import pytest

from frontierbolt.client.admin import Admin
from frontierbolt.client.reports import ReportQueue, TaskReport
from frontierbolt.embedded.service import FrontierService
from frontierbolt.settings.frontier import FrontierSettings


def admin_of(frontier):
    return Admin(FrontierSettings(address=(frontier.address,), crawl_id=frontier.crawl_id))


def report(task=1, component="spout", *, age=0, **fields):
    usual = {
        "topology": "crawl",
        "topology_id": "crawl-1",
        "host": "worker1",
        "started_at": time.time() - 3600,
        "at": time.time() - age,
    }
    return TaskReport(component=component, task=task, **usual | fields)


def publish(frontier, *reports):
    with admin_of(frontier) as admin:
        queue = ReportQueue.of(admin, admin.crawl_id)
        for each in reports:
            queue.write(each, due=not queue.can_be_listed())


@pytest.fixture
def unlistable_frontier(no_bulk_service, monkeypatch, request):
    """A frontier that, like a sharded one, shows a URL only by serving it."""

    async def refuse(self, request, context):
        await context.abort(grpc.StatusCode.UNIMPLEMENTED, "")

    for call in "ListURLs", "GetURLStatus":
        monkeypatch.setattr(FrontierService, call, refuse)
    return request.getfixturevalue("embedded_frontier")
