"""Who gets the user's headers and logins, and where they must not appear."""

import time
from base64 import b64encode

import pytest

from frontierbolt.errors import SettingsError
from frontierbolt.fetch.credentials import Credentials
from frontierbolt.settings.access import AccessSettings
from support.digest import CHALLENGE, is_digest_of
from support.servers import ROBOTS, Fetching, Site, reply

ORIGINS = "frontierbolt.login.origins"
LOGINS = "frontierbolt.login.credentials"
SECRETS = {
    "http.custom.headers": ["X-Key: s3cret-key"],
    "http.basicauth.user": "me",
    "http.basicauth.password": "s3cret:é",
}


def basic(login):
    return f"Basic {b64encode(login.encode()).decode()}"


def headers_for(origin, config):
    return Credentials(AccessSettings.read(config)).headers_for(origin)


@pytest.mark.parametrize(
    ("given", "origin", "sent"),
    [
        ("HTTPS://A.test:443/docs/", "https://a.test", True),
        ("http://a.test", "https://a.test", True),
        ("*", "http://b.test", True),
        ("https://a.test", "http://a.test", False),
        ("https://a.test", "https://a.test:8443", False),
        ("http://a.test:8080", "https://a.test", False),
        ("https://a.test", "https://www.a.test", False),
        ("https://a.test", "https://a.test.b.test", False),
    ],
)
def test_secrets_go_to_their_origin_and_to_its_https_form(given, origin, sent):
    expected = {"Authorization": basic("me:s3cret:é"), "X-Key": "s3cret-key"} if sent else {}
    assert headers_for(origin, SECRETS | {ORIGINS: given}) == expected


def test_each_origin_may_have_its_own_login():
    config = {LOGINS: ["https://b:2@a.test/x", "http://a:p%40ss@a.test", "http://token@c.test"]}
    origins = ["http://a.test", "https://a.test", "https://c.test", "http://d.test"]
    sent = [headers_for(origin, config).get("Authorization") for origin in origins]
    assert sent == [basic("a:p@ss"), basic("b:2"), basic("token:"), None]


def test_stormcrawlers_hosts_get_the_user_over_https_only():
    config = {"http.basicauth.user": "me", "http.basicauth.hosts": "A.test"}
    origins = ["https://a.test:8443", "http://a.test", "https://b.test"]
    assert [bool(headers_for(origin, config)) for origin in origins] == [True, False, False]


def test_both_forms_of_a_header_are_read_and_repeats_are_joined():
    lines = ["A=b: c", "Cookie: x=1", "cookie:y=2", "Empty:"]
    sent = headers_for("http://a.test", {"http.custom.headers": lines, ORIGINS: "*"})
    assert sent == {"A": "b: c", "Cookie": "x=1; y=2", "Empty": ""}


@pytest.mark.parametrize(
    ("config", "named"),
    [
        (SECRETS, ORIGINS),
        ({"http.custom.headers": "Bearer s3cret"}, "Name: value"),
        ({"http.custom.headers": "A: s3cret\r\nB: c"}, "one line"),
        ({ORIGINS: "a.test"}, "https://"),
        ({LOGINS: "s3cret"}, "user:password@"),
        ({LOGINS: "ftp://me:s3cret@a.test"}, "ftp://a.test"),
        ({"http.proxy": "ftp://me:s3cret@a.test"}, "socks5h://"),
    ],
)
def test_a_bad_setting_is_explained_without_its_secret(config, named):
    with pytest.raises(SettingsError, match=named) as raised:
        headers_for("http://a.test", config)
    assert "s3cret" not in str(raised.value)


def test_robots_txt_gets_the_secrets_and_the_site_that_it_redirects_to_does_not(fetching):
    with Site() as site, Site() as other, fetching(SECRETS | {ORIGINS: site.url}) as fetcher:
        site.routes[ROBOTS] = reply(302, Location=f"{other.url}/rules")
        fetcher.get_all([site.url, other.url])
    assert [visit.headers["X-Key"] for visit in site.requests] == ["s3cret-key"] * 2
    assert "/rules" in other.paths
    assert not any(visit.headers.keys() & {"X-Key", "Authorization"} for visit in other.requests)


def test_a_given_header_replaces_a_default_one():
    config = {"http.custom.headers": ["user-agent: Mine", "accept: a/b", "X-Empty:"], ORIGINS: "*"}
    with Site() as site, Fetching(config | {"frontierbolt.warc": True}) as fetcher:
        (head,) = fetcher.get(site.url).metadata["protocol._request.headers_"]
    sent = {name.lower(): value for name, value in site.requests[-1].headers.items()}
    assert (sent["user-agent"], sent["accept"], sent["x-empty"]) == ("Mine", "a/b", "")
    assert head.lower().count("user-agent") == 1


def test_no_secret_reaches_the_metadata_or_the_archived_heads():
    def prepare(request):
        request.headers["X-Token"] = "s3cret-token"
        request.url += "?key=s3cret"

    config = SECRETS | {ORIGINS: "*", "frontierbolt.warc": True, "http.use.cookies": True}
    config |= {"frontierbolt.fetcher.headers": "*"}
    routes = {"/?key=s3cret": reply(Set_Cookie="id=s3cret-id", X_Key="s3cret-key")}
    with Site(routes) as site, Fetching(config, prepare=prepare) as fetcher:
        fetcher.get(site.url)
        metadata = fetcher.get(site.url).metadata
    assert site.requests[-1].headers["Cookie"] == "id=s3cret-id"
    assert "s3cret" not in str(metadata) and "Basic" not in str(metadata)
    assert "Authorization: (hidden)\r\n" in metadata["protocol._request.headers_"][0]
    assert metadata["protocol.set-cookie"] == ["(hidden)"]


def test_the_hook_wins_over_the_settings_and_gets_no_metadata_for_another_site():
    async def prepare(request):
        request.headers["x-key"] = request.metadata.get("key", ["none"])[0]

    with Site() as site, Site() as other:
        site.routes[ROBOTS] = reply(302, Location=f"{other.url}/rules")
        with Fetching(SECRETS | {ORIGINS: site.url}, prepare=prepare) as fetcher:
            fetcher.get(site.url, {"key": ["mine"]})
    sent = [visit.headers["x-key"] for visit in site.requests + other.requests]
    assert sent == ["mine", "mine", "none"]


def test_a_line_break_from_the_hook_adds_no_header():
    def prepare(request):
        request.headers["X-Key"] = "s3cret\r\nX-More: b"

    with Site() as site, Fetching({"http.robots.file.skip": True}, prepare=prepare) as fetcher:
        metadata = fetcher.get(site.url).metadata
    assert metadata["error.message"] == ["the request header 'X-Key' is not one valid line"]
    assert site.paths == []


def digest_site(login):
    def answer():
        visit = site.requests[-1]
        if is_digest_of(login, "GET", visit.headers.get("Authorization")):
            time.sleep(0.15)  # longer than the crawler waits for the body of an error
            return reply(body="staff only")
        return reply(401, "who are you?", WWW_Authenticate=CHALLENGE)

    site = Site({"/a": answer, "/b?c": answer})
    return site


def test_digest_is_remembered_for_the_site_and_goes_to_no_other():
    with (
        digest_site("me:s3cret:é") as site,
        digest_site("me:s3cret:é") as other,
        Fetching(SECRETS | {ORIGINS: site.url}) as fetcher,
    ):
        bodies = [fetcher.get(site.url + path).body for path in ("/a", "/b?c")]
        refused = fetcher.get(f"{other.url}/a")
    assert bodies == [b"staff only"] * 2
    assert "Basic" not in str(site.requests[2:])
    assert refused.metadata["error.message"] == ["HTTP 401"]
    assert "uthorization" not in str(other.requests)


def test_a_wrong_password_for_digest_is_a_401():
    with digest_site("me:other") as site, Fetching(SECRETS | {ORIGINS: site.url}) as fetcher:
        assert fetcher.get(f"{site.url}/a").metadata["error.message"] == ["HTTP 401"]
    assert site.paths.count("/a") == 3


@pytest.mark.parametrize(
    ("offered", "named"), [("NTLM", True), ("Negotiate, NTLM", True), ("NTLM, Basic", False)]
)
def test_a_login_that_is_not_supported_is_named(offered, named):
    routes = {"/": reply(401, WWW_Authenticate=offered)}
    with Site(routes) as site, Fetching(SECRETS | {ORIGINS: site.url}) as fetcher:
        (message,) = fetcher.get(site.url).metadata["error.message"]
    assert message.endswith("NTLM, which is not supported") is named
