"""The stage that fetches each tuple's URL."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

from streamparse import Tuple

from frontierbolt.bolts.stages.task import BoltTask, Stage
from frontierbolt.crashes.guard import FatalPage, Guard
from frontierbolt.errors import UnstorableError
from frontierbolt.fetch.clock import monotonic_time
from frontierbolt.fetch.fetcher import Fetcher
from frontierbolt.fetch.results import FetchResult, failed, rejected
from frontierbolt.fetch.transport import Request, Response, Transport
from frontierbolt.fetch.turns import Abandoned
from frontierbolt.hooks import method_hook
from frontierbolt.parse.body import encode_body
from frontierbolt.parse.errors import only_exceptions
from frontierbolt.settings.browser import BrowserSettings
from frontierbolt.settings.fetcher import FetcherSettings
from frontierbolt.status.metadata import Metadata, coerce_metadata
from frontierbolt.status.outcome import Cause


class Fetching(Stage):
    """Fetches with those of `FetcherBolt`'s hooks that `hooks` has, and emits each result.

    A stage that follows in the same task gives `pass_on`, which takes the result and settles the
    tuple, and `page_slots`, which says how many requests for pages may be in flight.
    """

    def __init__(
        self,
        task: BoltTask,
        hooks: object,
        pass_on: Callable[[Tuple, str, FetchResult], None] | None = None,
        page_slots: Callable[[], int] = lambda: sys.maxsize,
    ) -> None:
        self._task = task
        self._settings = FetcherSettings.read(task.conf)
        self._pass_on = pass_on or self._emit
        self._fetching: set[str] = set()  # the IDs of the tuples being fetched
        self._metrics = task.metrics_for("fetcher")
        self._metrics.gauge("in_queues", lambda: len(self._fetching))
        task.spawn(self._run(hooks, page_slots))  # after `initialize`, and before any tuple's task

    async def _run(self, hooks: object, page_slots: Callable[[], int]) -> None:
        guarded = _GuardedHooks(hooks, self._task.guard)
        is_rendering = BrowserSettings.read(self._task.conf).render
        if guarded.has_interact and not (guarded.interacts and is_rendering):
            self._task.logger.warning("interact is called only if it is async, and with --render")
        self._fetcher = Fetcher(
            self._task.conf,
            self._metrics,
            prepare=guarded.prepare,
            open_transport=guarded.open_transport,
            interact=guarded.interact if guarded.interacts else None,
            page_slots=page_slots,
            alert=self._task.alert,
        )
        await self._fetcher.run()

    def receive(self, tup: Tuple) -> None:
        url = getattr(tup.values, "url", None)
        try:
            if not isinstance(url, str) or not url:
                raise UnstorableError(f"url is {url!r:.80}; expected a string")
            metadata = coerce_metadata(getattr(tup.values, "metadata", None))
        except UnstorableError as error:
            self._metrics.count("invalid")
            self._task.warn("invalid", "dropped a tuple from %r: %s", tup.component, error)
            self._task.ack(tup)  # a replay cannot help
            return
        self._fetching.add(tup.id)
        self._task.spawn(self._fetch(tup, url, metadata, monotonic_time()))

    @property
    def accepts_input(self) -> bool:
        return len(self._fetching) < self._settings.intake_limit

    def start_waiting_requests(self) -> None:
        """Call this when `page_slots` may have grown."""
        self._fetcher.start_waiting_requests()

    def drain(self) -> None:
        self._fetcher.drain()

    async def _fetch(self, tup: Tuple, url: str, metadata: Metadata, arrived_at: float) -> None:
        try:
            result = await self._result(url, metadata, arrived_at)
            if result.retry is not None:
                self._pass_on(tup._replace(id=""), *result.retry)  # unanchored
            self._pass_on(tup, url, result)
        except Abandoned:
            self._metrics.count("abandoned")
            self._task.fail(tup)
        except Exception as error:  # becomes this page's error, since a failed tuple would loop
            self._task.report_exception(f"fetching {url!r:.300}")
            try:
                self._pass_on(tup, url, failed(metadata, type(error).__name__, f"{error!r:.200}"))
            except Exception:  # from a subclass's `emit`
                self._task.fail(tup)
        finally:
            self._fetching.discard(tup.id)
            self._task.update_intake()

    async def _result(self, url: str, metadata: Metadata, arrived_at: float) -> FetchResult:
        try:
            with only_exceptions():
                return await self._fetcher.fetch(url, metadata, arrived_at)
        except FatalPage as verdict:
            self._task.warn("fatal page", "%.300r is an ERROR: %s", url, verdict)
            return rejected(metadata, Cause.CRASH, "crash", str(verdict))

    def _emit(self, tup: Tuple, url: str, result: FetchResult) -> None:
        content = encode_body(result.body, pack=self._settings.pack_content)
        self._task.emit([url, content, result.metadata, result.status.value], anchors=[tup])
        self._task.ack(tup)


class _GuardedHooks:
    """Calls the user's hooks with the request's URL in hand. Without any, it adds no work."""

    def __init__(self, hooks: object, guard: Guard) -> None:
        self._prepare = _overridden(getattr(hooks, "prepare_request", None))
        self._interact = _overridden(method_hook(hooks, "interact", 2))
        self.has_interact = self._interact is not None
        self.interacts = inspect.iscoroutinefunction(inspect.unwrap(self._interact))
        self._open_transport = getattr(hooks, "open_transport", lambda default: default)
        self._guard = guard

    def prepare(self, request: Request) -> object:
        if (prepare := self._prepare) is None:
            return None
        return self._guard.call("prepare_request", request.url, lambda: prepare(request))

    async def interact(self, page: object, request: Request) -> None:
        await self._guard.call("interact", request.url, lambda: self._interact(page, request))

    def open_transport(self, default: Transport) -> Transport:
        self._transport = self._open_transport(default)
        return default if self._transport is default else self

    async def send(self, request: Request) -> Response:
        response: Response = await self._guard.call(
            "the transport", request.url, lambda: self._transport.send(request)
        )
        return response


def _overridden(hook: Any) -> Any:
    """Return the hook, or None if it is our own, which does nothing."""
    return None if getattr(hook, "__module__", "").startswith("frontierbolt.") else hook
