"""Settings for rendering pages in a browser."""

from dataclasses import dataclass

from frontierbolt.settings.definition import Group, setting


@dataclass(frozen=True)
class BrowserSettings(Group):
    """Rendering JavaScript"""

    render: bool = setting(
        "frontierbolt.render",
        False,
        "Run each page's scripts in Chromium, and keep the result.",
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
