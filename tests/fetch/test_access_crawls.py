"""Logins, cookies, a proxy and a private authority, in `frontierbolt crawl` on real Storm."""

import gzip
import itertools
import re
import shlex
import threading
from base64 import b64encode
from pathlib import Path

import pytest

from frontierbolt.testing import BoltHost
from support.crawls import Command, records, run
from support.proxies import Proxy
from support.servers import ROBOTS, Site, held_until, in_turn, reply, secure_site
from support.sites import serve
from support.tls import Authority

MANUAL = (Path(__file__).parents[2] / "docs" / "access.md").read_text()
TOKENS, RETRIES = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
LOCAL = {"fetcher.server.delay": 0, "frontierbolt.private.allow": "127.0.0.1"}


def basic(login):
    return b64encode(login.encode()).decode()


def files_with(folder, *secrets):
    def content(path):
        return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()

    files = [path for path in folder.rglob("*") if path.is_file()]
    return [path for path in files if any(secret.encode() in content(path) for secret in secrets)]


@pytest.mark.storm
def test_secrets_reach_their_origins_and_no_file(tmp_path):
    authority, folder, release = Authority(tmp_path), tmp_path / "crawl", threading.Event()
    (jar := tmp_path / "cookies.txt").write_text("127.0.0.1\tFALSE\t/\tTRUE\t0\tid\ts3cret-file\n")
    secrets = "s3cret", basic("me:s3cret-user"), basic("own:s3cret-seed"), basic("p:s3cret-proxy")
    with secure_site(authority) as site, Site() as own, Site() as other:
        site.routes["/"] = in_turn(
            reply(302, Location="/", Set_Cookie="session=s3cret-site; Secure"),
            reply(body='<a href="/away">away</a> <a href="/slow">slow</a>'),
        )
        site.routes["/away"] = reply(302, Location=other.url)
        site.routes["/slow"] = held_until(release, reply())
        sites = {f"127.0.0.1:{each.port}": each for each in (site, own, other)}
        with Proxy(sites, login="p:s3cret-proxy") as proxy:
            flags = ["--user", "me:s3cret-user", "--header", "X-Key: s3cret-key", "--cookies", jar]
            flags += [
                "--proxy",
                f"p:s3cret-proxy@{proxy.address}",
                "--cacert",
                authority.certificate,
            ]
            flags += ["--dir", folder, "--delay", 0, "--warc", "--set", "sink.token=s3cret-sink"]
            with Command(
                "crawl", site.url, own.url.replace("//", "//own:s3cret-seed@"), *flags
            ) as crawl:
                crawl.until(lambda: "/slow" in site.paths, "the slow page")
                assert files_with(folder / ".storm", "fetcher.server.delay")
                assert not files_with(folder, *secrets)
                release.set()
                crawl.finish()

    assert [record["status"] for record in records(folder)].count("FETCHED") == 4
    sent = site.requests[-1].headers
    assert (sent["Authorization"], sent["X-Key"]) == (f"Basic {secrets[1]}", "s3cret-key")
    assert sent["Cookie"] == "id=s3cret-file; session=s3cret-site"
    assert own.requests[-1].headers["Authorization"] == f"Basic {secrets[2]}"
    assert other.paths == [ROBOTS, "/"]
    assert not any(secret in str(other.requests) for secret in secrets)
    assert files_with(folder / "pages", "Authorization: (hidden)")
    assert not files_with(folder, *secrets) and "s3cret" not in crawl.out + crawl.err

    refusal = run("crawl", "--dir", folder, code=2).err
    assert "--user USER:PASSWORD" in refusal and "--header 'X-Key: VALUE'" in refusal


@pytest.mark.storm
@pytest.mark.slow
def test_a_session_cookie_ends_the_session_ids_and_failures_name_their_flags(tmp_path):
    ids = itertools.count()

    def servlet(path, headers):
        if path == ROBOTS:
            return None
        suffix = "" if "JSESSIONID" in headers.get("Cookie", "") else f";jsessionid={next(ids)}"
        links = "".join(f'<a href="{to}{suffix}">x</a>' for to in ("/a", "/b"))
        return 200, {"Set-Cookie": "JSESSIONID=1; Path=/"}, links

    with (
        serve(servlet) as site,
        Site({"/": reply(401)}, host="127.0.0.2") as locked,
        secure_site(Authority(tmp_path)) as untrusted,
    ):
        quick = "--set", "frontierbolt.crawl.patience.secs=2", "--set", "max.fetch.errors=1"
        seeds = site.url, locked.url, untrusted.url
        out = run("crawl", *seeds, "--dir", tmp_path / "crawl", "--delay", 0, *quick).out
    assert sum(site.visits().values()) <= 5 and f"{site.url}/b" in site.visits()
    assert "--user" in out and "--cacert" in out


@pytest.mark.slow
@pytest.mark.storm
def test_the_manuals_commands_run(tmp_path):
    authority = Authority(tmp_path)
    authority.certificate.rename(tmp_path / "company-ca.pem")
    (tmp_path / "token.txt").write_text("t1\n")
    with secure_site(authority) as site:
        (tmp_path / "tokens.py").write_text(TOKENS.replace("https://intranet.example", site.url))
        for line in re.findall(r"^\$ frontierbolt (.*)", MANUAL, re.MULTILINE):
            run(*shlex.split(line.replace("https://intranet.example", site.url)), cwd=tmp_path)
    sent = [visit.headers["Authorization"] for visit in site.requests]
    assert sent == [f"Basic {basic('me:hunter2')}"] * 2 + ["Bearer t1"] * 2


@pytest.fixture
def importable(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return tmp_path


def test_the_manuals_hook_sends_the_current_token_to_one_site(importable):
    with Site() as site, Site() as other:
        (importable / "tokens.py").write_text(TOKENS.replace("https://intranet.example", site.url))
        with BoltHost("tokens.TokenFetcher", ["url", "metadata"], config=LOCAL) as host:
            for url, token in (site.url, "t1"), (site.url, "t2"), (other.url, "t3"):
                (importable / "token.txt").write_text(token)
                host.outcome(host.send([url, {"language": ["fr"]}]))
    sent = [visit.headers.get("Authorization") for visit in site.requests + other.requests]
    assert sent == ["Bearer t1", "Bearer t1", "Bearer t2", None, None]
    assert other.requests[-1].headers["Accept-Language"] == "fr"


def test_the_manuals_transport_repeats_a_502(importable):
    (importable / "retries.py").write_text(RETRIES)
    with (
        Site({"/": in_turn(reply(502), reply())}) as site,
        BoltHost("retries.RetryingFetcher", ["url"], config=LOCAL) as host,
    ):
        host.outcome(host.send([site.url]))
    assert (host.emitted[0].values[3], site.paths) == ("FETCHED", [ROBOTS, "/", "/"])


def test_a_component_reads_secrets_from_a_file_and_the_environment(tmp_path, monkeypatch):
    (path := tmp_path / "s.yaml").write_text("http.basicauth.user: me\nhttp.basicauth.password: a")
    monkeypatch.setenv("FRONTIERBOLT_SECRETS", '{"http.basicauth.password": "b"}')
    with Site() as site:
        config = {"frontierbolt.secrets.file": str(path), "frontierbolt.login.origins": site.url}
        with BoltHost("frontierbolt.bolts.FetcherBolt", ["url"], config=LOCAL | config) as host:
            host.outcome(host.send([site.url]))
    assert site.requests[-1].headers["Authorization"] == f"Basic {basic('me:b')}"


@pytest.mark.storm
@pytest.mark.slow
def test_a_detour_through_a_sign_on_host_with_several_tasks(tmp_path):
    def home():
        if "state=1" in site.requests[-1].headers.get("Cookie", ""):
            return reply(body="<title>Welcome</title>")
        return reply(302, Location=f"{sign_on.url}/login", Set_Cookie="state=1")

    (jar := tmp_path / "cookies.txt").write_text("127.0.0.2\tFALSE\t/\tFALSE\t0\tuser id\t7\njunk")
    with Site({"/": home}) as site, Site(host="127.0.0.2") as sign_on:
        sign_on.routes["/login"] = reply(302, Location=f"{site.url}/", Set_Cookie="seen=1")
        options = ["--set", "frontierbolt.crawl.tasks=2", "--cookies", jar, "--delay", 0]
        options += ["--set", "frontierbolt.private.allow=127.0.0.2"]
        done = run("crawl", site.url, "--dir", tmp_path / "crawl", *options)
    assert "Welcome" in run("export", "--dir", tmp_path / "crawl").out
    assert sign_on.requests[-1].headers["Cookie"] == "user id=7"
    assert "line 2" in done.out + done.err
