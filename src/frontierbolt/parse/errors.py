"""The exceptions for a page that cannot be parsed."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from frontierbolt.errors import FrontierboltError
from frontierbolt.status.outcome import Cause


class PageError(FrontierboltError):
    """The page itself is at fault, so fetching it again would not help."""

    def __init__(self, message: str, cause: Cause = Cause.PARSING) -> None:
        super().__init__(message)
        self.cause = cause


class ChildError(Exception):
    """The parser's child process cannot run. No page is at fault."""


@contextmanager
def only_exceptions() -> Iterator[None]:
    """Raise PageError in place of anything that `except Exception` would miss.

    A panic in a Rust library is such a thing, and so is `sys.exit` in a hook. Ctrl-C and the
    cancellation of the current task pass through.
    """
    try:
        yield
    except BaseException as error:
        if isinstance(error, Exception) or _is_request_to_stop(error):
            raise
        raise PageError(f"{type(error).__name__}: {error}") from error


def _is_request_to_stop(error: BaseException) -> bool:
    if isinstance(error, asyncio.CancelledError):
        with suppress(RuntimeError):  # no event loop is running
            task = asyncio.current_task()
            return task is not None and task.cancelling() > 0
    on_main_thread = threading.current_thread() is threading.main_thread()
    return isinstance(error, KeyboardInterrupt) and on_main_thread
