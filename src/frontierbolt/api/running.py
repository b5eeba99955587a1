"""The object that `frontierbolt.crawl` returns."""

from collections.abc import Generator
from contextlib import suppress
from typing import Any, Self

from frontierbolt.api.display import choose_display
from frontierbolt.api.messages import CrawlRequest, CrawlSummary
from frontierbolt.api.process import CrawlProcess
from frontierbolt.errors import FrontierboltError
from frontierbolt.records.following import RecordFollower
from frontierbolt.records.store import BucketError
from frontierbolt.runner.folder import CrawlFolder


class RunningCrawl:
    """A crawl that runs inside a `with` block, and an iterator over its records.

    Records that were stored but not read when the block ends come first in the next call.
    """

    def __init__(self, request: CrawlRequest, *, progress: bool) -> None:
        self._request = request
        self._progress = progress
        self._process: CrawlProcess | None = None
        self._follower: RecordFollower | None = None  # only inside the block
        self._error_raised = False

    def __enter__(self) -> Self:
        """Store the seeds and launch Storm. Raise `FrontierboltError` if the crawl cannot start."""
        if self._process is not None:
            raise FrontierboltError("this crawl has been run: call frontierbolt.crawl() again")
        target = self._request.target
        assert target.directory is not None
        folder = CrawlFolder(target.directory)
        pages = target.conf.get("frontierbolt.pages.dir") or folder.pages
        follower = RecordFollower(pages, folder.reader_position)
        process = CrawlProcess(self._request, choose_display(progress=self._progress))
        self._process = process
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
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        assert self._process is not None and self._follower is not None
        follower, self._follower = self._follower, None
        try:
            self._records.close()
            self._process.stop()
        finally:
            follower.close()
        if self._process.error and not self._error_raised and kind is None:
            raise self._process.error

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> dict[str, Any]:
        """Wait for the next record. If the crawl has failed, raise once the records are read."""
        if self._process is None or self._follower is None:
            raise FrontierboltError(
                "a crawl runs only inside its block: write `with frontierbolt.crawl(...) as pages:`"
            )
        try:
            return next(self._records)
        except StopIteration:
            raise
        except BaseException:  # that has ended the generator, and the caller may go on reading
            self._records = self._read(self._process, self._follower)
            raise

    def stop(self) -> None:
        """Stop the crawl, from any thread. Iteration ends once the stored records are read."""
        if self._process is not None:
            self._process.stop()

    @property
    def summary(self) -> CrawlSummary | None:
        """What this run did. It is None until the crawl ends, and if an error ended it."""
        return self._process.summary if self._process else None

    def _read(
        self, process: CrawlProcess, follower: RecordFollower
    ) -> Generator[dict[str, Any], None, None]:
        while not process.ended.is_set():
            with suppress(BucketError):  # the crawl waits for its bucket too
                yield from follower.read()
            process.ended.wait(follower.poll_seconds)
        yield from follower.read()
        if process.error:
            self._error_raised = True
            raise process.error
        if process.nothing_fetched:
            raise FrontierboltError(process.nothing_fetched)
