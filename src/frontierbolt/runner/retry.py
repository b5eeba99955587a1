"""Serves the errors for `crawl --retry`, so that the frontier's other URLs stay as they are."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from frontierbolt.client.admin import Admin
from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.embedded.server import EmbeddedFrontier
from frontierbolt.embedded.view import ViewStore
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.plan.core import Entry
from frontierbolt.runner.plan.queue import Queue


@contextmanager
def serve_errors(
    conf: Mapping[str, Any], real: Admin, folder: CrawlFolder, errors: list[Entry]
) -> Iterator[EmbeddedFrontier]:
    """Serve a view of the `real` frontier. It runs on a thread of this process."""
    items = map(Queue(conf, real).encoded, errors)
    chosen = ((pb.URLInfo.FromString(item.info), item.due) for item in items)
    open_store = partial(ViewStore, real=real, chosen=chosen)
    _remove_view(folder)  # of a run that was killed
    try:
        with EmbeddedFrontier(folder.retry_view, queue_delay=0, open_store=open_store) as view:
            yield view
    finally:
        _remove_view(folder)


def _remove_view(folder: CrawlFolder) -> None:
    for path in folder.path.glob(f"{folder.retry_view.name}*"):  # with SQLite's own beside it
        path.unlink()
