"""Reading a tuple's fields, the transfer rules, and queue keys."""

import pytest

from frontierbolt.errors import UnstorableError
from frontierbolt.settings.status import KeySettings, MetadataSettings
from frontierbolt.status.keys import QueueKeys, escape, unescape
from frontierbolt.status.metadata import coerce_metadata, coerce_status
from frontierbolt.status.transfer import MetadataRules, overridden


def test_bare_values_become_lists():
    raw = {"a": "x", "b": 2, "c": [1.5, True, None], "d": None, "e": []}
    assert coerce_metadata(raw) == {"a": ["x"], "b": ["2"], "c": ["1.5", "true"]}
    assert coerce_metadata(None) == {}


@pytest.mark.parametrize("raw", ["text", [], {"a": {"b": 1}}, {"a": [["b"]]}])
def test_metadata_of_another_shape_is_refused(raw):
    with pytest.raises(UnstorableError, match="metadata"):
        coerce_metadata(raw)


@pytest.mark.parametrize("raw", ["DONE", None, 3, ["FETCHED"]])
def test_an_unknown_status_is_refused_with_the_choices(raw):
    with pytest.raises(UnstorableError, match="DISCOVERED, FETCHED"):
        coerce_status(raw)


def test_stored_keys_match_in_any_case_and_get_the_listed_spelling():
    rules = MetadataRules(MetadataSettings(transfer=("parse.*",)))
    names = ["_redirto", "Parse.Title", "other", "frontierbolt.key", "frontierbolt.crawlid"]
    assert list(rules.stored({name: ["v"] for name in names})) == ["_redirTo", "Parse.Title"]


def test_not_even_a_wildcard_stores_or_transfers_the_served_key():
    rules = MetadataRules(MetadataSettings(transfer=("*",), track_path=False, track_depth=False))
    metadata = {"frontierbolt.key": ["k"], "frontierbolt.crawlid": ["c"], "x": ["1"]}
    assert rules.stored(metadata) == rules.inherited("page", metadata) == {"x": ["1"]}


def test_outlinks_inherit_depth_path_and_scope():
    rules = MetadataRules(MetadataSettings(transfer=("tag",), max_path=2))
    page = {
        "tag": ["t"],
        "depth": ["2"],
        "url.path": ["one", "two"],
        "frontierbolt.scope": ["a.test"],
        "isSitemap": ["true"],
    }
    assert rules.inherited("three", page) == {
        "tag": ["t"],
        "depth": ["3"],
        "url.path": ["two", "three"],
        "frontierbolt.scope": ["a.test"],
    }
    assert page["url.path"] == ["one", "two"]


def test_an_outlinks_own_metadata_wins_in_any_case():
    assert overridden({"depth": ["1"], "a": ["x"]}, {"Depth": ["0"]}) == {
        "a": ["x"],
        "Depth": ["0"],
    }


@pytest.mark.parametrize(
    ("mode", "url", "key"),
    [
        ("byHost", "https://user:p@ss@WWW.Example.org:8080/a?b@c", "WWW.Example.org"),
        ("byHost", "http://[2001:DB8::1]:80/", "[2001:DB8::1]"),
        ("byHost", "http://a.test#x@y", "a.test"),
        ("byHost", "mailto:someone@a.test", "_DEFAULT_"),
        ("byDomain", "http://a.b.example.co.uk/", "example.co.uk"),
        ("byDomain", "http://192.0.2.1/", "192.0.2.1"),
        ("byDomain", "http://localhost/", "localhost"),
        ("byDomain", "nonsense", "_DEFAULT_"),
        ("byIP", "http://a.test/", "a.test"),
    ],
)
def test_queue_keys(mode, url, key):
    assert QueueKeys(KeySettings(mode)).key_for(url, {}) == key


def test_by_ip_takes_the_address_from_metadata():
    keys = QueueKeys(KeySettings("byIP"))
    assert keys.key_for("http://a.test/", {"ip": ["192.0.2.1"]}) == "192.0.2.1"


@pytest.mark.parametrize("host", ["BÜCHER.test", "bücher.test.", "XN--bcher-kva.test"])
def test_normalised_hosts_share_a_key(host):
    keys = QueueKeys(KeySettings(normalise_hosts=True))
    assert keys.key_for(f"http://{host}/", {}) == "xn--bcher-kva.test"


def test_underscores_are_escaped_in_lower_case_and_only_once():
    assert escape("a_b") == escape(escape("a_b")) == "a%5fb"
    assert unescape("a%5fb") == "a_b"
