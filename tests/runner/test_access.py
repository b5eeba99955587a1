"""Which origins get a crawl's secrets, and what a resumed crawl must be given again."""

import json

import pytest

from frontierbolt.errors import SettingsError
from frontierbolt.fetch.credentials import Credentials
from frontierbolt.runner.access import CrawlAccess, split_secrets
from frontierbolt.runner.settings import to_save
from frontierbolt.seeds import SeedFile, parse_urls
from frontierbolt.settings.access import AccessSettings
from support.commands import run

A, B = "https://a.test", "https://b.test"
USER = {"http.basicauth.user": "s3cret-me", "http.basicauth.password": "s3cret"}
HEADER = {"http.custom.headers": ["X-Key: s3cret"]}
PROXY = {"http.proxy": "http://me:s3cret@proxy.test:1"}
OWN_A, OWN_B = "https://a:s3cret@a.test/x", "https://b:s3cret@b.test"


def last_of(*runs):
    """Make runs of `(given, seeds)` in one folder. Return the last one's origins."""
    saved, needed = {}, {}
    for given, urls in runs:
        access = CrawlAccess(saved | given, given, needed)
        seeds = list(access.watch(parse_urls(urls)))
        access.check()
        conf = saved | given | access.settings()
        saved, needed = to_save(conf), access.to_save()
        assert "s3cret" not in str([saved, needed, seeds])
    credentials = Credentials(AccessSettings.read(conf))
    return [origin for origin in (A, B) if credentials.headers_for(origin)]


@pytest.mark.parametrize(
    ("runs", "origins"),
    [
        ([(USER, [A])], [A]),
        ([({}, [OWN_A, B])], [A]),
        ([(USER, [A, B]), (USER, []), (USER, [])], [A, B]),
        ([(HEADER, [A]), (HEADER, [f"{A}/more", B])], [A, B]),
        ([({}, [OWN_A, B]), (USER, []), (USER, [])], [A]),
        ([(USER, [A]), ({}, [OWN_A])], [A]),
        ([({}, [OWN_A, OWN_B]), ({}, [OWN_B, OWN_A])], [A, B]),
        ([(USER, [A]), ({"http.custom.headers": ["authorization: s3cret"]}, [])], [A]),
        ([(USER | {"frontierbolt.login.origins": [B]}, [A]), (USER, [])], [B]),
        ([(PROXY, [A]), ({"http.proxy": ""}, []), ({}, [])], []),
    ],
)
def test_the_origins_that_get_the_secrets(runs, origins):
    assert last_of(*runs) == origins


@pytest.mark.parametrize(
    ("runs", "advice"),
    [
        ([(USER, [A]), ({}, [])], f"--user USER:PASSWORD for {A}"),
        ([(USER, [A]), ({}, [A])], "--user USER:PASSWORD"),
        ([(USER | HEADER, [A]), (USER, [])], "--header 'X-Key: VALUE'"),
        ([(USER, [A]), (USER, [B])], f"for {A}, with a seed there or with no seeds"),
        ([({}, [OWN_A]), ({}, [])], "--user USER:PASSWORD"),
        ([({}, [OWN_A, OWN_B]), ({}, [OWN_A])], "the seed https://USER:PASSWORD@b.test/"),
        ([({}, [OWN_A, OWN_B]), (USER, [])], "give the seed URLs again"),
        ([({}, [A]), (USER, [])], "give the seed URLs again"),
        ([(PROXY, [A]), ({}, [])], "--proxy http://USER:PASSWORD@proxy.test:1"),
        ([({"sink.token": "s3cret"}, [A]), ({}, [])], "--set sink.token=VALUE"),
    ],
)
def test_a_run_without_a_secret_is_told_what_to_pass(runs, advice):
    with pytest.raises(SettingsError, match=advice):
        last_of(*runs)


def test_logins_in_a_seed_file_are_used_and_never_shown(tmp_path):
    lines = [OWN_A, "https://a:s3cret2@a.test/y", "https://b:p%40s3cret@b.test", "ftp://c:s3cret@c"]
    (path := tmp_path / "seeds.txt").write_text("\n".join(lines))
    access = CrawlAccess({}, {}, {})
    entries = list(map(str, access.watch(SeedFile(path, print))))
    assert "another login" in entries[1] and "only http and https" in entries[3]
    assert "s3cret" not in str(entries)
    logins = ["https://a:s3cret@a.test", "https://b:p%40s3cret@b.test"]
    assert access.settings() == {"frontierbolt.login.credentials": logins}


def test_storm_gets_the_secrets_only_in_its_environment():
    secrets = USER | PROXY | {"topology.environment": {"PGPASSWORD": "s3cret", "TZ": "UTC"}}
    conf, environment = split_secrets(secrets | {"fetcher.server.delay": 0})
    assert "s3cret" not in str(conf) and conf["fetcher.server.delay"] == 0
    assert json.loads(environment["FRONTIERBOLT_SECRETS"]) == secrets
    assert environment["PGPASSWORD"] == "s3cret"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--user", "s3cret"], "USER:PASSWORD"),
        (["--header", "s3cret"], "Name: value"),
        (["--cookies", "missing.txt"], "cannot read the cookies"),
        (["--cacert", "missing.pem"], "cannot read the certificates"),
        (["--fetcher", "json:JSONDecoder"], "no subclass of frontierbolt.bolts.FetcherBolt"),
        (["http://me:s3cret/x@127.0.0.1/"], "not a valid URL"),
    ],
)
def test_wrong_usage_creates_nothing_and_shows_no_secret(arguments, cause, tmp_path):
    error = run("crawl", "http://127.0.0.1:1/", *arguments, cwd=tmp_path, code=2).stderr
    assert (cause in error, "s3cret" in error, list(tmp_path.iterdir())) == (True, False, [])


def test_inject_says_that_it_drops_a_login(tmp_path):
    error = run("inject", "-", stdin=OWN_A, cwd=tmp_path).stderr
    assert "user and password are not stored" in error
    assert "s3cret" not in error + run("list", "--json", cwd=tmp_path).stdout
