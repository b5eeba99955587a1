"""Starts Chromium with no network of its own, and starts it again after it has failed.

Playwright's driver is a child of this process, and Chromium is a child of the driver. Each exits
when the pipe from its parent closes, so neither outlives this process, however it ends.
"""

import asyncio
import contextlib
import importlib.util
import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from frontierbolt.errors import SettingsError
from frontierbolt.fetch.browser.scratch import scratch_folder
from frontierbolt.fetch.transport import SiteUnreachable
from frontierbolt.settings.browser import BrowserSettings

if TYPE_CHECKING:
    from playwright.async_api import Browser, Page

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
# Where Chromium writes besides its profile: a socket, crash reports, caches and certificates.
_FOLDER_VARIABLES = ("TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME")
_START_SECONDS = 30
_COMMAND_SECONDS = 10  # Chromium has hung if it takes longer to open or close a page

_FLAGS = (
    # A request that is not intercepted goes to a proxy that has no address.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--proxy-server=http://proxy.invalid",
    "--proxy-bypass-list=<-loopback>",
    # WebRTC would bypass the proxy. Chrome reads one of these flags, and headless shell the other.
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-gpu",
    "--js-flags=--max-old-space-size=512",  # MiB for one page's scripts
)


class BrowserCrash(Exception):
    """Chromium, its driver or the page's renderer process died or hung."""


def find_chromium(settings: BrowserSettings) -> str:
    """Return Chromium's path. Raise SettingsError if it or Playwright is not installed."""
    if importlib.util.find_spec("playwright") is None:
        raise SettingsError(
            '--render needs Playwright: run pip install ".[browser]" in your clone of frontierbolt'
        )
    if settings.executable:
        if path := shutil.which(Path(settings.executable).expanduser()):
            return path
        raise SettingsError(f"frontierbolt.browser.path: {settings.executable!r} is not a program")
    if path := next(filter(None, map(shutil.which, _NAMES)), None):
        return path
    raise SettingsError(
        "--render needs Chromium, and none is on PATH: run apt install chromium, "
        "or set frontierbolt.browser.path to Chromium or Chrome"
    )


class Chromium:
    """One Chromium, started when the first page needs it. One event loop owns it."""

    def __init__(self, settings: BrowserSettings, user_agent: str) -> None:
        self._path = find_chromium(settings)
        self._user_agent = user_agent
        self._has_sandbox = settings.sandbox and os.geteuid() != 0  # root cannot have one
        self._browser: Browser | None = None
        self._processes = contextlib.AsyncExitStack()
        self._starting = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def page(self) -> AsyncIterator["Page"]:
        """Open a blank page that shares no cookies or storage with any other."""
        browser = await self._running()
        try:
            async with asyncio.timeout(_COMMAND_SECONDS):
                context = await browser.new_context(
                    user_agent=self._user_agent,
                    viewport={"width": 1280, "height": 2000},
                    service_workers="block",
                    accept_downloads=False,
                )
                page = await context.new_page()
        except Exception as error:  # Playwright raises a plain Exception if its driver has died
            self._discard(browser)
            raise BrowserCrash("Chromium could not open a page") from error
        try:
            yield page
        finally:
            try:
                await asyncio.wait_for(context.close(), _COMMAND_SECONDS)
            except Exception:
                self._discard(browser)

    async def close(self) -> None:
        self._browser = None
        with contextlib.suppress(Exception):  # the driver may be dead already
            await asyncio.wait_for(self._processes.aclose(), _COMMAND_SECONDS)

    def _discard(self, browser: "Browser") -> None:
        if self._browser is browser:
            self._browser = None

    async def _running(self) -> "Browser":
        async with self._starting:
            if self._browser is None or not self._browser.is_connected():
                await self.close()
                try:
                    self._browser = await asyncio.wait_for(self._start(), _START_SECONDS)
                except Exception as error:  # an outage, which must not become the page's error
                    raise SiteUnreachable(f"Chromium did not start: {_cause(error)}") from error
            return self._browser

    async def _start(self) -> "Browser":
        from playwright.async_api import async_playwright  # an extra

        folder = await self._processes.enter_async_context(scratch_folder())
        with _temporary_files_in(folder):  # the driver makes the profile
            playwright = await self._processes.enter_async_context(async_playwright())
        return await playwright.chromium.launch(
            executable_path=self._path,
            args=_FLAGS,
            ignore_default_args=["--disable-popup-blocking"],
            chromium_sandbox=self._has_sandbox,
            env={**os.environ, **dict.fromkeys(_FOLDER_VARIABLES, folder)},
        )


@contextlib.contextmanager
def _temporary_files_in(folder: str) -> Iterator[None]:
    """Set TMPDIR for the processes that the block starts. Playwright has no argument for it."""
    usual = tempfile.gettempdir()  # Python remembers this, so its own files are not affected
    os.environ["TMPDIR"] = folder
    try:
        yield
    finally:
        os.environ["TMPDIR"] = usual


def _cause(error: Exception) -> str:
    """Return the most useful line of Playwright's report, which quotes Chromium's log."""
    if re.search("sandboxing failed|No usable sandbox|SUID sandbox|new namespace", str(error)):
        return (
            "its sandbox is not available: run apt install chromium-sandbox, or, in a container "
            "that isolates it, use --set frontierbolt.browser.sandbox=false"
        )
    logged = re.findall(r"\[err\] (.+)", str(error))
    return (logged[-1] if logged else str(error).partition("\n")[0] or "it timed out")[:200]
