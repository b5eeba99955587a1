"""Chooses where a crawl's progress is shown: in a notebook, on standard error, or nowhere."""

import sys
import time
from collections import deque
from typing import TypeAlias

from frontierbolt.cli.display import LiveDisplay, PlainDisplay, describe, open_display
from frontierbolt.cli.terminal import plain
from frontierbolt.runner.events import Listener, Progress

_NOTICES_SHOWN = 10
_REDRAW_SECONDS = 1.0


class NoDisplay(Listener):
    def close(self) -> None:
        pass


class NotebookDisplay(Listener):
    """Updates one output of the current cell, with the latest notices and the progress."""

    def __init__(self) -> None:
        from IPython.display import display

        self._output = display({"text/plain": "Starting"}, raw=True, display_id=True)
        self._notices: deque[str] = deque(maxlen=_NOTICES_SHOWN)
        self._due_at = 0.0

    def notice(self, text: str) -> None:
        self._notices.append("\n".join(map(plain, text.split("\n"))))

    def seeding(self, counts: str | None, share_read: float | None) -> None:
        self._show(f"Seeds: {counts}" if counts else "")

    def progress(self, progress: Progress) -> None:
        status = "{elapsed}  {counts}; {pace}".format_map(describe(progress))
        if progress.waiting_for:
            status += f"\nwaiting: {plain(progress.waiting_for)}"
        self._show(status)

    def close(self) -> None:
        self._due_at = 0.0
        self._show("")

    def _show(self, status: str) -> None:
        if (now := time.monotonic()) >= self._due_at:
            self._due_at = now + _REDRAW_SECONDS
            text = "\n".join([*self._notices, status]).rstrip()
            self._output.update({"text/plain": text}, raw=True)


Display: TypeAlias = NoDisplay | NotebookDisplay | PlainDisplay | LiveDisplay


def choose_display(*, progress: bool) -> Display:
    if not progress:
        return NoDisplay()
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return NotebookDisplay() if hasattr(shell, "kernel") else open_display()
