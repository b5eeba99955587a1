"""The parser's settings: which links are followed, and where records go."""

from dataclasses import dataclass
from typing import Literal

from frontierbolt.patterns import check_patterns
from frontierbolt.settings.definition import Group, setting
from frontierbolt.settings.places import check_spelling, is_bucket


@dataclass(frozen=True)
class ParserSettings(Group):
    """Pages, links and scope"""

    shapes_records = True

    pages_dir: str = setting(
        "frontierbolt.pages.dir",
        "pages",
        "Where records and WARC files go: a folder, or a bucket's `s3://`, `gs://` or `az://` URL. "
        "On a cluster, a folder needs an absolute path. Empty writes no files.",
        check=check_spelling,
        shapes_records=False,
    )
    file_bytes: int = setting(
        "frontierbolt.pages.file.bytes",
        256 * 2**20,
        "The size at which a new file of records is started.",
        at_least=1,
        shapes_records=False,
    )
    file_seconds: float = setting(
        "frontierbolt.pages.file.secs",
        3600.0,
        "The age at which a file of records or a WARC file is closed. `compact` skips open ones.",
        at_least=1,
    )
    upload_seconds: float = setting(
        "frontierbolt.pages.upload.secs",
        2.0,
        "The time between a task's uploads to a bucket. Its pages are marked only after that.",
        at_least=0,
        at_most=20,
        shapes_records=False,
    )
    draft_dir: str = setting(
        "frontierbolt.pages.draft.dir",
        "",
        "`reparse` sets this. New records go there, until they replace the old ones.",
        shapes_records=False,
    )
    warc: bool = setting(
        "frontierbolt.warc", False, "Also keep each request and response, in WARC files."
    )
    warc_file_bytes: int = setting(
        "frontierbolt.warc.file.bytes",
        10**9,
        "The size at which a new WARC file is started.",
        at_least=1,
        shapes_records=False,
    )
    scope: Literal["host", "domain", "any"] = setting(
        "frontierbolt.scope",
        "host",
        "Follow links within the seed's host, within its registered domain, or anywhere.",
    )
    max_depth: int = setting(
        "frontierbolt.max.depth",
        -1,
        "Follow at most this many links from a seed; -1 is no limit. "
        "A seed's metadata `max.depth` overrides it.",
        at_least=-1,
    )
    include: tuple[str, ...] = setting(
        "frontierbolt.include",
        (),
        "Regular expressions. If any are given, follow only URLs that contain a match for one.",
        check=check_patterns,
    )
    exclude: tuple[str, ...] = setting(
        "frontierbolt.exclude",
        (),
        "Regular expressions. Never follow a URL that contains a match for one.",
        check=check_patterns,
    )
    max_url_length: int = setting(
        "frontierbolt.max.url.length", 2048, "A longer URL is not followed.", at_least=1
    )
    max_segment_repeats: int = setting(
        "frontierbolt.max.path.repeats",
        3,
        "A URL whose path holds one segment more often than this is not followed.",
        at_least=1,
    )
    max_redirects: int = setting(
        "frontierbolt.max.redirects",
        20,
        "The longest chain of redirects, or of sitemap indexes, that is followed.",
        at_least=0,
    )
    follow_links: bool = setting(
        "parser.emitOutlinks",
        True,
        "Follow the links in HTML pages. Redirects, sitemaps and feeds are followed either way.",
    )
    follow_redirects: bool = setting("redirections.allowed", True, "Follow redirects.")
    max_links: int = setting(
        "parser.emitOutlinks.max.per.page",
        100_000,
        "Follow at most this many links from an HTML page, after filtering; -1 is no limit.",
        at_least=-1,
    )
    max_listed_links: int = setting(
        "frontierbolt.sitemap.max.links",
        100_000,
        "Most links to follow from a sitemap or feed.",
        at_least=-1,
    )
    obey_nofollow: bool = setting(
        "robots.noFollow.strict", True, "Do not follow links or pages that are marked `nofollow`."
    )
    skip_robots_headers: bool = setting(
        "http.robots.headers.skip", False, "Ignore X-Robots-Tag headers."
    )
    skip_robots_meta: bool = setting("http.robots.meta.skip", False, "Ignore robots meta tags.")
    max_nesting: int = setting(
        "frontierbolt.max.nesting",
        2000,
        "A page whose elements are nested deeper than this is an ERROR.",
        at_least=1,
    )

    @property
    def writes_to_bucket(self) -> bool:
        return is_bucket(self.pages_dir) and not self.draft_dir
