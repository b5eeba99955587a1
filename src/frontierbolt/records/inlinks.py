"""Where a crawl saw a link, and why it did not follow it."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from frontierbolt.parse.scope import Drop
from frontierbolt.records.reading import latest_records

_EXAMPLES = 5

# Each completes "it was not followed, because ...", and names what would change that.
REASONS: dict[str, str] = {
    Drop.SCOPE: "its host is outside the crawl's scope (--scope)",
    Drop.DEPTH: "it is deeper than the limit (--max-depth)",
    Drop.EXCLUDED: "it matches an --exclude pattern",
    Drop.NOT_INCLUDED: "it matches no --include pattern",
    Drop.NOFOLLOW: "the link or its page is marked nofollow (robots.noFollow.strict)",
    Drop.TOO_LONG: "it is too long (frontierbolt.max.url.length)",
    Drop.REPEATED_PATH: "its path repeats a segment, as traps do (frontierbolt.max.path.repeats)",
    Drop.LONG_CHAIN: "it ends too long a chain of redirects (frontierbolt.max.redirects)",
    Drop.SWITCHED_OFF: "following is switched off (parser.emitOutlinks, redirections.allowed)",
    Drop.FILTER: "the parser's own `follow` method refused it",
}


@dataclass
class Sightings:
    pages: int = 0
    examples: list[str] = field(default_factory=list)  # the first few of those pages
    dropped: Counter[str] = field(default_factory=Counter)  # how many of them, for each reason


def find_sightings(pages: Path, url: str) -> Sightings:
    found = Sightings()
    for record in latest_records(pages):
        if url in (record.get("outlinks") or ()):
            found.pages += 1
            if len(found.examples) < _EXAMPLES:
                found.examples.append(record["url"])
            found.dropped.update(
                why for why, urls in record.get("dropped", {}).items() if url in urls
            )
    return found
