"""Tasks' reports in the frontier, on every frontier at hand."""

from frontierbolt.client.admin import REPORTS_CRAWL_ID
from frontierbolt.client.reports import forget_reports, read_reports
from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from support.commands import can_list
from support.reports import admin_of, publish, report, unlistable_frontier  # noqa: F401


def test_each_task_has_one_report_however_often_it_writes(frontier):
    publish(frontier, *(report(task, at=at) for at in range(20) for task in (1, 2)))
    with admin_of(frontier) as admin:
        assert sorted((each.task, each.at) for each in read_reports(admin)) == [(1, 19), (2, 19)]
        stored = admin.for_crawl(REPORTS_CRAWL_ID).stats(admin.crawl_id)
        assert (stored.scheduled, stored.completed) == (2, 0)
        assert read_reports(admin.for_crawl(f"{admin.crawl_id}-other")) == []
        forget_reports(admin)
        assert read_reports(admin) == []


def test_reports_are_not_counted_listed_or_served(frontier):
    publish(frontier, report())
    with admin_of(frontier) as admin:
        assert not any(admin.stats())
        assert REPORTS_CRAWL_ID not in admin.crawls()
        assert admin.queues() == []
    if can_list(frontier):
        assert list(frontier.stub.GetURLs(pb.GetParams(crawlID=REPORTS_CRAWL_ID))) == []


def test_a_frontier_that_cannot_list_can_be_read_again_and_again(unlistable_frontier):  # noqa: F811
    publish(unlistable_frontier, report(1), report(2))
    with admin_of(unlistable_frontier) as admin:
        assert len(read_reports(admin)) == len(read_reports(admin)) == 2
