"""The last words of a crawl: what it did, what is left, and where the results are."""

import os
import shlex
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from frontierbolt.cli.crawl.progress import Ending
from frontierbolt.cli.crawl.survey import Leftover
from frontierbolt.cli.terminal import counted, moment
from frontierbolt.web.records import Record, all_records

_SHOWN = 5
_HEADLINES = {
    Ending.FINISHED: "Finished",
    Ending.LIMIT: "Stopped at --max-pages",
    Ending.LEFT_HOSTS: "Stopped waiting",
    Ending.INTERRUPTED: "Interrupted",
}


@dataclass(frozen=True)
class Summary:
    ending: Ending
    directory: Path
    pages: Path | None
    seconds: float
    queued: int = 0
    totals: Counter[str] = field(default_factory=Counter)
    leftovers: Sequence[Leftover] = ()
    restarts: int = 0

    def lines(self) -> Iterator[str]:
        totals = self.totals
        yield (
            f"{_HEADLINES[self.ending]} after {self.seconds:.1f} s: "
            f"{counted(totals['parser.records_fetched'], 'page')} fetched, "
            f"{counted(totals['parser.records_redirection'], 'redirect')}, "
            f"{counted(totals['parser.records_error'], 'error')}"
        )
        if dropped := self._dropped():
            yield f"  not followed  {dropped}"
        if self.restarts:
            yield f"  restarts      {self.restarts}"
        if self.pages is not None:
            yield f"  records       {_short(self.pages)}{os.sep}"
        if totals["parser.records_error"]:
            yield f"  errors        {self._command('export --broken')}"
        if self.queued:
            left = counted(self.queued, "URL")
            yield f"  left          {left}; to go on: {self._command('crawl')}"
            yield from (f"                {line}" for line in self._hosts_left())

    def failure(self) -> str | None:
        """Why nothing could be fetched, if nothing could."""
        if self.ending is Ending.INTERRUPTED or self.totals["parser.records_fetched"]:
            return None
        if any(leftover.trouble for leftover in self.leftovers):
            reasons = list(self._hosts_left())
        elif self.ending is Ending.LIMIT and not self.totals["parser.records_error"]:
            return None
        else:
            reasons = [f"{record['url']}: {_fault(record)}" for record in self._only_failures()]
        return "\n  ".join(["nothing could be fetched:", *reasons]) if reasons else None

    def _only_failures(self) -> Sequence[Record]:
        """The folder's last few records, unless some run has fetched a page."""
        failures: deque[Record] = deque(maxlen=_SHOWN)
        for record in all_records(self.pages) if self.pages else ():
            if record["status"] == "FETCHED":
                return ()
            failures.append(record)
        return failures

    def _dropped(self) -> str:
        return ", ".join(
            f"{number:,} {name.removeprefix('parser.dropped_').replace('_', ' ')}"
            for name, number in self.totals.most_common()
            if name.startswith("parser.dropped_")
        )

    def _hosts_left(self) -> Iterator[str]:
        for leftover in self.leftovers[:_SHOWN]:
            reason = leftover.reason or f"next due {moment(leftover.wakes_at)}"
            yield f"{leftover.key} ({leftover.urls:,}): {reason}"
        if len(self.leftovers) > _SHOWN:
            more = counted(len(self.leftovers) - _SHOWN, "more host")
            yield f"and {more}: {self._command('stats --queues')}"

    def _command(self, words: str) -> str:
        elsewhere = self.directory != Path("crawl")
        return f"frontierbolt {words}" + f" --dir {shlex.quote(str(self.directory))}" * elsewhere


def _fault(record: Record) -> str:
    return str(record.get("error") or f"redirects to {record.get('redirect_to')}")


def _short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
