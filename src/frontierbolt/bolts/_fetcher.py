"""The bolt that fetches."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from streamparse import Tuple

from frontierbolt.errors import UnstorableError
from frontierbolt.fetch import results
from frontierbolt.fetch.client import FetchFailure
from frontierbolt.fetch.clock import steady_time
from frontierbolt.fetch.fetcher import Fetcher
from frontierbolt.fetch.turns import Abandoned
from frontierbolt.parse.body import encode_body
from frontierbolt.settings.fetcher import FetcherSettings
from frontierbolt.status.metadata import Metadata, coerce_metadata
from frontierbolt.storm.bolt import LoopBolt


class FetcherBolt(LoopBolt):
    """Fetches each tuple's `url` politely, and emits the outcome, whatever it is.

    `metadata` is optional. With several tasks, group the input so that each host's URLs reach one
    task: the spout's `key` does that. `content` is the body in base64.
    """

    outputs: Any = ("url", "content", "metadata", "status")
    _role = "fetcher"

    def _open(self, conf: dict[str, Any]) -> None:
        settings = FetcherSettings.read(conf)
        self._intake_limit = settings.intake_limit
        self._pack = settings.pack_content
        self._held = 0
        # A look-up blocks a thread. With asyncio's few, dead name servers would stall every host.
        self._loop.set_default_executor(ThreadPoolExecutor(settings.concurrency, "dns"))
        self._fetcher = Fetcher(conf, self._metrics)
        self._metrics.gauge("in_queues", lambda: self._held)
        self._spawn(self._fetcher.run())

    def process(self, tup: Tuple) -> None:
        url = getattr(tup.values, "url", None)
        try:
            if not isinstance(url, str) or not url:
                raise UnstorableError(f"url is {url!r:.80}; expected a string")
            metadata = coerce_metadata(getattr(tup.values, "metadata", None))
        except UnstorableError as error:
            self._metrics.count("invalid")
            self._warn("invalid", "dropped a tuple from %r: %s", tup.component, error)
            self.ack(tup)  # a replay cannot help
            return
        self._held += 1
        if self._held >= self._intake_limit:
            self._pause_intake()
        self._spawn(self._fetch(tup, url, metadata, steady_time()))

    async def _fetch(self, tup: Tuple, url: str, metadata: Metadata, arrived_at: float) -> None:
        try:
            outcome = await self._fetcher.fetch(url, metadata, arrived_at)
        except Abandoned:
            self._metrics.count("abandoned")
            self.fail(tup)
            return
        except Exception as error:  # becomes this page's error, since a failed tuple would loop
            self._report_exception(f"fetching {url!r:.300}")
            failure = FetchFailure(type(error).__name__, f"{error!r:.200}")
            outcome = results.failed(metadata, failure)
        finally:
            self._held -= 1
            self._resume_intake()
        content = encode_body(outcome.body, pack=self._pack)
        self.emit([url, content, outcome.metadata, outcome.status.value], anchors=[tup])
        self.ack(tup)

    def _drain(self) -> None:
        self._fetcher.drain()
