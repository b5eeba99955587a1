"""Subclasses as users write them, mistakes included. The URL says which mistake to make."""

import logging
import os
import subprocess
import sys
import time
from datetime import UTC, datetime

from frontierbolt.bolts import StatusUpdaterBolt
from frontierbolt.spouts import FrontierSpout
from frontierbolt.storm import bolt as base

NEW_YEAR = datetime(2040, 1, 1, tzinfo=UTC)
EMITS = {
    "emit-and-ask-for-task-ids": {"need_task_ids": True},
    "emit-directly": {"direct_task": 3},
    "emit-on-an-undeclared-stream": {"stream": "nowhere"},
    "emit-too-few-values": {"tup": ["key"]},
    "emit-what-json-cannot-hold": {"tup": ["key", object()]},
}


def misbehave(url, place):
    if f"/noise-in-{place}" in url:
        print("printed\nend")
        os.write(1, b"written to descriptor 1 \xff\nend\n")
        subprocess.run(["echo", "from a child process"], check=True)
    if f"/flood-in-{place}" in url:
        print("x" * 1_000_000)
    if f"/slow-raise-in-{place}" in url:
        time.sleep(0.3)
    if f"raise-in-{place}" in url:
        raise KeyError(f"a bug in {place}")
    if f"/sleep-in-{place}" in url:
        time.sleep(3)
    if f"/slow-in-{place}" in url:
        time.sleep(0.02)


class ExplodingKey(str):
    """A queue key that raises outside the hook, and so inside the iterator of outlinks."""

    def replace(self, *_):
        raise RuntimeError("exploded")


class CustomUpdater(StatusUpdaterBolt):
    def initialize(self, conf, context):
        super().initialize(conf, context)
        print("starting")
        self.section_prefix = conf["my.prefix"]

    def process(self, tup):
        misbehave(tup.values.url, "process")
        if (options := EMITS.get(tup.values.url.rpartition("/")[2])) is not None:
            self.emit(**{"tup": ["key", {}], "stream": "queue", **options})
        super().process(tup)
        misbehave(tup.values.url, "the-end")
        if "/settle-again" in tup.values.url:
            self.fail(tup)
            self.fail(tup)
            self.emit(["key", {}], stream="queue", anchors=[tup])

    def queue_key(self, url, metadata):
        misbehave(url, "queue_key")
        if "/news/" in url:
            return f"{self.section_prefix}_news"
        if "/exploding-key" in url:
            return ExplodingKey("key")
        return 42 if "/wrong-key" in url else super().queue_key(url, metadata)

    def next_fetch(self, url, status, metadata):
        misbehave(url, "next_fetch")
        if "/news/" in url:
            metadata["isFeed"] = ["true"]
            return NEW_YEAR if status == "FETCHED" else None
        return "tomorrow" if "/wrong-date" in url else super().next_fetch(url, status, metadata)


class ClumsyUpdater(StatusUpdaterBolt):
    def initialize(self, conf, context):
        logging.getLogger().addHandler(logging.StreamHandler(sys.stdout))

    def process(self, tup):
        self.logger.warning("x" * 20_000)
        self.report_metric("unregistered", 1)
        super().process(tup)

    def ack(self, tup):
        super().ack(tup.id)


class HungUpdater(StatusUpdaterBolt):
    def run(self):
        base._MIN_HANG_SECONDS = 0
        super().run()

    def queue_key(self, url, metadata):
        time.sleep(3600)


class InboxWatcher(StatusUpdaterBolt):
    def initialize(self, conf, context):
        self._metrics.gauge("inbox", lambda: self.longest)

    longest = 0

    def process(self, tup):
        self.longest = max(self.longest, len(self._pipe.inbox))
        super().process(tup)


class ClumsySpout(FrontierSpout):
    def emit(self, tup, **options):
        if not tup[0].endswith(".pdf"):
            super().emit(tup, **options)

    def ack(self, tup_id):
        self.raise_exception(KeyError(tup_id))
        raise KeyError(tup_id)


class CustomSpout(FrontierSpout):
    raised = False

    def emit(self, tup, **options):
        if not self.raised:
            self.raised = "/raise" in tup[0]
            misbehave(tup[0], "emit")
        super().emit(tup, **options)
