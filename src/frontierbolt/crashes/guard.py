"""Runs the code that handles pages, so that a death or a hang can be traced to one of them."""

import inspect
import os
import tempfile
import threading
import time
import types
from collections.abc import Callable, Coroutine, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from frontierbolt.crashes.ledger import PROVEN, UNPROVEN, Ledger
from frontierbolt.crashes.notes import SLOTS, Note, key_of
from frontierbolt.errors import FrontierboltError
from frontierbolt.settings.storm import StormSettings

_MIN_TIMEOUT_SECONDS = 120
_TICK_SECONDS = 0.5


class FatalPage(FrontierboltError):
    """The page has killed or hung too many processes, and is not handled again."""


class _Work(NamedTuple):
    place: str
    urls: Sequence[str]
    keys: list[bytes]
    waits_for_store: bool


@dataclass
class _Hand:
    """What one thread is doing. It holds `lock` meanwhile."""

    slot: int
    work: _Work | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


class Guard:
    """Guards the main thread and one other. It does nothing until it is told to."""

    def __init__(self) -> None:
        self._hands = [_Hand(slot) for slot in range(SLOTS)]
        self._ledger = Ledger(Path())
        self._note: Note | None = None

    def watch(self, tuple_seconds: float, stop: Callable[[Exception], object]) -> None:
        """Call `stop` from another thread if one `holding` lasts two tuple timeouts, or 120 s."""
        arguments = max(2 * tuple_seconds, _MIN_TIMEOUT_SECONDS), stop
        threading.Thread(target=self._watch, args=arguments, name="watchdog", daemon=True).start()

    def open(self, conf: Mapping[str, Any]) -> None:
        """Read what earlier tasks on this host died of, and start a note. Raises OSError."""
        if (folder := folder_of_run(conf)) is not None:
            self._ledger = Ledger(folder)
            with self._ledger.reading():
                self._note = Note(folder)

    def close(self) -> None:
        """Say that the process is ending by choice, so that no page is blamed."""
        if self._note is not None:
            with suppress(OSError):
                self._note.remove()

    def is_suspect(self, place: str, url: str) -> bool:
        """Return whether the page must be handled alone."""
        return bool(self._ledger.deaths) and key_of(place, url) in self._ledger.deaths

    def verdict(self, place: str, url: str) -> FatalPage | None:
        """Return the page's error if it must not be handled in this place."""
        if self._ledger.deaths and (verdict := self._ledger.verdict(key_of(place, url))):
            return FatalPage(f"{place}: {verdict}")
        return None

    def clear(self, place: str, urls: Iterable[str], *, stored: bool = False) -> None:
        """Say that the pages have passed this place. `stored` also says that its store is up."""
        if self._ledger.deaths:
            with suppress(OSError):
                for url in urls:
                    self._ledger.clear(key_of(place, url))
                if stored:
                    self._ledger.mark_store_up(key_of(place, ""))

    @contextmanager
    def holding(
        self, place: str, urls: Sequence[str] = (), *, waits_for_store: bool = False
    ) -> Iterator[None]:
        """Note that this thread has the pages in hand. For a suspect, the other thread waits."""
        hand = self._hands[threading.current_thread() is not threading.main_thread()]
        keys = [key_of(place, url) for url in urls]
        has_suspect = not self._ledger.deaths.keys().isdisjoint(keys)
        locks = [each.lock for each in self._hands] if has_suspect else [hand.lock]
        for lock in locks:
            lock.acquire()
        try:
            self._take(hand, _Work(place, urls, keys, waits_for_store))
            yield
        finally:
            self._take(hand, None)
            for lock in locks:
                lock.release()

    async def call(self, place: str, url: str, hook: Callable[[], Any]) -> Any:
        """Call a hook that may be `async`, or raise `FatalPage`.

        The page is in hand only while the hook runs, and not while it waits.
        """

        async def run() -> Any:
            return await result if inspect.isawaitable(result := hook()) else result

        if verdict := self.verdict(place, url):
            raise verdict
        result = await self._step_through(run(), place, url)
        self.clear(place, [url])
        return result

    @types.coroutine
    def _step_through(
        self, coroutine: Coroutine[Any, Any, Any], place: str, url: str
    ) -> Generator[Any, Any, Any]:
        resume: Callable[[Any], Any] = coroutine.send
        value = None
        while True:
            with self.holding(place, [url]):
                try:
                    awaited = resume(value)
                except StopIteration as end:
                    return end.value
            try:
                resume, value = coroutine.send, (yield awaited)
            except BaseException as error:  # such as a cancellation, which is the hook's to handle
                resume, value = coroutine.throw, error

    def _take(self, hand: _Hand, work: _Work | None) -> None:
        hand.work = work
        if self._note is not None:
            self._note.write(hand.slot, work.keys if work else ())

    def _watch(self, timeout: float, stop: Callable[[Exception], object]) -> None:
        seconds = [0.0] * SLOTS  # counted in ticks, so that a machine that sleeps blames no page
        while True:
            before = [hand.work for hand in self._hands]
            time.sleep(_TICK_SECONDS)
            for hand, work in zip(self._hands, before, strict=True):
                is_stuck = work is not None and hand.work is work
                seconds[hand.slot] = seconds[hand.slot] + _TICK_SECONDS if is_stuck else 0
                if work is not None and seconds[hand.slot] >= timeout:
                    stop(self._blame_hang(work, timeout))
                    return

    def _blame_hang(self, work: _Work, timeout: float) -> Exception:
        if self._note is not None and work.keys:
            with suppress(OSError):
                # An outage can look like a hang, and must not become a page's error.
                store, page = key_of(work.place, ""), work.keys[0]
                is_proven = not work.waits_for_store or self._ledger.was_store_up(store, page)
                how = f"stuck for {timeout:g} s"
                self._ledger.add(work.keys, PROVEN if is_proven else UNPROVEN, how)
        self.close()
        pages = f" on {work.urls[0]!r:.300}" if work.urls else ""
        others = f" and {len(work.urls) - 1} more" if len(work.urls) > 1 else ""
        return FrontierboltError(f"{work.place} has been stuck for {timeout:g} s{pages}{others}")


def folder_of_run(conf: Mapping[str, Any]) -> Path | None:
    """Make the folder for this run of the topology. Outside Storm, there is none by default."""
    if chosen := StormSettings.read(conf).crashes_dir:
        folder = Path(chosen).expanduser()
    elif submission := conf.get("storm.id"):
        name = f"frontierbolt-{os.getuid()}-{key_of('', str(submission)).hex()}"
        folder = Path(tempfile.gettempdir(), name)
    else:
        return None
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if not chosen and folder.lstat().st_uid != os.getuid():
        raise PermissionError(f"{folder} belongs to another user")
    return folder
