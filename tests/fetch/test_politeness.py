"""robots.txt, delays and pauses, as real servers see them."""

import socket
import threading
import time
from email.utils import formatdate

import pytest

from frontierbolt.fetch.turns import Abandoned
from support.crawls import until
from support.servers import (
    ROBOTS,
    Fetching,
    Site,
    closed_port,
    dripping,
    gaps,
    held_until,
    in_turn,
    reply,
    seconds_until_due,
)

RULES = "User-agent: *\nDisallow: /no\n"
POSTPONED = "frontierbolt.postponed"
BLOCKED_UNTIL = "frontierbolt.blocked.until"
DELAY = 0.15


def pages(site, count):
    return [f"{site.url}/{number}" for number in range(count)]


def test_robots_txt_is_fetched_once_for_all_who_wait_and_obeyed():
    config = {"fetcher.threads.per.queue": 8}
    with Site({ROBOTS: reply(body=RULES)}) as site, Fetching(config) as fetcher:
        *others, refused = fetcher.get_all([*pages(site, 20), f"{site.url}/no"])
    assert {result.status for result in others} == {"FETCHED"}
    assert (refused.status, refused.metadata["error.cause"]) == ("ERROR", ["robots.txt"])
    assert site.paths.count(ROBOTS) == 1
    assert "/no" not in site.paths


@pytest.mark.parametrize("at_once", [1, 8])
def test_a_seed_and_another_page_of_its_site_share_one_robots_txt(at_once):
    release, config = threading.Event(), {"fetcher.threads.per.queue": at_once}
    with Site({ROBOTS: held_until(release, reply(404))}) as site, Fetching(config) as fetcher:
        seed = fetcher.start(f"{site.url}/a", {"frontierbolt.private": ["127.0.0.1"]})
        other = fetcher.start(f"{site.url}/b")
        until(lambda: site.paths, "the request for robots.txt")
        fetcher.figure("robots.fetched")  # by now, the loop has started both
        release.set()
        assert [each.result(60).status for each in (seed, other)] == ["FETCHED"] * 2
        assert fetcher.figure("robots.fetched") == 1
    assert site.paths.count(ROBOTS) == 1


def test_a_seed_is_not_refused_for_waiting_on_a_page_that_may_not_reach_its_address():
    release, config = threading.Event(), {"frontierbolt.private.allow": None}

    def look_up():
        release.wait(60)
        return "127.0.0.1"

    with Site() as site, Fetching(config, {"inside.test": look_up}) as fetcher:
        url = site.url.replace("127.0.0.1", "inside.test")
        other = fetcher.start(f"{url}/b")
        seed = fetcher.start(f"{url}/a", {"frontierbolt.private": ["inside.test"]})
        fetcher.figure("robots.fetched")  # by now, the loop has started both
        release.set()
        assert [each.result(60).status for each in (other, seed)] == ["ERROR", "FETCHED"]
    assert site.paths == [ROBOTS, "/a"]


def test_robots_txt_is_read_again_when_it_is_old():
    with Site({ROBOTS: in_turn(reply(404), reply(body=RULES))}) as site, Fetching() as fetcher:
        statuses = []
        for hours in 0, 5.9, 6.1:
            fetcher.skipped_seconds = hours * 3600
            statuses.append(fetcher.get(f"{site.url}/no").status)
    assert statuses == ["FETCHED", "FETCHED", "ERROR"]


@pytest.mark.parametrize(
    ("code", "config", "status"),
    [
        *((code, {}, "FETCHED") for code in (401, 403, 404, 410)),
        (403, {"http.robots.403.allow": False}, "ERROR"),
        (200, {"http.robots.file.skip": True}, "FETCHED"),
    ],
)
def test_a_missing_robots_txt_allows(code, config, status):
    with Site({ROBOTS: reply(code, RULES)}) as site, Fetching(config) as fetcher:
        assert fetcher.get(f"{site.url}/no").status == status


def test_rules_for_the_configured_names_apply():
    rules = "User-agent: mine\nDisallow: /0\nUser-agent: alias\nDisallow: /1\n"
    config = {"http.agent.name": "Mine", "http.robots.agents": "other, Alias"}
    with Site({ROBOTS: reply(body=rules)}) as site, Fetching(config) as fetcher:
        fetcher.get_all(pages(site, 3))
    assert site.paths == [ROBOTS, "/2"]


@pytest.mark.parametrize(("redirects", "status"), [(5, "ERROR"), (6, "FETCHED")])
def test_robots_txt_is_followed_through_five_redirects(redirects, status):
    with Site() as site, Site(host="127.0.0.2") as other, Fetching() as fetcher:
        site.routes[ROBOTS] = reply(301, Location=f"{other.url}/1")
        other.routes = {f"/{n}": reply(302, Location=n + 1) for n in range(1, redirects)}
        other.routes[f"/{redirects}"] = reply(body=RULES)
        assert fetcher.get(f"{site.url}/no").status == status
    assert len(other.paths) == 5


@pytest.mark.parametrize(
    ("answer", "reason"),
    [(reply(500), "HTTP 500"), (reply(429), "HTTP 429"), (dripping(), "no complete answer")],
    ids=["500", "429", "dripping"],
)
def test_an_unreachable_robots_txt_postpones_the_site_until_it_is_back(answer, reason):
    config = {"http.timeout": 1000, "frontierbolt.unreachable.pause.secs": 100}
    with Site({ROBOTS: answer}) as site, Fetching(config) as fetcher:
        for result in [*fetcher.get_all(pages(site, 3)), fetcher.get(site.url)]:
            assert result.status == "FETCH_ERROR"
            assert f"robots.txt is unreachable: {reason}" in result.metadata[POSTPONED][0]
            assert 60 < seconds_until_due(result.metadata) <= 111
        assert set(site.paths) == {ROBOTS}
        assert fetcher.figure("hosts_unreachable") == 1
        site.routes.clear()
        fetcher.skipped_seconds = 120
        recovered = fetcher.get(site.url, result.metadata)
    assert recovered.status == "FETCHED"
    assert not recovered.metadata.keys() & {POSTPONED, "status.store.as.is.with.nextfetchdate"}


def test_the_pause_for_a_refused_connection_starts_short_and_grows():
    with closed_port() as port, Fetching({"urlfrontier.backoff.jitter": 0}) as fetcher:
        for expected in 2, 4, 8, 16:
            metadata = fetcher.get(f"http://127.0.0.1:{port}/").metadata
            assert metadata[POSTPONED] == ["robots.txt is unreachable: connection refused"]
            assert expected - 1 < seconds_until_due(metadata) <= expected + 1
            fetcher.skipped_seconds += expected


def test_an_unknown_host_is_postponed():
    with Fetching() as fetcher:
        assert "name was not found" in fetcher.get("http://a.test/").metadata[POSTPONED][0]


def test_a_connection_that_is_never_accepted_is_the_sites_fault():
    config = {"http.timeout": 2000, "http.robots.file.skip": True}
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full, Fetching(config) as fetcher:
        with socket.create_connection(full.getsockname()):  # fills the backlog
            result = fetcher.get("http://{}:{}/".format(*full.getsockname()))
        assert result.metadata[POSTPONED] == ["the site is unreachable: connection timed out"]


def test_a_dead_port_does_not_hold_up_the_rest_of_its_host():
    config = {"frontierbolt.unreachable.pause.secs": 1000}
    with closed_port() as port, Site() as site, Fetching(config) as fetcher:
        assert BLOCKED_UNTIL not in fetcher.get(f"http://127.0.0.1:{port}/").metadata
        assert fetcher.get(site.url).status == "FETCHED"


def test_a_site_that_goes_down_costs_its_pages_no_attempts():
    closing = {ROBOTS: reply(404, Connection="close"), "/": reply(Connection="close")}
    with Fetching() as fetcher:
        with Site(closing) as site:
            assert fetcher.get(site.url).status == "FETCHED"
        reasons = [result.metadata[POSTPONED] for result in fetcher.get_all(pages(site, 3))]
    assert reasons == [["the site is unreachable: connection refused"]] * 3


@pytest.mark.parametrize(
    ("spellings", "config"),
    [
        (["bücher.test", "BÜCHER.test", "xn--bcher-kva.test."], {}),
        (["a.example.com", "b.example.com"], {"fetcher.queue.mode": "byDomain"}),
    ],
)
def test_the_delay_holds_across_spellings_and_ports(spellings, config):
    names = dict.fromkeys(["xn--bcher-kva.test", "a.example.com", "b.example.com"], "127.0.0.1")
    config = config | {"fetcher.server.delay": DELAY}
    with Site() as one, Site() as two, Fetching(config, names) as fetcher:
        urls = [f"http://{host}:{one.port}/" for host in spellings]
        results = fetcher.get_all([*urls, f"http://{spellings[0]}:{two.port}/"])
    assert {result.status for result in results} == {"FETCHED"}
    assert min(gaps(one, two)) >= DELAY


def test_the_delay_covers_the_redirects_of_robots_txt():
    with Site() as site, Site(host="127.0.0.2") as other:
        site.routes[ROBOTS] = reply(301, Location="/moved")
        site.routes["/moved"] = reply(301, Location=f"{other.url}/rules")
        with Fetching({"fetcher.server.delay": DELAY}) as fetcher:
            fetcher.get_all([site.url, *pages(other, 2)])
    assert (len(site.paths), len(other.paths)) == (3, 4)
    assert min(gaps(site) + gaps(other)) >= DELAY


@pytest.mark.parametrize(("ours", "theirs"), [(0, DELAY), (DELAY, 0.001)])
def test_the_longer_of_the_two_delays_holds(ours, theirs):
    with Site({ROBOTS: reply(body=f"{RULES}Crawl-delay: {theirs}")}) as site:
        with Fetching({"fetcher.server.delay": ours}) as fetcher:
            results = fetcher.get_all(pages(site, 2))
        assert min(gaps(site)) >= DELAY
    assert "robots.crawl.delay" not in results[0].metadata


def test_a_long_crawl_delay_sends_the_other_urls_back_unfetched():
    config = {"topology.message.timeout.secs": 60}
    robots = reply(body=f"{RULES}Crawl-delay: 45.5")
    with Site({ROBOTS: robots}) as site, Fetching(config) as fetcher:
        results = fetcher.get_all(pages(site, 4))
        assert [result.metadata["robots.crawl.delay"] for result in results] == [["46"]] * 4
        assert len(site.paths) == 2
        for result in (each for each in results if each.status != "FETCHED"):
            assert result.metadata[POSTPONED] == ["robots.txt sets a Crawl-delay of 45.5 s"]
            assert 30 < seconds_until_due(result.metadata) <= 46.5
        fetcher.skipped_seconds = 25
        waiting = fetcher.start(f"{site.url}/next")
        until(lambda: fetcher.figure("hosts_crawl_delayed") == 1, "the gauge", 15)
        fetcher.skipped_seconds = 45.5
        assert waiting.result(30).status == "FETCHED"


def test_urls_beyond_what_the_tuple_timeout_holds_go_back_and_block_the_queue():
    config = {"fetcher.server.delay": 20, "topology.message.timeout.secs": 60}
    with Site() as site, Fetching(config | {"http.robots.file.skip": True}) as fetcher:
        fetcher.get(site.url)
        waiting, surplus = fetcher.start(f"{site.url}/1"), fetcher.get(f"{site.url}/2")
        assert surplus.metadata[POSTPONED] == ["the host is busy"]
        assert int(surplus.metadata[BLOCKED_UNTIL][0]) > float(surplus.metadata["fetch.time"][0])
        assert (fetcher.figure("hosts_delayed"), waiting.done()) == (1, False)


@pytest.mark.parametrize("code", [429, 503])
@pytest.mark.parametrize("form", ["seconds", "date", "none"])
def test_an_overloaded_host_is_paused_at_once_and_others_continue(code, form):
    date = formatdate(time.time() + 600, usegmt=True)
    headers = {"seconds": {"Retry_After": 600}, "date": {"Retry_After": date}, "none": {}}[form]
    config = {"urlfrontier.backoff.base.secs": 600 if form == "none" else 1}
    with Site({"/0": reply(code, **headers)}) as site, Site(host="127.0.0.2") as other:
        with Fetching(config) as fetcher:
            refused, *queued = fetcher.get_all(pages(site, 3))
            assert fetcher.get(other.url).status == "FETCHED"
            assert fetcher.figure("hosts_backing_off") == 1
        assert site.paths == [ROBOTS, "/0"]
    assert POSTPONED not in refused.metadata
    assert 550 < int(refused.metadata[BLOCKED_UNTIL][0]) - time.time() <= 661
    for result in queued:
        assert result.metadata[POSTPONED] == [f"the host answered HTTP {code}"]
        assert 550 < seconds_until_due(result.metadata) <= 661


def test_a_429_at_the_end_of_a_robots_redirect_pauses_the_host_that_gave_it():
    with Site() as site, Site(host="127.0.0.2") as other, Fetching() as fetcher:
        fetcher.get(other.url)
        site.routes[ROBOTS] = reply(301, Location=f"{other.url}/rules")
        other.routes["/rules"] = reply(429, Retry_After=600)
        assert all(POSTPONED in fetcher.get(each.url).metadata for each in (site, other))


@pytest.mark.parametrize(("pauses", "status"), [(False, "FETCHED"), (True, "FETCH_ERROR")])
def test_a_broken_answer_pauses_the_host_only_if_that_is_asked_for(pauses, status):
    config = {"urlfrontier.backoff.on.exceptions": pauses, "urlfrontier.backoff.base.secs": 600}
    with Site({"/0": [b"nonsense\r\n\r\n"]}) as site, Fetching(config) as fetcher:
        assert fetcher.get_all(pages(site, 2))[1].status == status


def test_a_short_pause_is_waited_out():
    with Site({"/0": reply(429, Retry_After=1)}) as site, Fetching() as fetcher:
        assert fetcher.get_all(pages(site, 2))[1].status == "FETCHED"
    assert gaps(site)[1] >= 1


def test_a_slow_host_does_not_starve_a_fast_one():
    release = threading.Event()
    stuck = {f"/{number}": held_until(release, reply()) for number in range(20)}
    config = {"fetcher.threads.number": 4, "fetcher.threads.per.queue": 4}
    with Site(stuck) as slow, Site(host="127.0.0.2") as fast, Fetching(config) as fetcher:
        waiting = [fetcher.start(url) for url in pages(slow, 20)]
        until(lambda: len(slow.paths) == 3, "two requests at once", 30)
        assert {result.status for result in fetcher.get_all(pages(fast, 20))} == {"FETCHED"}
        assert not any(future.done() for future in waiting)
        release.set()
        assert {future.result(30).status for future in waiting} == {"FETCHED"}


def test_a_url_older_than_the_tuple_timeout_is_dropped_unfetched():
    config = {"fetcher.server.delay": 30, "http.robots.file.skip": True}
    with Site() as site, Fetching(config) as fetcher:
        fetcher.get(site.url)
        waiting = fetcher.start(f"{site.url}/late")
        until(lambda: fetcher.figure("hosts_delayed"), "the URL to queue", 15)
        fetcher.skipped_seconds = 121
        with pytest.raises(Abandoned):
            waiting.result(30)
    assert site.paths == ["/"]


def test_sitemaps_are_reported_with_one_url_and_with_its_replay():
    robots = reply(body=f"{RULES}Sitemap: /map.xml")
    with Site({ROBOTS: robots}) as site, Fetching({"sitemap.discovery": True}) as fetcher:
        results = [fetcher.get(site.url + path) for path in ("/no", "/a", "/no")]
    found = [result.metadata.get("fetch.sitemaps") for result in results]
    assert found == [[f"{site.url}/map.xml"], None, [f"{site.url}/map.xml"]]
