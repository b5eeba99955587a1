"""Copies a folder's URLs and records to the frontier and the place that a cluster uses.

Nothing is removed, and each copy can be repeated. The folder points to the copies only once its new
settings are saved, so a command that is killed before then leaves the crawl where it was.
"""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from frontierbolt.client.admin import Admin, UnreachableError
from frontierbolt.embedded.child import FrontierProcess
from frontierbolt.errors import FrontierboltError
from frontierbolt.records.files import replace_file
from frontierbolt.records.places import copy_records
from frontierbolt.runner.events import Listener
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.seeds import Seed
from frontierbolt.seeds.loader import SeedCounts, load_seeds
from frontierbolt.settings.frontier import FrontierSettings, names_a_frontier
from frontierbolt.text import counted

_PAGES_DIR = "frontierbolt.pages.dir"


class Move:
    """From where the `earlier` settings keep a crawl, to where `conf` and its `admin` do."""

    def __init__(
        self, folder: CrawlFolder, earlier: Mapping[str, Any], conf: Mapping[str, Any], admin: Admin
    ) -> None:
        self._folder = folder
        self._earlier = earlier
        self._conf = conf
        self._destination = _crawl_name(conf)
        self._note = folder.path / "moving.txt"  # names the crawl that holds a part of the URLs
        if not names_a_frontier(earlier):
            self.brings_urls = folder.database.exists()
        elif _crawl_name(earlier) == self._destination:
            self.brings_urls = False
        else:  # a crawl that has URLs already is taken for the same one, at a new address
            is_unfinished = self._note.exists() and self._note.read_text() == self._destination
            self.brings_urls = is_unfinished or not admin.stats().queues

    def check(self, claimed: CrawlFolder) -> None:
        """Raise if the URLs cannot be read."""
        self._folder = claimed
        if self.brings_urls:
            with self._source() as source:
                next(source.urls(), None)

    def copy(self, listener: Listener) -> None:
        source, place = self._earlier.get(_PAGES_DIR), self._conf.get(_PAGES_DIR)
        source = str(self._folder.pages) if source is None else source
        if source and place and (files := copy_records(source, place)):
            listener.notice(f"Copied {counted(files, 'file')} of records to {place}")
        if self.brings_urls:
            replace_file(self._note, self._destination.encode())
            copied = counted(self._copy_urls(listener).accepted, "URL")
            listener.notice(f"Copied {copied} to {self._destination}")

    def finish(self) -> None:
        """Call this once the new settings are saved."""
        self._note.unlink(missing_ok=True)

    def _copy_urls(self, listener: Listener) -> SeedCounts:
        """Copy every URL with its queue, its metadata and its date."""
        with self._source() as source:
            stats = source.stats()

            def report(counts: SeedCounts) -> None:
                total = max(stats.scheduled + stats.completed, counts.accepted)
                listener.requeueing(counts.accepted, total)

            urls = (Seed(u.url, u.url, u.metadata, u.key, due=u.due) for u in source.urls())
            try:
                return load_seeds(self._conf, [urls], listener.notice, report)
            finally:
                listener.seeding(None, None)

    @contextmanager
    def _source(self) -> Iterator[Admin]:
        conf, folder = dict(self._earlier), self._folder
        with ExitStack() as stack:
            if not names_a_frontier(conf):
                server = FrontierProcess(folder.database, pass_fds=folder.lock_fds)
                conf["urlfrontier.address"] = stack.enter_context(server).address
                conf["urlfrontier.tls.enabled"] = False
            try:
                source = stack.enter_context(Admin(FrontierSettings.read(conf)))
            except UnreachableError as error:
                raise FrontierboltError(
                    f"{error}. The folder's URLs are there. If it is lost, first fill the new one "
                    "from the records, with `frontierbolt requeue --all --dir DIR --frontier NEW`"
                ) from error
            yield source


def _crawl_name(conf: Mapping[str, Any]) -> str:
    frontier = FrontierSettings.read(conf)
    return f"the crawl {frontier.crawl_id_or_default!r} at {', '.join(frontier.addresses)}"
