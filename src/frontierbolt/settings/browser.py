"""Settings for rendering pages in a browser."""

from dataclasses import dataclass

from frontierbolt.errors import SettingsError
from frontierbolt.settings.definition import Group, setting


def _check_selector(selector: str) -> None:
    from selectolax.lexbor import LexborHTMLParser, SelectolaxError  # few commands need it

    try:
        LexborHTMLParser("").css(selector or "*")
    except (SelectolaxError, UnicodeError):
        raise ValueError("a CSS selector for an element, such as `.product`") from None


@dataclass(frozen=True)
class BrowserSettings(Group):
    """Rendering JavaScript"""

    render: bool = setting(
        "frontierbolt.render",
        False,
        "Run each page's scripts in Chromium, and keep the result.",
        shapes_records=True,
    )
    wait_for: str = setting(
        "frontierbolt.browser.wait.for",
        "",
        "A CSS selector. A page is not recorded until an element matches it, or its time is up.",
        check=_check_selector,
        shapes_records=True,
    )
    scroll: bool = setting(
        "frontierbolt.browser.scroll",
        False,
        "Scroll each page to its end, so that it loads what it would show a reader.",
        shapes_records=True,
    )
    executable: str = setting(
        "frontierbolt.browser.path", "", "Chromium or Chrome. By default it is found on `PATH`."
    )
    sandbox: bool = setting(
        "frontierbolt.browser.sandbox",
        True,
        "Run pages in Chromium's sandbox, unless as root. Turn it off only in a container.",
    )
    max_pages: int = setting(
        "frontierbolt.browser.pages",
        8,
        "Pages that one task has open. While rendering, this also caps `fetcher.threads.number`.",
        at_least=1,
    )
    wait_seconds: float = setting(
        "frontierbolt.browser.wait.secs",
        3.0,
        "How long after a page's last request its timers and changes are still waited for.",
        at_least=0,
    )

    def __post_init__(self) -> None:
        if (self.wait_for or self.scroll) and not self.render:
            flag, name = ("--scroll", "scroll") if self.scroll else ("--wait-for", "wait_for")
            key = self.definitions()[name].key
            raise SettingsError(f"{flag} needs --render: add that, or turn off {key}")
