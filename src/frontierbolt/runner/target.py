"""Finds the frontier for a command: one at an address, or the one in a crawl folder."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from frontierbolt.client.admin import Admin, UnreachableError
from frontierbolt.embedded.child import FrontierProcess
from frontierbolt.errors import FrontierboltError
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.settings.frontier import FrontierSettings, names_a_frontier
from frontierbolt.settings.layers import Layer, merge

T = TypeVar("T")

DEFAULT_DIR = Path("crawl")

# How long to wait for another command to start the folder's frontier, or to release the folder.
_FOLDER_TIMEOUT_SECONDS = 30.0


@dataclass(frozen=True)
class Target:
    """A crawl as the user named it: by a folder, by settings, or both."""

    directory: Path | None
    given: list[Layer]

    @property
    def layers(self) -> list[Layer]:
        """The folder's saved settings, followed by those given to this command."""
        if self.directory is None:
            return self.given
        saved = CrawlFolder(self.directory).saved_settings()
        return [Layer(f"saved in {self.directory}", saved), *self.given]

    @property
    def conf(self) -> dict[str, Any]:
        return merge(self.layers)

    @property
    def is_embedded(self) -> bool:
        return not names_a_frontier(self.conf)

    @property
    def pages(self) -> str | None:
        """The folder or the bucket that has the crawl's records, if that is known."""
        if elsewhere := self.conf.get("frontierbolt.pages.dir"):
            return str(elsewhere)
        return str(CrawlFolder.open(self.directory).pages) if self.directory else None

    @property
    def flags(self) -> list[str]:
        """The flags that name this crawl to another command."""
        given, flags = merge(self.given), []
        elsewhere = names_a_frontier(given)  # then the folder has no default
        if self.directory and (elsewhere or self.directory != DEFAULT_DIR):
            flags += ["--dir", str(self.directory)]
        if elsewhere:
            flags += ["--frontier", ",".join(FrontierSettings.read(given).addresses)]
        if crawl_id := given.get("urlfrontier.crawlid"):
            flags += ["--crawl-id", crawl_id]
        return flags

    @contextmanager
    def connection(self, *, create: bool = False, share: bool = False) -> Iterator[dict[str, Any]]:
        """Yield settings for reaching the frontier, and serve it meanwhile if nothing else does.

        A command that may take long should `share`, so that others use its server and do not wait.
        """
        if self.directory is None or not self.is_embedded:
            yield self.conf
            return
        with ExitStack() as stack:
            address = _find_or_serve(self.directory, stack, create=create, share=share)
            yield self.conf | {"urlfrontier.address": address, "urlfrontier.tls.enabled": False}

    @contextmanager
    def admin(self, *, share: bool = False) -> Iterator[Admin]:
        with self.connection(share=share) as conf, Admin(FrontierSettings.read(conf)) as admin:
            yield admin

    def ask(self, query: Callable[[Admin], T]) -> T:
        """Run a short query. It is retried if the folder's crawl ends in the middle of it."""
        deadline = time.monotonic() + 4
        while True:
            try:
                with self.admin() as admin:
                    return query(admin)
            except UnreachableError:
                if not self.is_embedded or time.monotonic() > deadline:
                    raise
                time.sleep(0.2)


def _find_or_serve(directory: Path, stack: ExitStack, *, create: bool, share: bool) -> str:
    folder = CrawlFolder(directory) if create else CrawlFolder.open(directory)
    deadline = time.monotonic() + _FOLDER_TIMEOUT_SECONDS
    while True:
        if address := folder.live_frontier():
            return address
        if not folder.in_use() or time.monotonic() > deadline:
            try:
                folder = stack.enter_context(CrawlFolder.claim(directory))
                break
            except FrontierboltError:
                if not folder.in_use() or time.monotonic() > deadline:
                    raise
        time.sleep(0.05)

    # Not on a thread: gRPC's asyncio layer fails with a second event loop, and `inject` has one.
    server = stack.enter_context(FrontierProcess(folder.database, pass_fds=folder.lock_fds))
    if share:
        folder.announce_frontier(server.address)
        stack.callback(folder.announce_frontier, None)
    return server.address
