"""The last words of a crawl: what it did, what is left, and where the results are."""

import os
import shlex
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from frontierbolt.cli.terminal import counted, moment, plain
from frontierbolt.records.reading import Record, all_records
from frontierbolt.runner.progress import Ending
from frontierbolt.runner.survey import Leftover
from frontierbolt.runner.target import DEFAULT_DIR

_SHOWN = 5
_HEADLINES = {
    Ending.FINISHED: "Finished",
    Ending.LIMIT: "Stopped at --max-pages",
    Ending.LEFT_HOSTS: "Stopped waiting",
    Ending.INTERRUPTED: "Interrupted",
}


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    totals: Counter[str] = field(default_factory=Counter)
    queued: int = 0
    leftovers: Sequence[Leftover] = ()
    restarts: int = 0


@dataclass(frozen=True)
class Summary:
    outcome: Outcome
    directory: Path  # as the user named it
    pages: Path | None
    seconds: float

    def lines(self) -> Iterator[str]:
        outcome, totals = self.outcome, self.outcome.totals
        yield (
            f"{_HEADLINES[outcome.ending]} after {self.seconds:.1f} s: "
            f"{counted(totals['parser.records_fetched'], 'page')} fetched, "
            f"{counted(totals['parser.records_redirection'], 'redirect')}, "
            f"{counted(totals['parser.records_error'], 'error')}"
        )
        if dropped := self._dropped():
            yield f"  not followed  {dropped}"
        if outcome.restarts:
            yield f"  restarts      {outcome.restarts}"
        if self.pages is not None and self.pages.is_dir():
            yield f"  records       {_short(self.pages)}{os.sep}"
        if totals["parser.records_error"]:
            yield f"  errors        {self._command('export --broken')}"
        if outcome.queued:
            left = counted(outcome.queued, "URL")
            yield f"  left          {left}; to go on: {self._command('crawl')}"
            if not self.failure():  # which names them itself
                yield from (f"                {line}" for line in self._hosts_left())

    def failure(self) -> str | None:
        """Why nothing could be fetched, if nothing could."""
        outcome = self.outcome
        if outcome.ending is Ending.INTERRUPTED or outcome.totals["parser.records_fetched"]:
            return None
        if any(leftover.trouble for leftover in outcome.leftovers):
            reasons = list(self._hosts_left())
        elif outcome.ending is Ending.LIMIT and not outcome.totals["parser.records_error"]:
            return None
        else:
            reasons = [f"{record['url']}: {_fault(record)}" for record in self._only_failures()]
        return "\n  ".join(["nothing could be fetched:", *map(plain, reasons)]) if reasons else None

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
            f"{number:,} ({name.removeprefix('parser.dropped_').replace('_', ' ')})"
            for name, number in self.outcome.totals.most_common()
            if name.startswith("parser.dropped_")
        )

    def _hosts_left(self) -> Iterator[str]:
        leftovers = self.outcome.leftovers
        for leftover in leftovers[:_SHOWN]:
            reason = leftover.reason or f"next due {moment(leftover.wakes_at)}"
            yield f"{leftover.key} ({leftover.urls:,}): {reason}"
        if len(leftovers) > _SHOWN:
            more = counted(len(leftovers) - _SHOWN, "more host")
            yield f"and {more}: {self._command('stats --queues')}"

    def _command(self, words: str) -> str:
        elsewhere = self.directory != DEFAULT_DIR
        return f"frontierbolt {words}" + f" --dir {shlex.quote(str(self.directory))}" * elsewhere


def _fault(record: Record) -> str:
    return str(record.get("error") or f"redirects to {record.get('redirect_to')}")


def _short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
