"""The schema describes what the reader writes, and decides which names a user may take."""

import pytest

from frontierbolt import schema
from frontierbolt.errors import SettingsError
from frontierbolt.records.index import RecordIndex
from frontierbolt.records.lines import LinesSink
from frontierbolt.settings.content import ContentSettings
from frontierbolt.status.outcome import Kind, kind_of
from support.parsing import SITE, anchors, read, store

TYPES = {"text": str, "integer": int, "flag": bool, "time": str, "list": list}


def test_the_reader_writes_only_the_schemas_fields_with_their_types():
    conf = {"frontierbolt.markdown": True, "frontierbolt.check.links": True}
    rows = {"frontierbolt.each": "p", "frontierbolt.fields": "x=b", "frontierbolt.json.ld": True}
    cut = {"protocol.etag": ["1"], "protocol.http.trimmed": ["true"]}
    moved = {"_redirTo": ["/b"], "sets_cookie": ["true"]}
    results = [
        read(anchors("http://far.test/", "http://bad:port/"), metadata=cut, conf=conf),
        read("<meta name=robots content=none>"),
        read("<p>text", conf=rows),
        read("text", extract=lambda page: {"title": "mine"}),
        read(url=f"{SITE}/a#frontierbolt-check", status="REDIRECTION", metadata=moved),
        read(status="ERROR", metadata={"frontierbolt.data": ['{"sku": 7}']}),
        read(status="ERROR", conf={"frontierbolt.fields": ["cause=h1"]}),
    ]
    always = {name for name, field in schema.FIELDS.items() if field.present == "Always"}
    written = set()
    for record in (result.page.record for result in results):
        assert always <= record.keys()
        written |= record.keys()
        for name, value in record.items():
            assert isinstance(value, TYPES.get(schema.FIELDS[name].type, dict) | None), name
    assert written == schema.FIELDS.keys() - {"unchanged", "change"}


@pytest.mark.parametrize("name", ["link_check", "unchanged", "url"])
def test_a_name_that_decisions_read_is_refused(name):
    with pytest.raises(SettingsError, match=f"another name than '{name}'"):
        ContentSettings.read({"frontierbolt.fields": [f"{name}=a"]})
    record = read("text", extract=lambda page: {name: True}).page.record
    assert f"extract returned '{name}'" in record["error"]
    assert not schema.is_unchanged(record)


def test_a_users_other_fields_stay_the_users():
    fields = {"cause": "http", "origin": {"seed": True}, "check_only": True, "data": 1}
    record = read("text", extract=lambda page: fields).page.record
    assert schema.own_fields(record) == fields
    assert kind_of(record) is Kind.PAGE


@pytest.mark.parametrize(
    ("fields", "columns"),
    [
        ({}, {"cause": [None, "no_response"]}),
        ({"cause": 7}, {"cause": [7, None], "frontierbolt.cause": [None, "no_response"]}),
    ],
)
def test_our_cause_never_shares_a_column_with_the_users(tmp_path, fields, columns):
    sink = LinesSink(tmp_path, "1", 2**30)
    store([read("text", extract=lambda page: fields), read(url=SITE, status="ERROR")], [sink])
    sink.close()
    with RecordIndex.open(tmp_path) as index:
        names = [name for name in index.field_names() if "cause" in name]
        assert {name: [each.get(name) for each in index.records()] for name in names} == columns


def test_an_older_page_with_its_own_field_unchanged_is_no_304():
    assert not schema.is_unchanged(read("text").page.record | {"unchanged": True})
    assert schema.is_unchanged(read(metadata={"fetch.statusCode": ["304"]}).page.record)
