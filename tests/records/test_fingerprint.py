"""What counts as a change, and as a duplicate."""

import pytest

from frontierbolt.records.fingerprint import Fingerprint
from support.parsing import read

MARKDOWN = {"frontierbolt.markdown": True}
PRICE = {"frontierbolt.fields": ["price=[data-price]::attr(data-price)"]}


def visit(conf=None, main="Fresh leeks", clock="09:00", price="1", **extracted):
    markup = f"<title>T</title><main data-price={price}><p>{main}</main><footer>{clock}</footer>"
    return read(markup, conf=conf, extract=lambda page: extracted).page.record


@pytest.mark.parametrize(
    ("conf", "before", "after", "is_change"),
    [
        (None, {}, {"price": "2"}, False),
        (PRICE, {}, {"price": "2"}, True),
        (None, {"stock": 0}, {"stock": None}, True),
        (None, {"stock": {"a": 1, "b": 2}}, {"stock": {"b": 2, "a": 1}}, False),
        (None, {"cause": "a"}, {"cause": "b"}, True),
        (None, {"title": "a"}, {"title": "b"}, True),
        (None, {}, {"clock": "09:01"}, True),
        (MARKDOWN, {}, {"clock": "09:01"}, False),
        (MARKDOWN, {}, {"main": "Old leeks"}, True),
        (MARKDOWN, {"text": "a"}, {"text": "b"}, True),
        (MARKDOWN, {"title": "a"}, {"title": "a", "clock": "09:01"}, False),
        (MARKDOWN | PRICE, {}, {"price": "2"}, True),
    ],
)
def test_what_is_a_change(conf, before, after, is_change):
    old, new = (Fingerprint.of(visit(conf, **each)) for each in (before, after))
    assert new.differs_from(old) == is_change


def test_neither_markdown_nor_an_upgrade_is_a_change():
    assert not Fingerprint.of(visit(MARKDOWN)).differs_from(Fingerprint.of(visit()))
    for new, lacks in (visit(title="a"), "frontierbolt."), (visit(), "content_hash"):
        old = {name: value for name, value in new.items() if not name.startswith(lacks)}
        assert not Fingerprint.of(new).differs_from(Fingerprint.of(old))


def test_pages_whose_fields_differ_are_no_duplicates_but_have_one_content_hash():
    records = [visit(PRICE, price=price) for price in "112"]
    one, same, other = (Fingerprint.of(record).duplicate_key for record in records)
    assert one == same != other
    assert {record["content_hash"] for record in records} == {visit()["content_hash"]}
