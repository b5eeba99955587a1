"""Finds the pages that link to a URL, and explains from the records what happened to it."""

import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from frontierbolt.hints import command_line
from frontierbolt.parse.links.families import family_of
from frontierbolt.parse.links.scope import Drop
from frontierbolt.parse.page import notes_of
from frontierbolt.records.index import RecordIndex
from frontierbolt.schema import Record
from frontierbolt.settings.links import ALLOWED_TRAPS

_EXAMPLES = 5
# The index holds no links. Above this size, only some pages are searched for links to a known URL.
_LARGE_BYTES = 16 * 1024 * 1024
_SEARCHED_PAGES = 1000

# Each completes "it was not followed, because ...", and names the setting or flag.
REASONS: dict[str, str] = {
    Drop.SCOPE: "its host is outside the crawl's scope (--scope)",
    Drop.DEPTH: "it is deeper than the limit (--max-depth)",
    Drop.EXCLUDED: "it matches an --exclude pattern",
    Drop.NOT_INCLUDED: "it matches no --include pattern",
    Drop.NOFOLLOW: "the link or its page is marked nofollow (robots.noFollow.strict)",
    Drop.TOO_MANY: "its page has too many links "
    "(parser.emitOutlinks.max.per.page, frontierbolt.sitemap.max.links)",
    Drop.TOO_LONG: "it is too long (frontierbolt.max.url.length)",
    Drop.REPEATED_PATH: "its path repeats a segment too often (frontierbolt.max.path.repeats)",
    Drop.LONG_CHAIN: "its chain of redirects is too long (frontierbolt.max.redirects)",
    Drop.SWITCHED_OFF: "following is switched off (parser.emitOutlinks, redirections.allowed)",
    Drop.FILTER: "the parser's own `follow` method refused it",
    Drop.URL_FILTER: "a URL filter rejected it (urlfilters.config.file)",
    Drop.TRAP: "URLs like it kept bringing no new content (frontierbolt.traps.detect)",
}


@dataclass
class Inlinks:
    """The pages that link to one URL."""

    pages: int = 0
    examples: list[str] = field(default_factory=list)  # the first few of those pages
    dropped: Counter[str] = field(default_factory=Counter)  # how many dropped it, by reason
    complete: bool = True  # False if only some of the records were searched


def find_inlinks(index: RecordIndex, url: str) -> Inlinks:
    """Search every page if the URL has no record, since any of them may say why."""
    row = index.row(url)
    if row is None or sum(file.stored.size for file in index.files()) <= _LARGE_BYTES:
        return _count_inlinks(index.records(), url)
    pages = {page.url: page for page in index.some_rows(_SEARCHED_PAGES)}
    if referrer := index.row(row.summary.get("referrer") or ""):
        pages = {referrer.url: referrer} | pages
    inlinks = _count_inlinks(map(index.read, pages.values()), url)
    inlinks.complete = False
    return inlinks


def _count_inlinks(records: Iterable[Record], url: str) -> Inlinks:
    found = Inlinks()
    for record in records:
        if url in (record.get("outlinks") or ()):
            found.pages += 1
            if len(found.examples) < _EXAMPLES:
                found.examples.append(record["url"])
            found.dropped.update(
                why for why, urls in record.get("dropped", {}).items() if url in urls
            )
    return found


def explain_record(record: Record) -> str:
    """Return one sentence about what happened to the record's URL."""
    if record["status"] == "ERROR":
        return f"Failed: {record.get('error') or 'no cause was recorded'}"
    if record["status"] == "REDIRECTION":
        reasons = _describe(record.get("dropped", {}))
        dropped = f", which was not followed, because {reasons}." if reasons else ""
        return f"Redirected to {record.get('redirect_to')}{dropped}"
    if record.get("noindex"):
        return "Fetched, and marked noindex, so its text was not kept."
    if problems := notes_of(record):
        return f"Fetched, but {'; '.join(problems)}."
    return "Fetched, but its body was cut short." if record.get("truncated") else "Fetched."


def explain_inlinks(url: str, inlinks: Inlinks) -> str:
    """Return why a URL that pages link to has not been fetched."""
    remedy = ""
    if Drop.TRAP in inlinks.dropped and (family := family_of(url)):
        assignment = shlex.quote(f"{ALLOWED_TRAPS}={family.pattern}")
        remedy = f" To allow them, run `{command_line('crawl')}` with --set {assignment}"
    if reasons := _describe(reason for reason, _ in inlinks.dropped.most_common()):
        return f"Not fetched: it was seen as a link and not followed, because {reasons}.{remedy}"
    return "Not fetched: it was seen as a link, but the frontier does not hold it yet."


def _describe(reasons: Iterable[str]) -> str:
    return "; ".join(REASONS.get(reason, reason) for reason in reasons)
