"""Reads from a crawl's records which links were cut as traps, and queues those now allowed."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from frontierbolt.parse.families import family_of
from frontierbolt.parse.scope import Drop
from frontierbolt.records.ancestry import Ancestry
from frontierbolt.records.reading import Record, all_records
from frontierbolt.seeds import Seed
from frontierbolt.settings.links import LinkSettings
from frontierbolt.settings.status import MetadataSettings
from frontierbolt.status.transfer import MetadataRules
from frontierbolt.text import wildcards


def cut_families(pages: Path, conf: Mapping[str, Any]) -> list[tuple[str, int]]:
    """Return each family that is still cut, with its number of links, the most first."""
    allowed = wildcards(LinkSettings.read(conf).allowed_traps)
    counts = Counter(family for _, _, family in _cut_links(pages) if not allowed.fullmatch(family))
    return counts.most_common()


def allows_more(saved: Mapping[str, Any], conf: Mapping[str, Any]) -> bool:
    """Return whether `conf` may allow links that the folder's `saved` settings cut."""
    before = LinkSettings.read({"frontierbolt.traps.detect": True} | dict(saved))
    now = LinkSettings.read(conf)
    has_new_pattern = not set(now.allowed_traps) <= set(before.allowed_traps)
    return before.detect_traps and (has_new_pattern or not now.detect_traps)


def allowed_links(pages: Path, conf: Mapping[str, Any]) -> Iterator[Seed]:
    """Yield the cut links that `conf` allows, with their depth, referrer and scope."""
    settings = LinkSettings.read(conf)
    allowed = wildcards(settings.allowed_traps if settings.detect_traps else ["*"])
    tracking = MetadataSettings.read(conf)
    rules = MetadataRules(tracking)
    ancestry = Ancestry(pages, has_referrers=tracking.track_path)
    for record, link, family in _cut_links(pages):
        if allowed.fullmatch(family):
            page = record["url"]
            yield Seed(page, link, rules.inherited(page, ancestry.metadata_of(page)))


def _cut_links(pages: Path) -> Iterator[tuple[Record, str, str]]:
    """Yield each cut link once: the record that has it, the link and its family."""
    seen = set()
    for record in all_records(pages):
        for link in record.get("dropped", {}).get(Drop.TRAP, ()):
            if link not in seen and (family := family_of(link)):
                seen.add(link)
                yield record, link, family.pattern
