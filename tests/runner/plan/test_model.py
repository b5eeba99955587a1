"""The plan, over random sequences of commands that may be killed at any write.

The planner, the fetcher's admission and the crawl folder are real. The frontier and the records are
dicts, and `World._fetch` does what a topology does for one URL, in the same order.
"""

import math
import os
import random
import re
from collections import Counter
from contextlib import suppress

import pytest

from frontierbolt.fetch import admission, host_counts
from frontierbolt.fetch.admission import Admission, host_name
from frontierbolt.runner.events import Listener
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.plan import core, planner, queue, requeue
from frontierbolt.runner.plan.core import Entry, Plan, Recorded, Task
from frontierbolt.runner.plan.dropped import DroppedUrls
from frontierbolt.runner.plan.forget import list_as_forgotten, waiting_urls
from frontierbolt.runner.plan.planner import Planner
from frontierbolt.status.fetch_keys import ETAG
from frontierbolt.status.metadata import Status

HOSTS = ("a.test", "b.test")
PAGES = 7
QUICK_SEQUENCES, SEQUENCES = 50, 300
NO_RULES = {"frontierbolt.max.pages.per.host": -1, "frontierbolt.exclude": []}


class Killed(Exception):
    pass


def page(host, number):
    return f"http://{host}/{number}"


def links_of(url, version):
    """Each host is a binary tree. A page's second link appears when it is first edited."""
    host, number = url.split("/")[2:]
    children = [2 * int(number) + 1, 2 * int(number) + 2][: 1 + min(version, 1)]
    return [page(host, child) for child in children if child < PAGES]


def origin_of(url):
    depth = int(math.log2(int(url.rpartition("/")[2]) + 1))
    return {"depth": [str(depth)]} | ({} if depth else {"isSeed": ["true"]})


class Frontier(dict):
    def __init__(self, tick):
        self.tick = tick
        self.writes = 0

    def size(self):
        return len(self)

    def count_scheduled(self):
        return len(self.scheduled())

    def entries(self, host=None):
        return list(self.find(self).values())

    notable = entries

    def scheduled(self):
        return [entry for entry in self.entries() if entry.due]

    def find(self, urls):
        found = (self[url] for url in urls if url in self)
        return {entry.url: entry._replace(metadata=dict(entry.metadata)) for entry in found}

    def write(self, entries):
        for entry in entries:
            self.tick()
            self[entry.url] = entry if entry.due else entry._replace(metadata={})
            self.writes += 1
            self.tick()


class Records(dict):
    """Each URL's latest version, or None for an error."""

    def why_unusable(self):
        return None

    def count(self):
        return len(self)

    def host_counts(self):
        return Counter(map(host_name, self))

    def has(self, url):
        return url in self

    def get(self, url):
        if url not in self:
            return None
        if self[url] is None:
            return Recorded(url, Status.ERROR, "", origin_of(url), {})
        return Recorded(url, Status.FETCHED, "", origin_of(url), {ETAG: [str(self[url])]})

    def all(self, *, errors_only=False, host=None):
        return [self.get(url) for url in self if not errors_only or self[url] is None]

    def origins_of_unrecorded(self, urls):
        return {url: origin_of(url) for url in urls}


class World:
    def __init__(self, path, seed):
        self.random = random.Random(seed)
        self.folder = CrawlFolder(path)
        path.mkdir()
        self.folder.save_settings(NO_RULES)
        self.frontier, self.records = Frontier(self._tick), Records()
        self.now, self.writes_left = 1000, math.inf
        self.versions, self.failing, self.forgotten = Counter(), set(), set()
        self.owed = set()  # a visit, by a --refresh or a --retry that has begun
        for url in (page(host, 0) for host in HOSTS):
            self.frontier[url] = Entry(url, self.now, origin_of(url))

    def step(self):
        choice = self.random.choice
        self.now += choice([1, 1, 2 * admission.SET_ASIDE_SECONDS])
        self.writes_left = choice([math.inf, self.random.randrange(30), self.random.randrange(8)])
        with suppress(Killed):
            choice([self._any_crawl] * 4 + [self._edit_sites, self._edit_sites, self._forget])()

    def finish(self):
        """With every rule lifted, one plain crawl must make up for all that has happened."""
        self.writes_left = math.inf
        for host in HOSTS:
            self._set_forgotten(host, False)
        self.crawl(None, NO_RULES)
        assert not self.frontier.scheduled(), "URLs are left"
        assert not self.owed, "a URL was not visited again"
        assert self.frontier.keys() == self.records.keys(), "a URL was lost"
        for url, version in self.records.items():
            links = [] if version is None else links_of(url, version)
            assert self.records.keys() >= set(links), "a link was lost"

    def _any_crawl(self):
        choice = self.random.choice
        limit = {"frontierbolt.max.pages.per.host": choice([-1, 1, 2, 3, 5])}
        exclude = {"frontierbolt.exclude": choice([[], ["/1"], ["/[03]"], ["b.test"]])}
        self.crawl(choice([None, Task.REFRESH, Task.RETRY]), choice([{}, {}, limit, exclude]))

    def _edit_sites(self):
        urls = [page(host, number) for host in HOSTS for number in range(PAGES)]
        self.versions.update(self.random.sample(urls, 9))
        self.failing = set(self.random.sample(urls, 2))

    def _forget(self):
        host = self.random.choice(HOSTS)
        self._set_forgotten(host, host not in self.forgotten)
        if host in self.forgotten:
            waiting = waiting_urls(self.frontier, host)
            planner.drop(self.frontier, DroppedUrls(self.folder.dropped), waiting)

    def _set_forgotten(self, host, is_forgotten):
        list_as_forgotten(self.folder.forgotten, host, is_forgotten=is_forgotten)
        (self.forgotten.add if is_forgotten else self.forgotten.discard)(host)

    def crawl(self, action, given):
        chosen = self.folder.saved_settings() | given
        self.conf = chosen | {
            "frontierbolt.pages.dir": str(self.folder.pages),
            "frontierbolt.traps.detect": True,
            "frontierbolt.forget.file": str(self.folder.forgotten),
        }
        errors = {url for url, version in self.records.items() if version is None}
        is_plain = not planner.pending_tasks(self.folder) and not any(
            DroppedUrls(self.folder.dropped)
        )
        others = {held.url: held for held in self.frontier.scheduled() if held.url not in errors}
        self._planner().note_tasks(action)
        self.owed |= {Task.REFRESH: self.records.keys(), Task.RETRY: errors, None: set()}[action]
        self._tick()
        self.folder.save_settings(chosen)
        retry = self._planner().prepare()
        if action is Task.RETRY:
            assert {entry.url for entry in retry.errors} == errors
            assert not is_plain or others.items() <= self.frontier.items(), "the queue was touched"
            self._run_topology(view=errors)
            return
        self._planner().review()
        self._check_planning_again_is_harmless()
        self._run_topology(view=None)
        self._check_nothing_allowed_is_left(self._planner().review())

    def _check_planning_again_is_harmless(self):
        before = self.frontier.writes, list(DroppedUrls(self.folder.dropped))
        self._planner().prepare()
        self._planner().review()
        writes, dropped = self.frontier.writes, DroppedUrls(self.folder.dropped)
        assert writes == before[0], "planning again wrote to the frontier"
        assert {each.url: each for each in dropped} == {each.url: each for each in before[1]}

    def _check_nothing_allowed_is_left(self, counts):
        assert not (counts and counts.fetchable), "the crawl ended with URLs to fetch"
        for url in self.frontier.keys() - self.records.keys() | self.owed:
            assert not self._is_allowed(url), "an allowed URL was not fetched"

    def _planner(self):
        stores = self.frontier, self.records, self.folder
        return Planner(self.conf, *stores, Listener(), clock=lambda: self.now)

    def _run_topology(self, view):
        """Fetch what is due. Now and then a tuple is replayed, or the fetcher is restarted."""
        fetcher = Admission.from_files(self.conf)
        while due := [
            entry
            for entry in self.frontier.scheduled()
            if entry.due <= self.now and (view is None or entry.url in view)
        ]:
            entry = self.random.choice(due)
            if refusal := fetcher.admit(entry.url, entry.metadata):
                self.frontier.write([Plan({}, fetcher, self.now).set_aside(entry, refusal)])
            elif (mishap := self.random.randrange(10)) == 0:
                fetcher = Admission.from_files(self.conf)
            elif mishap == 1:
                self.frontier.write([entry])  # postponed, with whatever the fetcher added
            elif mishap > 2:
                self._fetch(entry, view)

    def _fetch(self, entry, view):
        url, version = entry.url, self.versions[entry.url]
        assert self._is_allowed(url), "a forbidden URL was requested"
        assert origin_of(url).items() <= entry.metadata.items(), "a URL lost its origin"
        self._tick()
        self.owed.discard(url)
        if url in self.failing:
            self.records[url] = None
        elif entry.metadata.get(ETAG) == [str(version)]:
            self.records[url] = version  # a 304, which has no links
        else:
            self.records[url] = version
            for link in links_of(url, version):
                if link not in self.frontier:
                    self.frontier.write([Entry(link, self.now, origin_of(link))])
                    if view is not None:
                        view.add(link)
        self.frontier.write([entry._replace(due=0)])

    def _is_allowed(self, url):
        host, limit = host_name(url), self.conf["frontierbolt.max.pages.per.host"]
        is_excluded = any(re.search(each, url) for each in self.conf["frontierbolt.exclude"])
        if host in self.forgotten or (is_excluded and not url.endswith("/0")):
            return False
        return limit < 0 or url in self.records or self.records.host_counts()[host] < limit

    def _tick(self):
        self.writes_left -= 1
        if self.writes_left < 0:
            raise Killed


@pytest.fixture
def run_sequences(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr(queue, "_PORTION", 3)

    def run(seeds):
        for seed in seeds:
            world = World(tmp_path / str(seed), seed)
            for _ in range(14):
                world.step()
            world.finish()

    return run


def test_no_url_is_lost_and_no_rule_is_broken(run_sequences):
    run_sequences(range(QUICK_SEQUENCES))


@pytest.mark.slow
def test_many_more_sequences(run_sequences):
    run_sequences(range(QUICK_SEQUENCES, SEQUENCES))


def _forgets_its_tasks(self, prepare=Planner.prepare):
    try:
        return prepare(self)
    finally:
        self._folder.pending.unlink(missing_ok=True)


def _drops_before_saving(frontier, dropped, entries):
    frontier.write([entry._replace(due=0) for entry in entries])
    dropped.add(entries)


def _trusts_the_records_validators(self, recorded, held, first=False, due_again=Plan.due_again):
    return due_again(self, recorded, None)


def _puts_nothing_back(self, held, has_record, review=Plan.review):
    reviewed = review(self, held, has_record=has_record)
    return reviewed if reviewed.refusal or held.due <= self._now else core.Review(held)


def _sets_aside_each_time(self, held, refusal, set_aside=Plan.set_aside):
    return set_aside(self, held._replace(due=0), refusal)._replace(due=max(held.due, self._now) + 9)


def _ignores_dropped_urls(
    self, plan, queue, records, selection, dropped, init=requeue.Requeuer.__init__
):
    init(self, plan, queue, records, selection, {})


BREAKS = {
    "tasks are forgotten at a kill": (Planner, "prepare", _forgets_its_tasks),
    "a URL is completed before it is saved": (planner, "drop", _drops_before_saving),
    "dropped URLs never come back": (Plan, "stays_dropped", lambda *_: True),
    "set-aside URLs never come back": (Plan, "review", _puts_nothing_back),
    "setting aside is not idempotent": (Plan, "set_aside", _sets_aside_each_time),
    "validators hide unstored links": (Plan, "due_again", _trusts_the_records_validators),
    "a refresh overlooks dropped URLs": (requeue.Requeuer, "__init__", _ignores_dropped_urls),
    "revisits count towards the limit": (Plan, "_counted", lambda _, entry, has_record: entry),
    "fetchers get no counts": (planner, "save_host_counts", lambda *_: None),
    "a replay counts twice": (
        host_counts.HostCounts,
        "includes",
        lambda _, host, url, metadata: host_counts.TICKET in metadata,
    ),
}


@pytest.mark.parametrize("name", BREAKS)
def test_the_model_catches_a_break(name, run_sequences, monkeypatch):
    monkeypatch.setattr(*BREAKS[name])
    with pytest.raises(AssertionError):
        run_sequences(range(SEQUENCES))
