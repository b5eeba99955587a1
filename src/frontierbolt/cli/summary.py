"""The text that ends a crawl: what it did, what is left, and where the results are."""

import json
import os
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from frontierbolt.cli.field_notes import field_notes
from frontierbolt.cli.terminal import moment, plain
from frontierbolt.fetch.admission import REFUSALS
from frontierbolt.hints import command_line
from frontierbolt.runner.events import CrawlResult, Ending
from frontierbolt.settings.crawl import CrawlSettings
from frontierbolt.settings.link_check import LinkCheckSettings
from frontierbolt.settings.links import ALLOWED_TRAPS
from frontierbolt.settings.places import is_bucket
from frontierbolt.status.outcome import Cause
from frontierbolt.text import counted, how_to_install

_HOSTS_SHOWN = 5
_MANY_SHELLS = 0.2  # as a share of the pages fetched
_HEADLINES = {
    Ending.FINISHED: "Finished",
    Ending.LIMIT: "Stopped at --max-pages",
    Ending.LEFT_HOSTS: "Stopped waiting",
    Ending.INTERRUPTED: "Interrupted",
}

_LOGIN_HINT = (
    "a site wants a login (HTTP 401). Give --user, --header or --cookies, with a seed on that "
    "site, and --retry"
)
_HINTS: dict[Cause | None, str] = {
    Cause.PROXY_LOGIN: "give the proxy's login, as in --proxy http://USER:PASSWORD@HOST:PORT",
    Cause.CERTIFICATE: "if a private authority signed the certificate, trust it with --cacert FILE",
}


@dataclass(frozen=True)
class Summary:
    result: CrawlResult
    directory: Path  # as the user named it
    conf: Mapping[str, Any] = field(default_factory=dict)

    def lines(self) -> Iterator[str]:
        result, pages = self.result, self.result.pages
        yield (
            f"{self._headline()} after {result.seconds:.1f} s: "
            f"{counted(pages.fetched, 'page')} fetched, {counted(pages.redirects, 'redirect')}, "
            f"{counted(pages.errors, 'error')}"
        )
        if dropped := Counter(pages.dropped_links).most_common():
            reasons = ", ".join(f"{n:,} ({reason.replace('_', ' ')})" for reason, n in dropped)
            yield f"  not followed  {reasons}"
        for refusal, urls in result.set_aside.items():
            yield f"  not fetched   {counted(urls, 'queued URL')} {REFUSALS[refusal]}"
        yield from self._traps()
        yield from self._missing_content()
        if result.restarts:
            yield f"  restarts      {result.restarts}"
        if result.pages_dir and is_bucket(result.pages_dir):
            yield f"  records       {result.pages_dir}"
        elif result.pages_dir and (folder := Path(result.pages_dir)).is_dir():
            yield f"  records       {_relative(folder)}{os.sep}"
        broken = command_line("export --broken")
        if LinkCheckSettings.read(self.conf).enabled:
            checked = counted(pages.links_checked, "more URL")
            yield f"  links         {checked} checked; to list the broken ones: {broken}"
        elif pages.errors:
            yield f"  errors        {broken}"
        if result.queued:
            left = counted(result.queued, "URL")
            yield f"  left          {left}; to go on: {command_line('crawl')}"
            if not result.hosts_failed:  # otherwise `failure` names them
                yield from (f"                {line}" for line in self._hosts_left())
        yield from (f"  hint          {hint}" for hint in self._hints())

    def failure(self) -> str | None:
        """Return why the crawl has no page to show, if it has none."""
        if self.result.hosts_failed:
            reasons = list(self._hosts_left())
        else:
            reasons = [f"{page.url}: {page.reason}" for page in self.result.failed_pages]
        headline = "nothing could be fetched:"
        if any(page.downloaded for page in self.result.failed_pages):
            headline = f"{self._parser()} failed on every page that was downloaded:"
        return "\n  ".join([headline, *map(plain, reasons)]) if reasons else None

    def _headline(self) -> str:
        is_limited = (
            self.result.ending is Ending.FINISHED and Cause.HOST_LIMIT in self.result.set_aside
        )
        if is_limited and LinkCheckSettings.read(self.conf).enabled:  # some links are unchecked
            return "Stopped at --max-pages-per-host"
        return _HEADLINES[self.result.ending]

    def _missing_content(self) -> Iterator[str]:
        pages = self.result.pages
        log = self.directory / "logs" / "storm.log"
        if pages.unparsed:
            failed = counted(pages.unparsed, "page")
            yield f"  not parsed    {self._parser()} failed on {failed}; see {log}"
        if pages.unindexed:
            failed = counted(pages.unindexed, "page")
            yield f"  not indexed   the indexer failed on {failed}; see {log}"
        if pages.incomplete:
            command = command_line("export --fields url,incomplete")
            yield f"  incomplete    {counted(pages.incomplete, 'record')}; to see why: {command}"
        if pages.pdfs_skipped:
            skipped = counted(pages.pdfs_skipped, "PDF")
            yield f"  no text       {skipped} skipped; to read PDFs, {how_to_install('pdf')}"
        for label, text in field_notes(pages.matches, self.conf, again="crawl --refresh"):
            yield f"  {label:<14}{text}"
        is_rendered = self.conf.get("frontierbolt.render")
        if pages.empty_shells > _MANY_SHELLS * pages.fetched and not is_rendered:
            yield (
                f"  nearly empty  {counted(pages.empty_shells, 'page')}, probably drawn by "
                "JavaScript; to run it, crawl into a new --dir with --render"
            )

    def _parser(self) -> str:
        name = CrawlSettings.read(self.conf).parser
        return f"parsing or a hook of {name}" if name else "parsing"

    def _hints(self) -> list[str]:
        result = self.result
        causes = {host.cause for host in result.hosts_left if host.trouble}
        causes |= {page.cause for page in result.failed_pages}
        hints = [hint for cause, hint in _HINTS.items() if cause in causes]
        was_refused = result.pages.unauthorized and (result.pages.errors or result.hosts_left)
        if was_refused or any(page.http_status == 401 for page in result.failed_pages):
            hints.insert(0, _LOGIN_HINT)
        return hints

    def _traps(self) -> Iterator[str]:
        traps = self.result.traps
        for family, links in traps:
            yield f"  trap          {family} brought nothing new: {counted(links, 'link')} dropped"
        if traps:
            allowed = [*self.result.allowed_traps, traps[0][0]]
            value = json.dumps(allowed) if len(allowed) > 1 else allowed[0]
            command = command_line(f"crawl --set {shlex.quote(f'{ALLOWED_TRAPS}={value}')}")
            yield f"                to fetch a family's dropped links and go on: {command}"

    def _hosts_left(self) -> Iterator[str]:
        hosts = self.result.hosts_left
        for host in hosts[:_HOSTS_SHOWN]:
            reason = host.reason or f"next due {moment(host.due_at)}"
            if host.failed_url and host.urls > 1:
                reason = f"{reason} for {host.failed_url}"
                yield plain(f"{host.key} ({host.urls:,} waiting): {reason}")
            else:
                yield f"{host.key} ({host.urls:,}): {reason}"
        if len(hosts) > _HOSTS_SHOWN:
            more = counted(len(hosts) - _HOSTS_SHOWN, "more host")
            yield f"and {more}: {command_line('stats --queues')}"


def _relative(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
