"""The politeness cases, all in one crawl on real Storm."""

import time
from collections import Counter
from contextlib import ExitStack

import pytest

from support.crawls import records, run
from support.servers import ROBOTS, Site, dripping, gaps, in_turn, reply


def linking(count):
    return reply(body="".join(f'<a href="/{number}">link</a>' for number in range(count)))


def slowly():
    time.sleep(5)
    return reply()


@pytest.mark.slow
@pytest.mark.storm
def test_difficult_hosts_are_crawled_politely_and_hold_up_nobody(tmp_path):
    routes = [
        {"/": linking(200)},
        {"/": linking(12)} | {f"/{number}": slowly for number in range(12)},
        {"/": linking(5), "/0": in_turn(reply(429, Retry_After=35), reply())},
        {"/": linking(2), ROBOTS: reply(body="User-agent: *\nCrawl-delay: 45.5")},
        {"/": linking(3), "/0": dripping(seconds=1)},
        {"/": linking(2), ROBOTS: in_turn(reply(500), reply(503), reply(404))},
    ]
    with ExitStack() as stack:
        sites = [
            stack.enter_context(Site(each, host=f"127.0.0.{number}"))
            for number, each in enumerate(routes, 1)
        ]
        seeds = [f"{site.url}/" for site in sites]
        run("crawl", *seeds, "--dir", tmp_path, "--delay", 0, "--set", "http.timeout=15000")
    fast, slow, overloaded, paced, dripper, flaky = sites

    written = records(tmp_path)
    expected = dict.fromkeys(seeds, "FETCHED")
    for site, count in zip(sites, (200, 12, 5, 2, 3, 2), strict=True):
        expected |= {f"{site.url}/{number}": "FETCHED" for number in range(count)}
    expected[f"{dripper.url}/0"] = "ERROR"
    assert {record["url"]: record["status"] for record in written} == expected
    assert len(written) == len(expected)

    visits = sum((site.visits() for site in sites), Counter())
    repeated = {url: count for url, count in visits.items() if count > 1}
    assert repeated == {f"{overloaded.url}/0": 2, f"{dripper.url}/0": 3}

    assert fast.requests[-1].at < slow.requests[len(slow.requests) // 2].at
    assert gaps(overloaded)[overloaded.paths.index("/0")] >= 35
    assert min(gaps(paced)[1:]) >= 45.5
    assert flaky.paths[:4] == [ROBOTS, ROBOTS, ROBOTS, "/"]
