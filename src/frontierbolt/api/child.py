"""The process that runs a crawl for `frontierbolt.crawl`. SIGTERM stops it as it stops the command.

Standard output is a socket. The process receives a `CrawlRequest` on it, and then the URLs that
the caller adds. It sends back each call to its listener, then the summary or the error.
"""

import os
import sys
import threading
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, cast

from frontierbolt.api.additions import CallersAdditions
from frontierbolt.api.messages import CrawlRequest, CrawlSummary
from frontierbolt.api.wording import with_argument_names
from frontierbolt.cli.crawl import stop_on_signals
from frontierbolt.cli.summary import Summary
from frontierbolt.cli.terminal import plain
from frontierbolt.cpu import work_in_batches
from frontierbolt.errors import FrontierboltError, SettingsError
from frontierbolt.hints import target_flags
from frontierbolt.runner.crawl import Crawl
from frontierbolt.runner.events import Listener, Progress
from frontierbolt.settings.layers import unused_keys

_NOTICES_KEPT = 100


class _Sender(Listener):
    def __init__(self, connection: "Connection[Any, Any]") -> None:
        self.notices: list[str] = []
        self._connection = connection
        self._lock = threading.Lock()  # notices come from several threads

    def send(self, event: str, *arguments: object) -> None:
        with self._lock:
            self._connection.send((event, arguments))

    def notice(self, text: str) -> None:
        text = with_argument_names(text)
        if len(self.notices) < _NOTICES_KEPT:
            self.notices.append(text)
        self.send("notice", text)

    def seeding(self, counts: str | None, share_read: float | None) -> None:
        self.send("seeding", counts, share_read)

    def progress(self, progress: Progress) -> None:
        self.send("progress", progress)


def main() -> None:
    connection: Connection[Any, Any] = Connection(os.dup(sys.stdout.fileno()))
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # the module of a user's class may print
    sender = _Sender(connection)
    try:
        request, additions = connection.recv(), CallersAdditions(sender.send, sender.notice)
        threading.Thread(target=_receive, args=(connection, additions), daemon=True).start()
        sender.send("summary", *_run(request, sender, additions))
    except (FrontierboltError, OSError) as error:
        kind = SettingsError if isinstance(error, SettingsError) else FrontierboltError
        sender.send("error", kind(with_argument_names(str(error))))
    except (Exception, SystemExit):
        sender.send("error", FrontierboltError(f"the crawl failed:\n{traceback.format_exc()}"))


def _receive(connection: "Connection[Any, Any]", additions: CallersAdditions) -> None:
    with suppress(EOFError, OSError):
        while True:
            match connection.recv():
                case "add", seeds:
                    additions.add(seeds)
                case "release", pause:
                    additions.release(pause)


def _run(
    request: CrawlRequest, sender: _Sender, additions: CallersAdditions
) -> tuple[CrawlSummary, str | None]:
    """Return the summary, and why nothing could be fetched if nothing could."""
    target = request.target
    target_flags.set(target.flags)
    if unused := unused_keys(target.given):
        sender.notice(f"frontierbolt does not use these settings: {', '.join(unused)}")
    work_in_batches()
    crawl = Crawl(target, sender, additions=additions, **request.arguments)
    stop_on_signals(crawl)
    result = crawl.run()

    assert target.directory is not None
    report = Summary(result, target.directory, target.conf)
    summary = CrawlSummary(
        ending=cast(Any, result.ending.name.lower()),
        fetched=result.pages.fetched,
        redirects=result.pages.redirects,
        errors=result.pages.errors,
        queued=result.queued,
        seconds=result.seconds,
        notices=tuple(sender.notices),
        _text="\n".join(map(plain, report.lines())),
    )
    return summary, (failure := report.failure()) and with_argument_names(failure)


if __name__ == "__main__":
    main()
