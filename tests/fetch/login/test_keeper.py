"""What the fetcher does at a wall, on scripted sites."""

import re

import pytest

from frontierbolt.errors import SettingsError
from frontierbolt.fetch.credentials import Credentials
from frontierbolt.settings.access import AccessSettings
from frontierbolt.storm.crawl_defaults import with_defaults
from support.rendering import SEEDED
from support.servers import ROBOTS, Fetching, Site, gaps, in_turn, reply

FIELDS = "<input name=u><input type=password name=p>"
TO_FORM = reply(302, Location="/gate")
WELCOME = reply(302, Location="/home", Set_Cookie="id=1")


def form(action="/check", status=200):
    return reply(status, f"<form method=post action='{action}'>{FIELDS}</form>")


def token(site):
    return {"http.custom.headers": ["X-Key: s3cret"], "frontierbolt.login.origins": [site.url]}


def login(site):
    return {
        "frontierbolt.login.url": f"{site.url}/gate",
        "frontierbolt.login.origins": [site.url],
        "http.basicauth.user": "me",
        "http.basicauth.password": "s3cret",
    }


def cause(result):
    return result.metadata.get("frontierbolt.cause", [None])[0]


def posts(site):
    return [visit for visit in site.requests if visit.method == "POST"]


def private(site, answer=TO_FORM, name="Cookie"):
    """A route that gives `answer` unless the request has this header."""
    return lambda: reply(body="private") if name in site.requests[-1].headers else answer


def test_a_chain_through_a_sign_on_host_locks_the_site_until_the_page_is_back():
    alerts = []
    with Site({"/gate": form()}, host="127.0.0.2") as sign_on, Site() as site:
        sign_on.routes["/start"] = reply(302, Location="/gate?ticket=s3cret")
        sign_on.routes["/gate?ticket=s3cret"] = form()
        site.routes["/a"] = reply(302, Location=f"{sign_on.url}/start")
        config = token(site) | {"frontierbolt.private.allow": "127.0.0.1"}
        with Fetching(config, alert=alerts.append) as fetcher:
            earlier = {"protocol.etag": ["1"]}
            results = [fetcher.get(site.url + path, dict(earlier)) for path in ("/a", "/b")]
            (waiting,) = fetcher.metrics.waiting_hosts()
            assert (fetcher.figure("login_up"), waiting.cause) == (0, "login")
            assert site.paths == [ROBOTS, "/a"]

            del site.routes["/a"]
            fetcher.skipped_seconds += 60
            assert fetcher.get(f"{site.url}/b").status == "FETCHED"
            assert fetcher.figure("login_up") == 1

    for result in results:
        assert (cause(result), result.metadata["frontierbolt.postponed"]) == ("login", alerts)
        assert result.metadata["protocol.etag"] == ["1"] and "_redirTo" not in result.metadata
    assert f"{site.url}/a leads to the login form at {sign_on.url}/gate, so" in alerts[0]
    assert sign_on.paths == [ROBOTS, "/start", "/gate?ticket=s3cret"]
    assert not any("X-Key" in visit.headers for visit in sign_on.requests)


@pytest.mark.parametrize(
    "answer", [TO_FORM, form(), form(status=401), form(status=403)], ids=range(4)
)
def test_only_a_site_with_credentials_has_walls(answer, tmp_path):
    (jar := tmp_path / "jar").write_text(
        "127.0.0.1\tFALSE\t/\tFALSE\t1\tid\texpired\nb.test\tFALSE\t/\tFALSE\t0\tid\t1\n"
    )
    with Site({"/a": answer, "/gate": form()}) as site, Site() as other:
        ignoring = token(site) | {"frontierbolt.login.ignore": "/a$"}
        cookies = {"frontierbolt.cookies.file": str(jar)}
        causes = []
        for config in {}, token(other), ignoring, token(site), cookies:
            assert "/gate" not in site.paths or len(causes) > 3
            with Fetching(config) as fetcher:
                causes.append(cause(fetcher.get(f"{site.url}/a")) == "login")
    assert causes == [False, False, False, True, True]


def test_a_header_that_logs_nobody_in_is_not_a_credential():
    with Site({"/a": TO_FORM, "/gate": form()}) as site:
        headers = {"http.custom.headers": ["Accept-Language: de", "From: me@a.test"]}
        with Fetching(token(site) | headers) as fetcher:
            assert fetcher.get(f"{site.url}/a").status == "REDIRECTION"
    assert site.paths == [ROBOTS, "/a"]


@pytest.mark.parametrize("forbidden_by", ["robots", "exclude"])
def test_a_form_that_may_not_be_requested_is_known_by_its_address(forbidden_by):
    with Site({"/a": reply(302, Location="/login")}) as site:
        if forbidden_by == "robots":
            site.routes[ROBOTS] = reply(body="User-agent: *\nDisallow: /login")
        config = token(site) | {
            "frontierbolt.exclude": "login" if forbidden_by == "exclude" else "z"
        }
        with Fetching(config) as fetcher:
            assert cause(fetcher.get(f"{site.url}/a")) == "login"
    assert site.paths == [ROBOTS, "/a"]


def test_an_ordinary_redirects_target_is_requested_once():
    with Site({"/a": reply(302, Location="/b")}) as site, Fetching(token(site)) as fetcher:
        results = [fetcher.get(site.url + path, dict(SEEDED)) for path in ("/a", "/b", "/b")]
    assert [result.status for result in results] == ["REDIRECTION", "FETCHED", "FETCHED"]
    assert results[1].body == results[2].body
    assert site.paths == [ROBOTS, "/a", "/b", "/b"]


@pytest.mark.parametrize("target", ["/a/", "/files/a.PDF?ticket=1"])
def test_a_redirect_that_cannot_be_a_wall_is_left_to_the_frontier(target):
    with Site({"/a": reply(302, Location=target)}) as site, Fetching(token(site)) as fetcher:
        assert fetcher.get(f"{site.url}/a").status == "REDIRECTION"
    assert site.paths == [ROBOTS, "/a"]


def test_another_sites_page_is_requested_once_for_all_redirects_to_it():
    with Site() as site, Site(host="127.0.0.2") as other, Fetching(token(site)) as fetcher:
        site.routes = dict.fromkeys(["/a", "/b"], reply(302, Location=f"{other.url}/x"))
        assert [fetcher.get(site.url + path).status for path in site.routes] == ["REDIRECTION"] * 2
    assert other.paths == [ROBOTS, "/x"]


def test_a_long_delay_is_kept_before_a_redirects_target(monkeypatch):
    monkeypatch.setattr("frontierbolt.fetch.login.visit._HURRIED_GAP_SECONDS", 0)
    routes, delay = {"/a": reply(302, Location="/b")}, {"fetcher.server.delay": 0.1}
    with Site(routes) as site, Fetching(token(site) | delay) as fetcher:
        fetcher.get(f"{site.url}/a")
    assert site.paths == [ROBOTS, "/a", "/b"]
    assert min(gaps(site)) > 0.09


@pytest.mark.parametrize("path", ["/login", "/authorize?client_id=1", "/logout"])
def test_the_redirect_of_a_sign_on_itself_is_left_to_the_frontier(path):
    with Site({path: reply(302, Location="/?ticket=1")}) as site, Fetching(token(site)) as fetcher:
        assert fetcher.get(site.url + path).status == "REDIRECTION"
    assert site.paths == [ROBOTS, path]


def test_a_sign_on_that_lets_us_back_in_gives_the_page():
    with Site({"/sso": reply(302, Location="/a", Set_Cookie="id=1")}) as site:
        site.routes["/a"] = private(site, reply(302, Location="/sso"))
        with Fetching(token(site) | {"http.use.cookies": True}) as fetcher:
            assert fetcher.get(f"{site.url}/a").body == b"private"


def test_a_login_page_with_any_address_is_a_page_while_the_session_works():
    with Site({"/gate": form()}) as site:
        site.routes["/a"] = private(site, name="X-Key")
        with Fetching(token(site)) as fetcher:
            results = [fetcher.get(site.url + path) for path in ("/a", "/b", "/gate")]
    assert [result.status for result in results] == ["FETCHED"] * 3


def test_a_login_is_sent_as_a_browser_would_and_keeps_the_delay():
    with Site({"/gate": form(), "/check": reply(307, Location="/2"), "/2": WELCOME}) as site:
        site.routes["/a"] = private(site)
        with Fetching(login(site) | {"fetcher.server.delay": 0.05}) as fetcher:
            assert fetcher.get(f"{site.url}/a").body == b"private"
    assert site.paths == [ROBOTS, "/gate", "/check", "/2", "/home", "/a"]
    assert min(gaps(site)) > 0.045
    for post in posts(site):
        assert post.body == b"u=me&p=s3cret"
        assert (post.headers["Origin"], post.headers["Referer"]) == (site.url, f"{site.url}/gate")


def test_the_password_goes_to_no_other_origin():
    with Site() as site, Site() as other:
        for routes in (
            {"/gate": form(f"{other.url}/check")},
            {"/gate": form(), "/check": reply(307, Location=other.url)},
        ):
            site.routes, alerts = routes, []
            with Fetching(login(site), alert=alerts.append) as fetcher:
                assert cause(fetcher.get(f"{site.url}/a")) == "login"
            assert f"would send the password to {other.url}," in alerts[0]
    assert not other.requests


@pytest.mark.parametrize(
    ("routes", "attempts", "message"),
    [
        ({"/gate": reply(404)}, 0, "answers HTTP 404"),
        ({"/gate": reply(body="<div id=root>")}, 0, "no form with one password field"),
        ({"/gate": reply(body=f"<form>{FIELDS}")}, 0, "not one that is posted"),
        ({"/gate": TO_FORM}, 0, "redirects without end"),
        ({"/check": form()}, 1, "the form again"),
        ({"/check": reply(302, Location="/gate", Set_Cookie="flash=1")}, 1, "the form again"),
        ({"/check": reply(401)}, 1, "HTTP 401"),
        ({"/check": reply(500)}, 1, "HTTP 500"),
        ({"/check": [b"nonsense"]}, 1, "got no answer"),
        ({"/check": reply(body="Wrong.")}, 1, "even after logging in"),
        ({"/check": reply(body="Wrong.", Set_Cookie="flash=1")}, 1, "even after logging in"),
        ({"/check": WELCOME, "/home": reply(body="<form><input name=code>")}, 1, "even after"),
    ],
)
def test_a_login_that_fails_is_not_repeated(routes, attempts, message):
    alerts = []
    with (
        Site({"/gate": form(), "/a": TO_FORM} | routes) as site,
        Fetching(login(site), alert=alerts.append) as fetcher,
    ):
        for _ in range(3):
            assert cause(fetcher.get(f"{site.url}/a")) == "login"
            fetcher.skipped_seconds += 3600
    assert len(posts(site)) == attempts
    assert message in alerts[0] and "s3cret" not in f"{alerts}{site.paths}"


@pytest.mark.parametrize("path", ["/gate", "/check"])
def test_a_login_waits_for_a_site_that_is_down(path):
    alerts = []
    with Site({"/gate": form(), "/check": WELCOME}) as site:
        site.routes |= {"/a": private(site), path: in_turn(reply(503), site.routes[path])}
        with Fetching(login(site), alert=alerts.append) as fetcher:
            assert cause(fetcher.get(f"{site.url}/a")) == "unreachable"
            fetcher.skipped_seconds += 3600
            assert fetcher.get(f"{site.url}/a").body == b"private"
    assert not alerts


def test_a_gateways_own_login_does_not_hide_the_end_of_the_session():
    with Site({"/gate": form(), "/check": WELCOME}) as site:
        site.routes["/home"] = private(site, name="X-Key")
        site.routes["/a"] = lambda: reply(body="private") if len(posts(site)) > 1 else TO_FORM
        with Fetching(login(site) | token(site)) as fetcher:
            assert fetcher.get(f"{site.url}/a").body == b"private"


def test_a_form_in_place_of_the_page_leads_to_a_new_login():
    with Site({"/gate": form(), "/check": WELCOME}) as site:
        site.routes["/a"] = in_turn(reply(body="one"), form(), reply(body="two"))
        with Fetching(login(site)) as fetcher:
            assert [fetcher.get(f"{site.url}/a").body for _ in range(2)] == [b"one", b"two"]
    assert len(posts(site)) == 2


@pytest.mark.parametrize(
    ("url", "user", "message"),
    [
        ("https://a.test/login", "", "needs --user"),
        ("https://b.test/login", "me", "--login is at https://b.test"),
        ("http://a.test/login", "me", "--login is at http://a.test"),
        ("/login", "me", "such as https://"),
        ("https://me:s3cret@a.test/login", "me", "with no password"),
    ],
)
def test_a_login_that_cannot_work_is_refused_at_the_start(url, user, message):
    config = {"frontierbolt.login.url": url, "frontierbolt.login.origins": "https://a.test"}
    with pytest.raises(SettingsError, match=message) as raised:
        Credentials(AccessSettings.read(config | {"http.basicauth.user": user}))
    assert "s3cret" not in str(raised.value)


def test_a_crawl_that_logs_in_excludes_logout_links():
    chosen = {"frontierbolt.login.url": "https://a.test/login", "frontierbolt.exclude": ["z"]}
    own, logout = with_defaults(with_defaults(chosen))["frontierbolt.exclude"]
    leaving = ["/logout", "/a/Log-Off/?x", "/users/sign_out", "/logout.php", "/w?action=logout&n=1"]
    staying = ["/blog/logout-tips", "/docs/logout/intro", "/catalogout", "/sign-off"]
    assert own == "z" and [path for path in leaving + staying if re.search(logout, path)] == leaving
    assert with_defaults(chosen | {"frontierbolt.login.logout": ""})["frontierbolt.exclude"] == [
        "z"
    ]
