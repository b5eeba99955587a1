"""The store on a fake clock: time, order, and a comparison with a naive model."""

import sqlite3
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.embedded import leasing
from frontierbolt.embedded.leasing import LeaseParams
from frontierbolt.embedded.store import UrlStore

START = 1_000_000


class Clock:
    def __init__(self):
        self.now = float(START)

    def __call__(self):
        return self.now


@pytest.fixture
def store(tmp_path):
    with closing(UrlStore(tmp_path / "frontier.db", 0, Clock())) as store:
        yield store


def put(store, *urls, date=None, crawl="job"):
    return store.put([(pb.URLInfo(url=url, crawlID=crawl), date) for url in urls])


def lease(store, seconds=100, crawl="job", **demand):
    return [record.url for record in store.lease(crawl, LeaseParams(seconds, **demand))]


def test_urls_of_one_date_are_served_in_discovery_order(store):
    put(store, "a/z", "a/m")
    put(store, "a/b", "a/z")
    assert lease(store) == ["a/z", "a/m", "a/b"]


def test_a_delay_is_not_rounded_to_whole_seconds(store):
    store.set_default_delay(0.25)
    put(store, "a/1")
    store.clock.now = START + 0.875
    assert lease(store) == ["a/1"]
    put(store, "a/2")
    store.clock.now = START + 1.124
    assert lease(store) == []
    store.clock.now = START + 1.125
    assert lease(store) == ["a/2"]


def test_a_full_queue_is_served_once_a_lease_ends_or_a_call_allows_more(store):
    put(store, *(f"a/{number}" for number in range(9)))
    assert [lease(store, per_queue=1) for _ in range(3)] == [["a/0"], [], []]
    assert lease(store, per_queue=2) == ["a/1", "a/2"]
    assert lease(store, per_queue=2) == []
    put(store, "a/0", "a/1", date=0)
    assert lease(store, per_queue=2) == ["a/3", "a/4"]


def test_a_lease_lasts_its_full_length(store):
    put(store, "a/1")
    store.clock.now = START + 0.875
    lease(store, seconds=2)
    store.clock.now = START + 2.874
    assert lease(store) == []
    store.clock.now = START + 2.875
    assert lease(store) == ["a/1"]


def test_a_busy_queue_or_crawl_does_not_starve_another(store):
    put(store, *(f"{host}/{n}" for host in "ab" for n in range(9)))
    put(store, *(f"c/{n}" for n in range(9)), crawl="other")
    hosts = ""
    for _ in range(9):
        store.clock.now += 0.01
        (record,) = store.lease(None, LeaseParams(100, per_queue=1, max_queues=1))
        put(store, record.url, date=0, crawl=record.crawl_id)
        hosts += record.key
    assert hosts == "abcabcabc"


def test_a_call_without_limits_leaves_the_rest_for_the_next(store, monkeypatch):
    monkeypatch.setattr(leasing, "MAX_LEASED_AT_ONCE", 3)
    put(store, "a/1", "a/2", "b/1", "b/2", "c/1")
    assert lease(store) == ["a/1", "a/2", "b/1"]
    assert sorted(lease(store)) == ["b/2", "c/1"]


def test_a_scan_sees_each_record_once_while_writes_go_on(store):
    urls = sorted(f"a/{n}" for n in range(1201))
    put(store, *urls)
    crawl = store.crawl("job")
    seen = []
    for record in store.scan(crawl, [crawl.queues["a"]]):
        seen.append(record.url)
        if len(seen) % 300 == 0:
            put(store, f"a/+{len(seen)}", record.url, date=0)
    assert seen == urls


def test_a_full_disk_leaves_no_trace_of_the_write(store):
    put(store, "a/1")
    lease(store)
    store._db.execute("PRAGMA max_page_count = 1")  # SQLite raises this to the present size

    with pytest.raises(sqlite3.OperationalError, match="disk is full"):
        put(store, "a/1", "new/1", "new/" + "x" * 100_000, date=0)

    crawl = store.crawl("job")
    assert (crawl.scheduled, crawl.completed, crawl.leased, list(crawl.queues)) == (1, 0, 1, ["a"])
    assert put(store, "new/1") == [pb.AckMessage.OK]
    assert lease(store) == ["new/1"]


keys = st.sampled_from("abc")
urls = st.builds("{}/{}".format, keys, st.integers(0, 3))
dates = st.sampled_from([None, None, 0, 1, START + 2, START + 6])


class StoreMatchesModel(RuleBasedStateMachine):
    """The model keeps no counter, heap or cached date: it works everything out each time."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.clock = Clock()
        self.store = UrlStore(Path(self.folder.name, "frontier.db"), 0, self.clock)
        self.due, self.created = {}, {}  # by URL, in discovery order
        self.lease_ends = {}
        self.queues = {}

    def teardown(self):
        self.store.close()
        self.folder.cleanup()

    def of(self, key):
        return [url for url in self.due if url[0] == key]

    def is_leased(self, url):
        return self.lease_ends.get(url, 0) > self.clock.now

    def forget(self, urls):
        for url in urls:
            del self.due[url], self.created[url]
            self.lease_ends.pop(url, None)
        return len(urls)

    def servable(self, key, per_queue):
        queue, now, urls = self.queues[key], self.clock.now, self.of(key)
        if (
            now < max(queue["block"], queue["served"] + queue["set_delay"])
            or 0 < queue["set_limit"] <= sum(self.due[url] == 0 for url in urls)
            or 0 < per_queue <= sum(map(self.is_leased, urls))
        ):
            return []
        due = [url for url in urls if 0 < self.due[url] <= now and not self.is_leased(url)]
        return sorted(due, key=self.due.get)[: per_queue or None]

    @rule(writes=st.lists(st.tuples(urls, dates), min_size=1, max_size=6))
    def write(self, writes):
        expected = []
        for url, date in writes:
            self.queues.setdefault(url[0], defaultdict(int))
            skipped = date is None and url in self.due
            expected.append(pb.AckMessage.SKIPPED if skipped else pb.AckMessage.OK)
            if not skipped:
                self.due[url] = int(self.clock.now) if date is None else date
                self.created.setdefault(url, int(self.clock.now))
                self.lease_ends.pop(url, None)
        infos = [(pb.URLInfo(url=url, crawlID="job"), date) for url, date in writes]
        assert self.store.put(infos) == expected

    @rule(key=st.sampled_from(["", "", "a"]), per_queue=st.integers(0, 2), most=st.integers(0, 2))
    def get(self, key, per_queue, most):
        offers = {k: self.servable(k, per_queue) for k in self.queues if key in ("", k)}
        offers = {k: urls for k, urls in offers.items() if urls}

        got = lease(self.store, 2, key=key, per_queue=per_queue, max_queues=most)

        served = list(dict.fromkeys(url[0] for url in got))
        assert len(served) == min(len(offers), most or len(offers))
        assert got == [url for k in served for url in offers[k]]
        self.lease_ends |= dict.fromkeys(got, self.clock.now + 2)
        for k in served:
            self.queues[k]["served"] = self.clock.now

    @rule(seconds=st.sampled_from([0.5, 1, 2]))
    def wait(self, seconds):
        self.clock.now += seconds

    @rule(key=keys, what=st.sampled_from(["block", "set_delay", "set_limit"]), n=st.integers(0, 2))
    def steer(self, key, what, n):
        if key in self.queues:
            self.queues[key][what] = int(self.clock.now) + n if what == "block" else n
            crawl = self.store.crawl("job")
            getattr(self.store, what)(crawl, crawl.queues[key], self.queues[key][what])

    @rule(key=keys)
    def delete(self, key):
        if self.queues.pop(key, None) is not None:
            crawl = self.store.crawl("job")
            assert self.store.delete(crawl, [crawl.queues[key]]) == self.forget(self.of(key))

    @rule(age=st.integers(0, 3))
    def purge(self, age):
        crawl, cutoff = self.store.crawl("job"), self.clock.now - age
        old = [url for url, created in self.created.items() if created <= cutoff]
        assert self.store.purge(crawl, list(crawl.queues.values()), cutoff) == self.forget(old)

    @rule()
    def clear_leases(self):
        self.store.clear_leases()
        self.lease_ends.clear()

    @rule()
    def restart(self):
        self.store.close()
        self.store = UrlStore(Path(self.folder.name, "frontier.db"), 0, self.clock)
        self.lease_ends.clear()
        for queue in self.queues.values():
            queue["served"] = 0

    @invariant()
    def records_and_counters_are_exact(self):
        crawl = self.store.crawl("job")
        crawl.expire_leases(self.clock.now)
        stored = self.store.scan(crawl, list(crawl.queues.values()))
        assert {record.url: record.due for record in stored} == self.due
        scheduled = [url for url, due in self.due.items() if due]
        assert (crawl.scheduled, crawl.completed) == (
            len(scheduled),
            len(self.due) - len(scheduled),
        )
        assert crawl.leased == sum(map(self.is_leased, self.due))
        assert crawl.active_queues == len({url[0] for url in scheduled})
        assert {key: q.scheduled + q.completed for key, q in crawl.queues.items()} == {
            key: len(self.of(key)) for key in self.queues
        }


TestStoreMatchesModel = StoreMatchesModel.TestCase
TestStoreMatchesModel.settings = settings(
    max_examples=60, stateful_step_count=50, deadline=None, derandomize=True, database=None
)
