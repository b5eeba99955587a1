"""Settings that rewrite or drop links: stripped parameters, traps and URL filters."""

import re
from dataclasses import dataclass
from pathlib import Path

from frontierbolt.settings.definition import Group, setting

FILTERS_FILE = "urlfilters.config.file"
ALLOWED_TRAPS = "frontierbolt.traps.allow"


def find_resource(name: str, *folders: Path) -> Path | None:
    """Find a file in `folders`, or where a StormCrawler project in one of them would keep it."""
    for folder in folders:
        for place in folder, folder / "src/main/resources":
            if (path := place / Path(name).expanduser()).is_file():
                return path.absolute()
    return None


def _check_names(names: tuple[str, ...]) -> None:
    if not all(re.fullmatch(r"[^\s=&?;,#]+", name) for name in names):
        raise ValueError("parameter names, one in each entry, such as ref or track_*")


def _check_families(patterns: tuple[str, ...]) -> None:
    if not all(re.fullmatch(r"[^\s/]+/\S*", pattern) for pattern in patterns):
        raise ValueError("patterns as the summary prints them, such as example.org/day/*")


@dataclass(frozen=True)
class LinkSettings(Group):
    """Parameters, traps and URL filters"""

    shapes_records = True

    strip_known: bool = setting(
        "frontierbolt.strip.known.params",
        False,
        "Remove well-known tracking and session parameters from links.",
    )
    strip_params: tuple[str, ...] = setting(
        "frontierbolt.strip.params",
        (),
        "More parameters to remove from links, in any letter case. `*` matches any text.",
        check=_check_names,
    )
    # A link that was cut as a trap is in its page's record, and is queued from there.
    detect_traps: bool = setting(
        "frontierbolt.traps.detect",
        False,
        "Stop following a family of URLs that keeps bringing no new content.",
        shapes_records=False,
    )
    allowed_traps: tuple[str, ...] = setting(
        ALLOWED_TRAPS,
        (),
        "Families of URLs to follow anyway, as the summary prints them. `*` matches any text.",
        check=_check_families,
        shapes_records=False,
    )
    filters_file: str = setting(
        FILTERS_FILE, "", "StormCrawler's JSON file of URL filters, which every link must pass."
    )
