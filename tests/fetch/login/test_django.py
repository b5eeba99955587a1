"""The fetcher against real Django."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.intranet import LOGIN, PAGES, PASSWORD, USER, Intranet
from support.proxies import Proxy
from support.rendering import SEEDED
from support.servers import Fetching

CAUSE = "frontierbolt.cause"


@pytest.fixture
def site():
    with Intranet() as site:
        yield site


def login(url, password=PASSWORD):
    return {
        "frontierbolt.login.url": url + LOGIN,
        "frontierbolt.login.origins": [url],
        "http.basicauth.user": USER,
        "http.basicauth.password": password,
        "fetcher.threads.per.queue": 8,
    }


def pages(site):
    return [f"{site.url}/page/{number}/" for number in range(PAGES)]


def are_private(results):
    return [b"For ada" in result.body for result in results] == [True] * len(results)


def test_waiting_requests_share_each_login(site):
    with Fetching(login(site.url)) as fetcher:
        for logins in 1, 2, 3:
            assert are_private(fetcher.get_all(pages(site)))
            assert site.logins == logins
            site.end_sessions()
    assert not site.authorizations


def test_a_wrong_password_is_sent_once_by_all_tasks_and_their_successors(site, tmp_path):
    config = login(site.url, "wrong-s3cret") | {"frontierbolt.crashes.dir": str(tmp_path)}
    alerts = []

    def task(_):
        with Fetching(config, alert=alerts.append) as fetcher:
            results = fetcher.get_all(pages(site))
            fetcher.skipped_seconds += 3600
            return [*results, fetcher.get(site.url)]

    with ThreadPoolExecutor(2) as threads:
        results = [result for each in threads.map(task, range(3)) for result in each]

    assert site.logins == 1
    assert {result.metadata[CAUSE][0] for result in results} == {"login"}
    assert len(alerts) == 3 and all("was refused" in alert for alert in alerts)
    assert "s3cret" not in f"{alerts}{results}{[file.read_text() for file in tmp_path.iterdir()]}"


def test_a_page_for_other_users_is_an_error_and_needs_no_login(site):
    with Fetching(login(site.url)) as fetcher:
        results = fetcher.get_all([f"{site.url}/staff/{number}/" for number in range(4)])
        assert are_private(fetcher.get_all(pages(site)))
    assert {(r.status, *r.metadata[CAUSE]) for r in results} == {("ERROR", "off_limits")}
    assert site.logins == 1


@pytest.mark.parametrize(
    ("link", "status", "logins"), [("/logout/", "REDIRECTION", 2), ("/bye/", "ERROR", 3)]
)
def test_a_logout_link_causes_no_loop(site, link, status, logins):
    with Fetching(login(site.url)) as fetcher:
        assert fetcher.get(site.url + link).status == status
        assert are_private(fetcher.get_all(pages(site)))
    assert site.logins == logins


def test_the_sites_own_forms_and_redirects_are_recorded(site, tmp_path):
    config = {"frontierbolt.cookies.file": str(site.write_cookies(tmp_path / "cookies.txt"))}
    paths = [LOGIN, f"{LOGIN}?next=/page/1/", "/password/", LOGIN[:-1], "/page/1"]
    with Fetching(config) as fetcher:
        results = fetcher.get_all([site.url + path for path in paths])
    assert [result.status for result in results] == ["FETCHED"] * 3 + ["REDIRECTION"] * 2


def test_the_login_goes_through_the_proxy(site):
    url = "http://intranet.test"
    with Proxy({"intranet.test:80": site}, socks=True) as proxy:
        config = login(url) | {"http.proxy": f"socks5h://{proxy.address}"}
        with Fetching(config) as fetcher:
            result = fetcher.get(f"{url}/page/1/", {"frontierbolt.private": ["intranet.test"]})
    assert are_private([result])


def test_the_browser_shares_the_session(site):
    with Fetching(login(site.url) | {"frontierbolt.render": True}) as fetcher:
        first = fetcher.get(f"{site.url}/drawn/", dict(SEEDED))
        site.end_sessions()
        assert are_private([first, fetcher.get(f"{site.url}/drawn/", dict(SEEDED))])
    assert site.logins == 2
