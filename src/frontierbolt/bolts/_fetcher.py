"""The bolt that fetches URLs."""

from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any

from frontierbolt.bolts.stages.fetching import Fetching
from frontierbolt.bolts.stages.task import BoltTask, Stage, StageBolt
from frontierbolt.fetch.transport import Request, Response, SiteUnreachable, Transport
from frontierbolt.hooks import default_hook
from frontierbolt.settings.stages import StageSettings

if TYPE_CHECKING:
    from playwright.async_api import Page

__all__ = ["FetcherBolt", "Request", "Response", "SiteUnreachable", "Transport"]


class FetcherBolt(StageBolt):
    """Fetches each tuple's `url` politely, and emits one result for it, even for a failure.

    `metadata` is optional. With several tasks, group the input so that each host's URLs reach one
    task: the spout's `key` does that. `content` is the body in base64.

    Override `prepare_request`, `open_transport` or `interact` to customise it. They run in the
    bolt's event loop, so they must not block.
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

    @default_hook
    async def interact(self, page: "Page", request: Request) -> None:
        """Click or type in a rendered page before it is recorded. `page` is Playwright's.

        If this raises, or is still running at `request.deadline`, the page is recorded as it is
        then, and marked `incomplete`.
        """

    def _open_stage(self, task: BoltTask) -> Stage:
        if not StageSettings.read(task.conf).fetch_and_parse:
            return Fetching(task, self)
        from frontierbolt.bolts.stages.fetching_and_parsing import FetchingAndParsing

        return FetchingAndParsing(task, self)
