"""A 304 is asked for only while the settings would give the same record again."""

import hashlib
import json

import pytest

from frontierbolt.parse.revisits import Revisits
from support.parsing import anchors, read

ETAG = {"protocol.etag": ['"1"']}
MAX_LINKS = "parser.emitOutlinks.max.per.page"


@pytest.mark.parametrize(
    ("before", "after", "holds"),
    [
        ({MAX_LINKS: 1}, {MAX_LINKS: 5}, False),
        ({MAX_LINKS: 1}, {}, False),
        ({"robots.noFollow.strict": True}, {"robots.noFollow.strict": False}, False),
        ({}, {"http.robots.meta.skip": True}, False),
        ({}, {"frontierbolt.strip.params": ["ref"]}, False),
        ({}, {"frontierbolt.sitemap.content.limit": -1}, False),
        ({}, {"frontierbolt.check.links": True}, False),
        ({MAX_LINKS: 1}, {MAX_LINKS: "1"}, True),
        ({}, {MAX_LINKS: 100_000}, True),
        ({}, {"frontierbolt.pages.dir": "/moved", "http.timeout": 5}, True),
    ],
)
def test_which_changes_void_a_validator(before, after, holds):
    record = read(anchors("/a", "/b"), metadata=ETAG, conf=before).page.record
    assert Revisits(after).metadata_for(record, conditional=True) == (ETAG if holds else {})


def test_an_older_records_validators_hold_until_a_setting_changes():
    hashed = [False, True, [], "", False, False, "host", [], [], -1, 10 * 2**20]
    settings = hashlib.sha256(json.dumps(hashed).encode()).hexdigest()[:8]
    record = {"validators": {"etag": '"1"', "settings": settings}}
    conf = {"frontierbolt.markdown": True, "sitemap.discovery": True}
    assert Revisits(conf).metadata_for(record, conditional=True) == ETAG
    for change in {MAX_LINKS: -1}, {"frontierbolt.markdown": False}:
        assert Revisits(conf | change).metadata_for(record, conditional=True) == {}


@pytest.mark.parametrize(("limit", "is_kept"), [(1, True), (5, False)])
def test_a_validator_in_the_frontier_lapses_too(limit, is_kept):
    stored = read(anchors("/a", "/b"), metadata=ETAG, conf={MAX_LINKS: 1}).page.metadata
    revisit = read(metadata=stored | {"fetch.statusCode": ["304"]}, conf={MAX_LINKS: limit})
    assert ("protocol.etag" in revisit.page.metadata) == is_kept


def test_a_record_is_shortened_only_if_the_users_fields_are_the_same_too():
    conf = {"frontierbolt.pages.short.unchanged": True}
    first = read("text", conf=conf, extract=lambda page: {"price": 1}).page.record
    metadata = Revisits(conf).metadata_for(first, conditional=True)
    same = read("text", conf=conf, metadata=metadata, extract=lambda page: {"price": 1})
    other = read("text", conf=conf, metadata=metadata, extract=lambda page: {"price": 2})
    assert same.page.record["unchanged"] is True
    assert same.page.record["frontierbolt.origin"] == first["frontierbolt.origin"]
    assert other.page.record["price"] == 2
