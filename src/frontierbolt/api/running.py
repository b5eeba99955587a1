"""The object that `frontierbolt.crawl` returns."""

import asyncio
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any, Self, TypeVar

from frontierbolt.api.arguments import Urls, checked_seeds
from frontierbolt.api.display import choose_display
from frontierbolt.api.messages import CrawlRequest, CrawlSummary
from frontierbolt.api.process import CrawlProcess
from frontierbolt.errors import FrontierboltError
from frontierbolt.records.following import RecordFollower
from frontierbolt.records.store import BucketError
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.schema import Record

T = TypeVar("T")


class RunningCrawl:
    """A crawl that runs inside a `with` or `async with` block, and an iterator over its records.

    Records that were stored but not read when the block ends come first in the next call.
    """

    def __init__(self, request: CrawlRequest, *, progress: bool) -> None:
        self._request = request
        self._progress = progress
        self._process: CrawlProcess | None = None
        self._follower: RecordFollower | None = None  # only inside the block
        self._error_raised = False
        self._is_handling_record = False  # the loop has one, and has not asked for the next

    def __enter__(self) -> Self:
        """Store the seeds and launch Storm. Raise `FrontierboltError` if the crawl cannot start."""
        self._await_start(*self._launch())
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        process, follower = self._inside_block()
        self._follower = None
        if kind and self._is_handling_record and process.urls_added:
            follower.put_back()  # or the URLs that the loop had yet to add for it would be lost
        try:
            self._records.close()
            process.stop()
        finally:
            follower.close()
        if process.error and not self._error_raised and kind is None:
            raise process.error

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> dict[str, Any]:
        """Wait for the next record. If the crawl has failed, raise once the records are read."""
        process, follower = self._inside_block()
        while (record := self._poll()) is None:
            if self._is_exhausted:
                raise StopIteration
            process.ended.wait(follower.poll_seconds)
        return record

    async def __aenter__(self) -> Self:
        process, follower = await _in_thread(self._launch, undo=lambda _: self.stop())
        try:
            await asyncio.to_thread(self._await_start, process, follower)
        except asyncio.CancelledError:
            await _in_thread(self.stop)
            raise
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await _in_thread(lambda: self.__exit__(kind))

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> dict[str, Any]:
        """Do as `__next__` does. If it is cancelled, no record is lost."""
        _, follower = self._inside_block()
        while (record := await _in_thread(self._poll, undo=self._put_back)) is None:
            if self._is_exhausted:
                raise StopAsyncIteration
            await asyncio.sleep(follower.poll_seconds)
        return record

    def add(self, urls: Urls) -> None:
        """Add seeds: a URL, a dict from URL to data, or any number of URLs and (URL, data) pairs.

        It does not wait. The crawl goes on until the loop has asked for a record after the last.
        """
        process, _ = self._inside_block()
        process.add(checked_seeds(urls))

    def stop(self) -> None:
        """Stop the crawl, from any thread. Iteration ends once the stored records are read."""
        if self._process is not None:
            self._process.stop()

    @property
    def summary(self) -> CrawlSummary | None:
        """What this run did. It is None until the crawl ends, and if an error ended it."""
        if self._process is None:
            return None
        if not self._process.urls_added:  # a program may wait for this in place of reading
            self._process.release(self._process.pause)
        return self._process.summary

    def _launch(self) -> tuple[CrawlProcess, RecordFollower]:
        if self._process is not None:
            raise FrontierboltError("this crawl has been run: call frontierbolt.crawl() again")
        target = self._request.target
        assert target.directory is not None
        folder = CrawlFolder(target.directory)
        pages = target.conf.get("frontierbolt.pages.dir") or folder.pages
        # A record is saved as read only once the URLs that the loop added for it are stored.
        follower = RecordFollower(pages, folder.reader_position, lambda: process.await_stored())
        process = CrawlProcess(self._request, choose_display(progress=self._progress))
        self._process = process
        return process, follower

    def _await_start(self, process: CrawlProcess, follower: RecordFollower) -> None:
        try:
            process.started_or_ended.wait()
            if process.error and not process.started:
                raise process.error
            follower.save()
        except BaseException:
            process.stop()
            raise
        self._follower = follower
        self._records = self._read(process, follower)
        self._is_exhausted = False

    def _inside_block(self) -> tuple[CrawlProcess, RecordFollower]:
        if self._process is None or self._follower is None:
            raise FrontierboltError(
                "a crawl runs only inside its block: write `with frontierbolt.crawl(...) as pages:`"
            )
        return self._process, self._follower

    def _poll(self) -> Record | None:
        """Return the next record, or None if there is none now."""
        self._is_handling_record = False
        try:
            record = next(self._records)
        except StopIteration:
            self._is_exhausted = True
            return None
        except BaseException:  # that has ended the generator, and the caller may go on reading
            self._records = self._read(*self._inside_block())
            raise
        self._is_handling_record = record is not None
        return record

    def _put_back(self, record: Record | None) -> None:
        if record is not None:
            process, follower = self._inside_block()
            self._is_handling_record = False
            follower.put_back()
            self._records = self._read(process, follower)

    def _read(
        self, process: CrawlProcess, follower: RecordFollower
    ) -> Generator[Record | None, None, None]:
        while not process.ended.is_set():
            pause = process.pause  # first, so that all the records before it are read
            with suppress(BucketError):  # the crawl waits for its bucket too
                yield from follower.read()
                process.release(pause)
            yield None
        yield from follower.read()
        if process.error:
            self._error_raised = True
            raise process.error
        if process.nothing_fetched:
            raise FrontierboltError(process.nothing_fetched)


async def _in_thread(work: Callable[[], T], undo: Callable[[T], object] = lambda _: None) -> T:
    """Return the result of `work`. If the task is cancelled, let it finish and then undo it."""
    running = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        with suppress(Exception):
            await asyncio.to_thread(undo, await running)
        raise
