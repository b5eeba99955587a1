"""Lets the demo share a folder with real crawls.

The demo runs in ./crawl, so that the other commands find its results with no flags. The first real
crawl replaces it, and it never replaces a real crawl.
"""

import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

from frontierbolt.client.admin import Admin
from frontierbolt.embedded import EmbeddedFrontier
from frontierbolt.errors import SettingsError
from frontierbolt.runner.demo_site import DemoSite
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.settings.frontier import FrontierSettings

DEMO_SETTINGS = {"fetcher.server.delay": 0.02}  # never saved, so no real site is crawled this fast


def prepare_demo(
    folder: CrawlFolder,
    stack: ExitStack,
    notify: Callable[[str], None],
    *,
    wanted: bool,
    seeded: bool,
) -> DemoSite | None:
    """Prepare the folder for this run. Return the demo's site if the run is to crawl it."""
    marker = folder.path / "demo.url"
    url = marker.read_text().strip() if marker.is_file() else None
    left = _urls_left(folder, url) if url else None
    if url is None or left is None:
        marker.unlink(missing_ok=True)
        if not wanted:
            return None
        if folder.database.exists() or folder.pages.exists() or folder.saved_settings():
            raise SettingsError(f"{folder.path} holds a crawl: give the demo another with --dir")
    else:
        if left and not seeded:
            with suppress(OSError):  # its port has been taken, so the stored URLs are useless
                return stack.enter_context(DemoSite(urlsplit(url).port or 0))
            wanted = True
        if not wanted and not seeded:
            return None
        notify(f"Clearing the last demo out of {folder.path}")
        _clear(folder)
        marker.unlink()
        if seeded:
            return None
    site = stack.enter_context(DemoSite())
    marker.write_text(site.url)
    return site


def _urls_left(folder: CrawlFolder, site_url: str) -> int | None:
    """Count the demo's scheduled URLs. Return None if the folder holds any other URL."""
    with EmbeddedFrontier(folder.database) as frontier:
        conf = {"urlfrontier.address": frontier.address}
        with Admin(FrontierSettings.read(conf)) as admin:
            crawls = admin.crawls()
        left = 0
        for crawl in crawls:
            with Admin(FrontierSettings.read(conf | {"urlfrontier.crawlid": crawl})) as admin:
                if not all(stored.url.startswith(site_url) for stored in admin.urls()):
                    return None
                left += admin.stats().scheduled
        return left


def _clear(folder: CrawlFolder) -> None:
    for path in folder.pages, folder.metrics:
        shutil.rmtree(path, ignore_errors=True)
    for path in folder.path.glob(f"{folder.database.name}*"):  # with SQLite's own beside it
        path.unlink()
    for path in folder.run, folder.forgotten, folder.dropped, folder.pending:
        path.unlink(missing_ok=True)
    folder.save_settings({})
