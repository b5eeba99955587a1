"""The bolt that fetches URLs."""

import sys
from collections.abc import Awaitable
from typing import Any

from streamparse import Tuple

from frontierbolt.errors import UnstorableError
from frontierbolt.fetch.clock import monotonic_time
from frontierbolt.fetch.fetcher import Fetcher
from frontierbolt.fetch.results import FetchResult, failed
from frontierbolt.fetch.transport import Request, Response, SiteUnreachable, Transport
from frontierbolt.fetch.turns import Abandoned
from frontierbolt.parse.body import encode_body
from frontierbolt.parse.errors import only_exceptions
from frontierbolt.records.reading import recorded_urls
from frontierbolt.settings.fetcher import FetcherSettings
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.status.metadata import Metadata, coerce_metadata
from frontierbolt.storm.bolt import LoopBolt

__all__ = ["FetcherBolt", "Request", "Response", "SiteUnreachable", "Transport"]


class FetcherBolt(LoopBolt):
    """Fetches each tuple's `url` politely, and emits one result for it, even for a failure.

    `metadata` is optional. With several tasks, group the input so that each host's URLs reach one
    task: the spout's `key` does that. `content` is the body in base64.

    Override `prepare_request` or `open_transport` to customise it. Both run in the bolt's event
    loop, so they must not block.
    """

    outputs: Any = ("url", "content", "metadata", "status")
    _role = "fetcher"

    def prepare_request(self, request: Request) -> Awaitable[None] | None:
        """Change a request before it is sent. An override may be `async`.

        It is called for every site and for robots.txt, so check `request.url` before adding a
        secret.
        """
        return None

    def open_transport(self, default: Transport) -> Transport:
        """Return the transport that sends the requests. Called once, after `initialize`."""
        return default

    def _open(self, conf: dict[str, Any]) -> None:
        self._fetcher_settings = FetcherSettings.read(conf)
        self._fetching: set[str] = set()  # the IDs of the tuples being fetched
        self._metrics.gauge("in_queues", lambda: len(self._fetching))
        # This task starts after `initialize`, and before any tuple's task.
        self._spawn(self._run_fetcher(conf))

    async def _run_fetcher(self, conf: dict[str, Any]) -> None:
        self._fetcher = Fetcher(
            conf,
            self._metrics,
            prepare=self.prepare_request,
            open_transport=self.open_transport,
            page_slots=self._page_slots,
            earlier_urls=recorded_urls(ParserSettings.read(conf).pages_dir),
        )
        await self._fetcher.run()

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
        self._fetching.add(tup.id)
        self._spawn(self._fetch(tup, url, metadata, monotonic_time()))

    async def _fetch(self, tup: Tuple, url: str, metadata: Metadata, arrived_at: float) -> None:
        try:
            with only_exceptions():
                result = await self._fetcher.fetch(url, metadata, arrived_at)
            if result.retry is not None:
                self._pass_on(tup._replace(id=""), *result.retry)  # unanchored
            self._pass_on(tup, url, result)
        except Abandoned:
            self._metrics.count("abandoned")
            self.fail(tup)
        except Exception as error:  # becomes this page's error, since a failed tuple would loop
            self._report_exception(f"fetching {url!r:.300}")
            try:
                self._pass_on(tup, url, failed(metadata, type(error).__name__, f"{error!r:.200}"))
            except Exception:  # from a subclass's `emit`
                self.fail(tup)
        finally:
            self._fetching.discard(tup.id)
            self._update_intake()

    def _pass_on(self, tup: Tuple, url: str, result: FetchResult) -> None:
        content = encode_body(result.body, pack=self._fetcher_settings.pack_content)
        self.emit([url, content, result.metadata, result.status.value], anchors=[tup])
        self.ack(tup)

    def _accepts_input(self) -> bool:
        return len(self._fetching) < self._fetcher_settings.intake_limit

    def _page_slots(self) -> int:
        """Return how many requests for pages may be in flight, as far as the next stage goes."""
        return sys.maxsize

    def _drain(self) -> None:
        self._fetcher.drain()
