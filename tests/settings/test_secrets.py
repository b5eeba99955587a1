"""Secrets stay out of saved settings and messages, and harmless settings are left alone."""

import pytest

from frontierbolt.errors import SettingsError
from frontierbolt.runner.settings import changes, to_save
from frontierbolt.settings.catalogue import definitions
from frontierbolt.settings.files import read_config_file
from frontierbolt.settings.layers import read_assignments
from frontierbolt.settings.secrets import hide_secrets, is_secret_key, without_secrets

SECRETS = [
    ("indexer.api.token", "hunter2"),
    ("http.proxy.pass", "hunter2"),
    ("http.basicauth.password", "hunter2"),
    ("http.custom.headers", ["X-Team=hunter2"]),
    ("http.custom.headers", "X-Team: hunter2"),
    ("opensearch.apiKey", "hunter2"),
    ("indexer.api_key", "hunter2"),
    ("aws.secret.access.key", "hunter2"),
    ("oauth.clientSecret", "hunter2"),
    ("storm.zookeeper.topology.auth.payload", "hunter2"),
    ("http.proxy", "http://me:hunter2@proxy.test:3128"),
    ("http.proxy", "me:hunter2@proxy.test:3128"),
    ("http.proxy", "socks5://me@a.test:x@hunter2@proxy.test"),
    ("sql.url", "postgres://me:a/b#hunter2@db.test/pages"),
    ("sql.url", "jdbc:mysql://db.test/pages?user=me&password=hunter2"),
    ("cache.urls", ["redis://a.test", "redis://:hunter2@b.test"]),
    ("indexer.url", "https://hunter2@index.test/"),
    ("indexer.url", "https://index.test/?api_key=hunter2"),
    ("indexer.extra", ["Authorization: Bearer hunter2"]),
    ("indexer.nodes", [{"host": "a.test", "pass": "hunter2"}]),
    ("topology.worker.childopts", "-Xmx1g -Djavax.net.ssl.keyStorePassword=hunter2"),
    ("topology.environment", {"PGPASSWORD": "hunter2"}),
    ("topology.environment", {"STRIPE_KEY": "hunter2"}),
    ("topology.environment", {"HTTPS_PROXY": "http://me:hunter2@proxy.test"}),
]
HARMLESS = {
    "indexer.max.tokens": 500,
    "indexer.token.limit": 5,
    "indexer.tokenizer": "words",
    "indexer.password.file": "/run/password",
    "indexer.sort.key": "url",
    "indexer.bypass": "cache",
    "indexer.url": "http://index.test:9200/@me?q=a:b@c",
    "indexer.use.auth": True,
    "sql.url": "postgres://me@db.test:5432/pages",
    "http.agent.email": "mailto:me@a.test",
    "http.proxy.host": "auth:3128",
    "frontierbolt.exclude": ["[?&]token=.*"],
    "fetchInterval.kind=secret": 5,
    "topology.environment": {"TZ": "UTC"},
}


@pytest.mark.parametrize(("key", "value"), SECRETS)
def test_a_secret_is_not_shown_saved_or_reported_as_changed(key, value):
    assert "hunter2" not in str(hide_secrets(key, value))
    assert "hunter2" not in str(to_save({key: value}))
    assert "hunter2" not in str(list(changes({key: value}, {key: ""})))


def test_harmless_settings_are_shown_and_saved():
    assert {key: hide_secrets(key, value) for key, value in HARMLESS.items()} == HARMLESS
    assert without_secrets(HARMLESS) == HARMLESS


def test_which_of_our_own_settings_are_secret():
    secret = {each.key for each in definitions() if is_secret_key(each.key)}
    assert secret == {
        "frontierbolt.login.credentials",
        "http.basicauth.password",
        "http.basicauth.user",
        "http.custom.headers",
        "http.proxy.pass",
        "urlfrontier.tls.client.private.key.password",
    }


def test_the_rest_of_a_map_or_url_is_saved():
    conf = {"env": {"TZ": "UTC", "API_TOKEN": 1234}, "http.proxy": "http://me:pw@proxy.test:1"}
    assert without_secrets(conf) == {"env": {"TZ": "UTC"}, "http.proxy": "http://proxy.test:1"}


@pytest.mark.parametrize(
    "assignment",
    [
        "indexer.api.token hunter2",
        "indexer.api.token:hunter2==",
        "=hunter2",
        'topology.environment={"DB_PASSWORD": ["hunter2"]}',
        "urlfrontier.address=me:hunter2@frontier.test",
    ],
)
def test_a_bad_assignment_is_refused_without_its_secret(assignment):
    with pytest.raises(SettingsError) as refused:
        read_assignments([assignment])
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize("value", ["[hunter2]", "*hunter2", "!hunter2", "!a!hunter2", "'hunter2"])
def test_a_bad_config_file_is_refused_without_its_secret(tmp_path, value):
    path = tmp_path / "conf.yaml"
    path.write_text(f"urlfrontier.tls.client.private.key.password: {value}\n")
    with pytest.raises(SettingsError) as refused:
        read_config_file(path)
    assert "hunter2" not in str(refused.value)
