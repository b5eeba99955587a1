"""What one robots.txt says to this crawler (RFC 9309).

protego matches the paths. The groups are picked out here, because protego gives `mybot` the rules
for `my`, overlooks `mybot/1.0`, and lets a Crawl-delay line end a group.
"""

import codecs
import math
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from protego import Protego

from frontierbolt.parse.urls import normalise

# The RFC lets a crawler be lenient. These spellings, and a missing colon, are common in the wild.
_RECORD = re.compile(
    r"\s*(?:(?P<agent>user[ -]?agent)|(?P<allow>allow)|(?P<disallow>d[ie]ss?all?[oa]w|diasllow)"
    r"|(?P<delay>crawl[ -]delay)|(?P<sitemap>site-?maps?))(?:\s*:|\s|$)",
    re.IGNORECASE,
)
_PRODUCT_TOKEN = re.compile(r"\*(?!\S)|[\w-]*")
_INDEX_PAGE = "/index.html"


@dataclass
class _Group:
    rules: list[str] = field(default_factory=list)
    delays: list[float] = field(default_factory=list)


class Robots:
    def __init__(
        self, rules: Collection[str] = (), crawl_delay: float = 0, sitemaps: Iterable[str] = ()
    ) -> None:
        self.crawl_delay = crawl_delay
        self.sitemaps = list(dict.fromkeys(sitemaps))
        self.size = len(rules) + len(self.sitemaps)
        self._matcher = self._folder_matcher = _matcher(rules)
        # protego takes leave to fetch /d/index.html as leave to fetch /d/, which the RFC does not.
        literal = [r for r in rules if not (r.startswith("allow") and r.endswith(_INDEX_PAGE))]
        if len(literal) < len(rules):
            self._folder_matcher = _matcher(literal)
        self._sitemap_bearer: str | None = None

    @classmethod
    def parse(cls, body: bytes, url: str, names: Collection[str], *, trimmed: bool) -> "Robots":
        """Read the file found at `url`, for a crawler with these lower-case `names`."""
        ours, anyones = _Group(), _Group()
        named = False
        takes_rules: list[_Group] = []  # those addressed since the last rule
        takes_delay: list[_Group] = []  # those addressed by the latest run of user-agent lines
        sitemaps = []
        previous, after_rules = "", False
        for kind, value in _records(body, trimmed):
            if kind == "sitemap":
                if value and (sitemap := normalise(value, url)):
                    sitemaps.append(sitemap)
                continue
            if kind == "agent":
                if after_rules:  # 2.2.4: no other record ends a group
                    takes_rules, after_rules = [], False
                if previous != "agent":
                    takes_delay = []
                token = _product_token(value)
                named = named or token in names
                group = ours if token in names else anyones if token == "*" else None
                for takers in (takes_rules, takes_delay):
                    if group is not None and not any(taker is group for taker in takers):
                        takers.append(group)
            elif kind == "delay":
                for group in takes_delay:
                    group.delays.append(_seconds(value))
            else:
                after_rules = True
                for group in takes_rules if value else ():
                    group.rules.append(f"{kind}: {value}")
            previous = kind
        chosen = ours if named else anyones  # 2.2.1
        return cls(chosen.rules, max(chosen.delays, default=0), sitemaps)

    def allows(self, url: str) -> bool:
        is_folder = url.endswith("/") and _INDEX_PAGE not in url
        matcher = self._folder_matcher if is_folder else self._matcher
        return matcher is None or matcher.can_fetch(url, "*")

    def sitemaps_for(self, url: str) -> list[str]:
        """The sitemaps, for the first URL to ask and for no other.

        That URL gets them every time, so they are not lost if its tuple fails and is replayed.
        """
        self._sitemap_bearer = self._sitemap_bearer or url
        return self.sitemaps if url == self._sitemap_bearer else []


def _matcher(rules: Collection[str]) -> Protego | None:
    return Protego.parse("\n".join(["user-agent: *", *rules])) if rules else None


def _records(body: bytes, trimmed: bool) -> Iterator[tuple[str, str]]:
    is_utf16 = body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    lines = re.split(r"[\r\n]", body.decode("utf-16" if is_utf16 else "utf-8-sig", "replace"))
    if trimmed:
        lines.pop()  # half a rule covers more than the whole one
    for line in lines:
        record = line.partition("#")[0]
        if (match := _RECORD.match(record)) and match.lastgroup:
            yield match.lastgroup, record[match.end() :].strip()


def _product_token(value: str) -> str:
    match = _PRODUCT_TOKEN.match(value)
    return match[0].lower() if match else ""


def _seconds(value: str) -> float:
    try:
        seconds = float(value)
    except ValueError:
        return 0
    return seconds if 0 < seconds < math.inf else 0
