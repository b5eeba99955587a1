"""The reasons that a fetcher gives for its waiting hosts."""

import asyncio

from support.components import eventually
from support.servers import Fetching, Site, closed_port, reply


def waiting(fetching):
    async def read():
        return {each.host: each for each in fetching.metrics.waiting_hosts()}

    return asyncio.run_coroutine_threadsafe(read(), fetching._loop).result(60)


def test_each_waiting_host_has_its_own_reason():
    names = dict.fromkeys(["busy.test", "slow.test", "polite.test", "down.test"], "127.0.0.1")
    config = {"fetcher.server.delay": 0.5, "frontierbolt.unreachable.pause.secs": 60}
    with (
        Site({"/": reply(429, Retry_After=600)}) as busy,
        Site({"/robots.txt": reply(body=b"User-agent: *\nCrawl-delay: 25")}) as slow,
        Site() as polite,
        closed_port() as port,
        Fetching(config, names) as fetching,
    ):
        down = f"http://down.test:{port}"
        fetching.get_all([busy.url.replace("127.0.0.1", "busy.test") + "/", down + "/"])
        for number in range(20):
            for site, name in (slow, "slow.test"), (polite, "polite.test"):
                fetching.start(f"{site.url.replace('127.0.0.1', name)}/{number}")
        expected = {
            "busy.test": "backoff",
            "slow.test": "crawl_delay",
            "polite.test": "delay",
            down: "unreachable",
        }
        eventually(lambda: {k: v.cause for k, v in waiting(fetching).items()} == expected, 10)
        hosts = waiting(fetching)
        assert "429" in hosts["busy.test"].reason
        assert 500 < hosts["busy.test"].seconds <= 600
        fetching.skipped_seconds = 3600
        assert "busy.test" not in waiting(fetching)
