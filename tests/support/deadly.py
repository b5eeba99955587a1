"""Bolts whose hooks kill or hang their process on a URL such as /exit-in-extract."""

import asyncio
import ctypes
import os
import re
import sys
import time
from pathlib import Path

from frontierbolt.bolts import FetchParseBolt, IndexerBolt, ParserBolt, _indexer
from frontierbolt.crashes import guard
from frontierbolt.records import worker

DEEDS = {
    "exit": lambda: os._exit(0),
    "segfault": lambda: ctypes.string_at(0),
    "hang": lambda: time.sleep(3600),
    "raise": lambda: sys.exit("gave up"),
}


def act(url, place):
    if found := re.search(rf"/(\w+)-in-{place}\b", url):
        DEEDS[found[1]]()


def wait_at_gate(conf, url):
    """Hold /slow for as long as the test keeps its gate file."""
    if url.endswith("/slow"):
        gate = Path(conf["test.gate"])
        gate.with_name("waiting").touch()
        while gate.exists():
            time.sleep(0.01)


class Impatient:
    def run(self):
        guard._MIN_TIMEOUT_SECONDS = 0  # two tuple timeouts alone count
        worker.CLOSE_SECONDS = _indexer.CLOSE_SECONDS = 0.1
        super().run()


class DeadlySink:
    def __init__(self):
        self.urls = []

    def write(self, page):
        act(page.url, "write")
        self.urls.append(page.url)

    def sync(self):
        urls, self.urls = self.urls, []
        for url in urls:
            act(url, "sync")

    def close(self):
        pass


class DeadlyTransport:
    def __init__(self, default):
        self.default = default

    async def send(self, request):
        response = await self.default.send(request)
        act(request.url, "transport")
        return response


class DeadlyParser(Impatient, ParserBolt):
    def extract(self, page):
        wait_at_gate(self.storm_conf, page.url)
        act(page.url, "extract")
        return {}

    def open_sinks(self):
        return [*super().open_sinks(), DeadlySink()]


class DeadlyFetcher(DeadlyParser, FetchParseBolt):
    async def prepare_request(self, request):
        await asyncio.sleep(0)
        act(request.url, "prepare")

    def open_transport(self, default):
        return DeadlyTransport(default)


class DeadlyIndexer(Impatient, IndexerBolt):
    def store(self, records, gone):
        for record in records + gone:
            act(record["url"], "store")
        if Path(self.storm_conf["test.gate"]).exists():  # the store is down, with no timeout
            DEEDS["hang"]()
        with Path(self.storm_conf["test.gate"]).with_name("stored").open("a") as file:
            file.writelines(record["url"] + "\n" for record in records)
