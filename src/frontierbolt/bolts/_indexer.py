"""The bolt that stores records in an index before their pages are marked fetched."""

import inspect
import math
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from streamparse.dsl.component import ComponentSpec

from frontierbolt.bolts.stages.indexing import Indexing
from frontierbolt.bolts.stages.task import BoltTask, Stage, StageBolt
from frontierbolt.errors import SettingsError
from frontierbolt.records import stream
from frontierbolt.records.indexing import Records
from frontierbolt.records.storing import CLOSE_SECONDS, StoreThread


class IndexerBolt(StageBolt):
    """Stores the parser's records in batches, and then emits their pages for the status updater.

    Override `store`. It runs on one worker thread with `initialize` and `cleanup`, so it may block
    and they can share a connection. The rules are in `frontierbolt.records.indexing`.
    """

    outputs: Any = ("url", "metadata", "status", "outlinks")
    permanent_errors: tuple[type[Exception], ...] = ()
    """The exceptions with which `store` refuses a record. That page alone becomes an ERROR."""

    _role = "indexer"
    _counter_lock = threading.Lock()

    def store(self, records: Records, gone: Records) -> None:
        """Add or replace `records`, remove the URLs in `gone`, and return once that is durable.

        A page is gone after a 404, a 410, a redirect, `noindex` or a ban in robots.txt. After any
        other failure it is in neither list.

        A URL is in a call at most once, but may come again in a later call. An exception that is
        not in `permanent_errors` is an outage: the pages are fetched and sent again.
        """
        raise NotImplementedError

    def count(self, name: str, amount: float = 1) -> None:
        """Add to one of this task's counters. Any thread may call it."""
        if not isinstance(name, str) or not math.isfinite(amount):
            raise ValueError(f"count takes a name and a finite number, not {name!r}, {amount!r}")
        with self._counter_lock:
            self._metrics.count(name, float(amount))

    @classmethod
    def spec(  # type: ignore[override]  # as streamparse's Bolt differs from its ShellBolt
        cls, name: str | None = None, inputs: Any = None, par: Any = None, config: Any = None
    ) -> Any:
        """Return the bolt's place in a topology. A parser in `inputs` means its `records`."""
        if isinstance(inputs, dict):
            inputs = {_records_of(source): grouping for source, grouping in inputs.items()}
        elif isinstance(inputs, list | tuple):
            inputs = [_records_of(source) for source in inputs]
        elif inputs is not None:
            inputs = [_records_of(inputs)]
        return super().spec(name, inputs, par, config)  # type: ignore[no-untyped-call]

    def _open_stage(self, task: BoltTask) -> Stage:
        check_store(type(self))
        try:
            isinstance(None, self.permanent_errors)
        except TypeError:
            raise SettingsError("set permanent_errors to a tuple of exception classes") from None
        thread = StoreThread("indexer")

        def on_thread(hook: Callable[..., None], timeout: float | None) -> Callable[..., None]:
            return lambda *args: thread.run_and_wait(partial(hook, *args), timeout)

        # The base class calls these on the loop's thread, but sqlite3, for one, allows a
        # connection to be used only on the thread that opened it.
        vars(self)["initialize"] = on_thread(self.initialize, None)
        vars(self)["cleanup"] = on_thread(self.cleanup, CLOSE_SECONDS)
        return Indexing(task, self, thread)


def check_store(cls: type[IndexerBolt]) -> None:
    """Raise `SettingsError` if the class has no `store` that can work."""
    store = cls.store
    # These would return without running, and their pages would be marked fetched.
    deferred = inspect.iscoroutinefunction(store) or inspect.isasyncgenfunction(store)
    if store is IndexerBolt.store or deferred or inspect.isgeneratorfunction(store):
        raise SettingsError("define `store(self, records, gone)`, without async or yield")


def _records_of(source: Any) -> Any:
    offers_records = isinstance(source, ComponentSpec) and stream.NAME in source.outputs
    return source[stream.NAME] if offers_records else source
