"""The requests that are put together from bytes must be what protobuf itself would parse."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.errors import UnstorableError
from frontierbolt.updater.model import MAX_ITEM_BYTES, MAX_MESSAGE_BYTES
from frontierbolt.updater.wire import encode_batch, encode_single, make_item

texts = st.text(max_size=20) | st.integers(100, 20_000).map("x".__mul__)


@settings(derandomize=True, deadline=None, database=None)
@given(
    url=texts,
    key=st.text(max_size=100),
    metadata=st.dictionaries(texts, st.lists(texts, max_size=3), max_size=3),
    due=st.integers(0, 9_999_999_999),
)
def test_requests_parse_to_the_intended_messages(url, key, metadata, due):
    lists = {name: pb.StringList(values=values) for name, values in metadata.items()}
    info = pb.URLInfo(url=url, key=key, crawlID="c", metadata=lists)
    found, known = (make_item(url, key, "c", metadata, date) for date in (None, due))

    assert pb.DiscoveredBatch.FromString(encode_batch("batch-1", [found, found])) == (
        pb.DiscoveredBatch(ID="batch-1", items=[info, info])
    )
    assert pb.URLItem.FromString(encode_single("url-1", found)) == (
        pb.URLItem(ID="url-1", discovered=pb.DiscoveredURLItem(info=info))
    )
    assert pb.URLItem.FromString(encode_single("url-2", known)) == (
        pb.URLItem(ID="url-2", known=pb.KnownURLItem(info=info, refetchable_from_date=due))
    )


def test_the_largest_item_fits_in_a_message_and_the_next_is_refused():
    url = "x" * (MAX_ITEM_BYTES - 11)
    item = make_item(url, "k", "c", {}, 9_999_999_999)
    assert len(item.info) == MAX_ITEM_BYTES
    assert len(encode_single(f"url-{2**64}", item)) <= MAX_MESSAGE_BYTES
    assert len(encode_batch(f"batch-{2**64}", [item])) <= MAX_MESSAGE_BYTES
    with pytest.raises(UnstorableError, match="over 4 MiB"):
        make_item(url + "x", "k", "c", {})


def test_a_key_is_measured_in_utf16_units_as_the_frontier_does():
    assert make_item("u", "😀" * 127, "c", {}).identity == ("c", "u")
    with pytest.raises(UnstorableError, match="over 255"):
        make_item("u", "😀" * 128, "c", {})


@pytest.mark.parametrize(("url", "key"), [("\ud800", "k"), ("u", "\ud800")])
def test_a_lone_surrogate_cannot_name_a_record(url, key):
    with pytest.raises(UnstorableError, match="lone surrogate"):
        make_item(url, key, "c", {})


@pytest.mark.parametrize("name", ["title", "ti\udc00tle"])
def test_a_lone_surrogate_in_metadata_does_not_cost_the_url(name):
    item = make_item("u", "k", "c", {"depth": ["1"], name: ["ok", "a\ud800b"]})
    stored = {k: list(v.values) for k, v in pb.URLInfo.FromString(item.info).metadata.items()}
    assert stored == {"depth": ["1"], name.replace("\udc00", "\ufffd"): ["ok", "a\ufffdb"]}
