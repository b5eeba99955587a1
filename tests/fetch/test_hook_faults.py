"""A fetcher whose hook raises what is not an Exception."""

import asyncio
import sys

from frontierbolt.bolts import FetcherBolt
from frontierbolt.testing import BoltHost
from support.servers import Site, reply

LOCAL = {"fetcher.server.delay": 0, "frontierbolt.private.allow": "127.0.0.1"}


class Panic(BaseException):
    pass


class Faulty(FetcherBolt):
    async def prepare_request(self, request):
        path = request.url.rpartition("/")[2]
        if path == "exit" or request.metadata.get("exit.on") == [path]:
            sys.exit(3)
        if path == "panic":
            raise Panic
        if path == "cancelled":
            raise asyncio.CancelledError


def test_it_is_the_error_of_that_page_alone():
    with (
        Site({"/good": reply()}) as site,
        BoltHost(Faulty, ["url", "metadata"], config=LOCAL) as host,
    ):
        for path, metadata, status, cause in [
            ("first", {"exit.on": ["robots.txt"]}, "FETCH_ERROR", "SystemExit: 3"),
            ("exit", {}, "FETCH_ERROR", "SystemExit: 3"),
            ("panic", {}, "FETCH_ERROR", "Panic"),
            ("cancelled", {}, "FETCH_ERROR", "CancelledError"),
            ("good", {}, "FETCHED", "200"),
        ]:
            assert host.outcome(host.send([f"{site.url}/{path}", metadata])) == "ack"
            assert host.emitted[-1].values[3] == status
            assert cause in str(host.emitted[-1].values[2])
