"""Settings for revisits, and for URLs that are queued but must not be fetched."""

from dataclasses import dataclass

from frontierbolt.settings.definition import Group, setting

FORGOTTEN_FILE = "frontierbolt.forget.file"


@dataclass(frozen=True)
class RevisitSettings(Group):
    """Revisits and host limits"""

    short_records: bool = setting(
        "frontierbolt.pages.short.unchanged",
        False,
        "Write a short record, as for a 304, if a revisit would repeat the page's last record.",
    )
    max_pages_per_host: int = setting(
        "frontierbolt.max.pages.per.host",
        -1,
        "Fetch at most this many different URLs of a host, counting those that have records in "
        "`frontierbolt.pages.dir`. -1 is no limit.",
        at_least=-1,
    )
    forgotten_file: str = setting(
        FORGOTTEN_FILE,
        "",
        "A file of hosts to keep out, one on each line. Fetchers notice when it changes. `crawl` "
        "uses the one that `forget` writes.",
    )
