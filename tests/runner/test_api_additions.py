"""When a crawl may end, given the URLs that its caller adds."""

import pytest

import frontierbolt
from frontierbolt.api.additions import CallersAdditions
from frontierbolt.records.following import RecordFollower
from frontierbolt.seeds import parse_urls
from frontierbolt.testing import ScriptedFrontier
from support.commands import dead_address, make_folder, record


@pytest.fixture
def sent():
    return []


@pytest.fixture
def additions(sent):
    return CallersAdditions(lambda *event: sent.append(event), sent.append)


def test_the_crawl_ends_only_on_the_answer_to_its_latest_pause(additions, sent):
    assert not additions.allow_end(is_done=True)
    assert not additions.allow_end(is_done=False)  # a host has come back
    additions.release(1)
    assert not additions.allow_end(is_done=True)
    assert sent == [("pause", 1), ("pause", None), ("pause", 2)]
    additions.release(2)
    assert additions.allow_end(is_done=True)


def test_a_url_that_is_added_before_the_answer_outlasts_an_outage(additions, sent):
    additions.allow_end(is_done=True)
    additions.add(parse_urls(["http://a.test/", "http://b.test/"]))
    additions.release(1)
    assert not additions.allow_end(is_done=True)
    with dead_address() as address:
        assert not any(additions.store({"urlfrontier.address": address}) for _ in range(2))
    assert not additions.allow_end(is_done=True)
    with ScriptedFrontier() as frontier:
        conf = {"urlfrontier.address": frontier.address}
        assert (additions.store(conf), additions.store(conf)) == (True, False)
    assert not additions.allow_end(is_done=True)
    _, _, notice, *rest = sent
    assert notice.startswith("The added URLs wait for the frontier")
    assert rest == [("stored", 2), ("pause", 2)]


def test_a_record_stays_unread_if_its_urls_are_not_stored_or_it_is_put_back(tmp_path):
    def follower(may_save):
        return RecordFollower(tmp_path / "pages", tmp_path / "reader.json", lambda: may_save)

    follower(True).save()
    records = [record(f"http://a.test/{number}") for number in range(3)]
    make_folder(tmp_path, records)
    unconfirmed = follower(False)
    assert list(unconfirmed.read()) == records
    unconfirmed.close()
    cancelled = follower(True)
    reading = cancelled.read()
    assert [next(reading), next(reading)] == records[:2]
    cancelled.put_back()
    cancelled.close()
    assert list(follower(True).read()) == records[1:]


@pytest.mark.parametrize(("adds", "read_again"), [(True, 1), (False, 2)])
def test_ctrl_c_leaves_a_record_unread_if_the_loop_adds_urls(tmp_path, adds, read_again):
    records = [record(f"http://a.test/{number}") for number in range(3)]
    RecordFollower(tmp_path / "pages", tmp_path / "reader.json").save()
    make_folder(tmp_path, records)
    # The only URL is done, so Storm is not started.
    (seeds := tmp_path / "seeds.jsonl").write_text(
        '{"known": {"info": {"url": "http://127.0.0.1/0"}}}'
    )
    with pytest.raises(KeyboardInterrupt), frontierbolt.crawl(seeds, dir=tmp_path) as pages:
        next(pages)
        pages.add(["http://127.0.0.1/0"] if adds else [])
        next(pages)
        raise KeyboardInterrupt
    unread = RecordFollower(tmp_path / "pages", tmp_path / "reader.json").read()
    assert list(unread) == records[read_again:]
