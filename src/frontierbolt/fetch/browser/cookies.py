"""Copies cookies between the session and one page in the browser.

The session decides which cookies a request carries. The browser has a copy only so that scripts
can read and write `document.cookie`.
"""

import contextlib
import time
from typing import TYPE_CHECKING, Any

from frontierbolt.fetch.cookies import Cookies, domain_of

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext


class ScriptCookies:
    """The cookies of the page's own site that its scripts can see."""

    def __init__(self, cookies: Cookies | None, context: "BrowserContext", url: str) -> None:
        self.changes: list[str] = []  # as Set-Cookie headers
        self._cookies = cookies
        self._context = context
        self._url = url
        self._known: dict[tuple[str, str, str], Any] = {}

    async def load(self) -> None:
        """Give the session's cookies to the browser."""
        if self._cookies is None:
            return
        for cookie in self._cookies.of_site(self._url):
            if cookie.http_only:
                continue
            copy: Any = {"name": cookie.name, "value": cookie.value, "domain": cookie.domain}
            copy |= {"path": cookie.path, "secure": cookie.secure}
            with contextlib.suppress(Exception):  # Chromium refuses more cookies than the session
                await self._context.add_cookies([copy])
        self._known = await self._read()

    async def save(self) -> None:
        """Give the session the cookies that were set or deleted since the last call."""
        if self._cookies is None:
            return
        current = await self._read()
        changed = [c for key, c in current.items() if _value(self._known.get(key)) != c["value"]]
        deleted = [c | {"expires": 0} for key, c in self._known.items() if key not in current]
        self._known = current
        for cookie in changed + deleted:
            self.changes.append(header := _set_cookie(cookie))
            self._cookies.store(_url_of(cookie), [header])

    async def _read(self) -> dict[tuple[str, str, str], Any]:
        return {
            (cookie["domain"], cookie["path"], cookie["name"]): cookie
            for cookie in await self._context.cookies()
            if not cookie["httpOnly"] and domain_of(_url_of(cookie)) == domain_of(self._url)
        }


def _value(cookie: Any) -> str | None:
    return cookie["value"] if cookie else None


def _url_of(cookie: Any) -> str:
    return f"https://{cookie['domain'].lstrip('.')}/"


def _set_cookie(cookie: Any) -> str:
    attributes = [f"{cookie['name']}={cookie['value']}", f"Path={cookie['path']}"]
    if cookie["domain"].startswith("."):
        attributes.append(f"Domain={cookie['domain']}")
    if cookie["secure"]:
        attributes.append("Secure")
    if cookie["expires"] >= 0:
        attributes.append(f"Max-Age={max(int(cookie['expires'] - time.time()), 0)}")
    return "; ".join(attributes)
