"""TLS and mutual TLS, ended by nginx in front of a frontier, as it is done in production."""

import pytest

from frontierbolt.testing import WorkerDied
from support import commands
from support.components import ACK_TIMEOUT, Spout, Updater
from support.tls import Authority, tls_proxy

ENABLED = "urlfrontier.tls.enabled"
TRUSTED = "urlfrontier.tls.trust.cert.collection"
CHAIN = "urlfrontier.tls.client.cert.chain"
KEY = "urlfrontier.tls.client.private.key"
PASSWORD = "urlfrontier.tls.client.private.key.password"

URL = "http://a.test/"


def presenting(identity, password=None):
    return {CHAIN: str(identity.chain), KEY: str(identity.key), PASSWORD: password}


def run(*arguments, config, **options):
    settings = [f"--set={key}={value}" for key, value in config.items() if value is not None]
    return commands.run(*arguments, *settings, **options)


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def endpoint(request, tmp_path, authority, embedded_frontier):
    """The settings that lead through nginx. Its parameter says whether clients are checked."""
    clients_of = authority if getattr(request, "param", "mutual") == "mutual" else None
    with tls_proxy(tmp_path, embedded_frontier.address, authority.issue(), clients_of) as address:
        yield {
            "urlfrontier.address": address,
            "urlfrontier.crawlid": embedded_frontier.crawl_id,
            ENABLED: "true",
            TRUSTED: str(authority.certificate),
        }


@pytest.mark.parametrize(
    ("endpoint", "client"),
    [("one-way", None), ("mutual", "plain key"), ("mutual", "encrypted key")],
    indirect=["endpoint"],
)
def test_a_command_the_spout_and_the_bolt_all_get_through(
    endpoint, client, authority, embedded_frontier
):
    password = "007 = sésame" if client == "encrypted key" else None
    if client:
        endpoint |= presenting(authority.issue(password=password), password)

    run("inject", "-", config=endpoint, stdin=URL)
    with Spout(embedded_frontier, endpoint) as spout:
        url, _, metadata = spout.take(1)[0].values
    with Updater(embedded_frontier, endpoint) as bolt:
        assert bolt.outcome(bolt.page(url, [f"{URL}next"], metadata)) == "ack"

    assert run("list", config=endpoint).stdout.split() == [URL, f"{URL}next"]


@pytest.mark.parametrize("fault", ["no certificate", "a stranger's", "untrusted server", "plain"])
def test_a_refused_connection_stores_nothing_and_is_reported(
    fault, endpoint, authority, embedded_frontier, tmp_path
):
    stranger = Authority(tmp_path)
    endpoint |= {
        "no certificate": {},
        "a stranger's": presenting(stranger.issue()),
        "untrusted server": presenting(authority.issue()) | {TRUSTED: str(stranger.certificate)},
        "plain": {ENABLED: "false"},
    }[fault]

    with Updater(embedded_frontier, endpoint | {ACK_TIMEOUT: 1}) as bolt:
        assert bolt.outcome(bolt.fetched(URL)) == "fail"
        bolt.wait(lambda: bolt.logged(endpoint["urlfrontier.address"], "urlfrontier.tls."))
    with Spout(embedded_frontier, endpoint) as spout:
        spout.wait(lambda: spout.logged(endpoint["urlfrontier.address"], "urlfrontier.tls."))
    stats = run("stats", config=endpoint, code=1)

    assert not embedded_frontier.records()
    (line,) = stats.stderr.splitlines()
    assert endpoint["urlfrontier.address"] in line
    assert "urlfrontier.tls." in line


@pytest.mark.parametrize("endpoint", ["one-way"], indirect=True)
@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_with_no_file_the_systems_authorities_are_trusted(
    endpoint, authority, variable, monkeypatch, tmp_path
):
    endpoint[TRUSTED] = None
    run("stats", config=endpoint, code=1)
    installed = authority.certificate.rename(tmp_path / "0123abcd.0")
    monkeypatch.setenv(variable, str(installed if variable == "SSL_CERT_FILE" else tmp_path))
    run("stats", config=endpoint)


def test_a_certificate_for_another_address_is_refused(authority, embedded_frontier, tmp_path):
    elsewhere = authority.issue(address="127.0.0.2")
    with tls_proxy(tmp_path, embedded_frontier.address, elsewhere) as address:
        config = {ENABLED: "true", TRUSTED: authority.certificate}
        stats = run("stats", "--frontier", address, config=config, code=1)

    assert "verification" in stats.stderr.lower()


@pytest.mark.parametrize("fault", ["wrong password", "no password", "another's key", "no file"])
def test_unusable_files_stop_start_up_and_name_the_setting(
    fault, authority, embedded_frontier, tmp_path
):
    key, change = {
        "wrong password": (PASSWORD, {PASSWORD: "not-the-secret"}),
        "no password": (PASSWORD, {PASSWORD: None}),
        "another's key": (KEY, {KEY: str(authority.issue().key), PASSWORD: None}),
        "no file": (TRUSTED, {TRUSTED: str(tmp_path / "missing.pem")}),
    }[fault]
    config = {ENABLED: True} | presenting(authority.issue(password="secret"), "secret") | change

    with pytest.raises(WorkerDied, match=key) as died, Updater(embedded_frontier, config) as bolt:
        bolt.outcome(bolt.fetched(URL), timeout=10)
    assert "not-the-secret" not in str(died.value)
