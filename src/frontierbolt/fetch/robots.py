"""Parses a robots.txt file into the rules for this crawler (RFC 9309).

protego matches the paths. This module selects the groups, because protego gives `mybot` the rules
for `my`, ignores `mybot/1.0`, and lets a Crawl-delay line end a group.
"""

import codecs
import math
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from protego import Protego

from frontierbolt.parse.urls import normalise

# The RFC lets a crawler be lenient. These spellings, and a missing colon, are common on real sites.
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
        # In protego, allowing /d/index.html also allows /d/. In the RFC it does not.
        literal = [r for r in rules if not (r.startswith("allow") and r.endswith(_INDEX_PAGE))]
        if len(literal) < len(rules):
            self._folder_matcher = _matcher(literal)
        self._first_url: str | None = None

    @classmethod
    def parse(cls, body: bytes, url: str, names: Collection[str], *, trimmed: bool) -> "Robots":
        """Read the file found at `url`, for a crawler with these lower-case `names`."""
        ours, wildcard = _Group(), _Group()
        named = False
        rule_groups: list[_Group] = []  # the groups named since the last rule
        delay_groups: list[_Group] = []  # the groups named by the latest run of user-agent lines
        sitemaps = []
        previous, after_rules = "", False
        for kind, value in _records(body, trimmed):
            if kind == "sitemap":
                if value and (sitemap := normalise(value, url)):
                    sitemaps.append(sitemap)
                continue
            if kind == "agent":
                if after_rules:  # 2.2.4: no other record ends a group
                    rule_groups, after_rules = [], False
                if previous != "agent":
                    delay_groups = []
                token = _product_token(value)
                named = named or token in names
                group = ours if token in names else wildcard if token == "*" else None
                for groups in (rule_groups, delay_groups):
                    if group is not None and not any(other is group for other in groups):
                        groups.append(group)
            elif kind == "delay":
                for group in delay_groups:
                    group.delays.append(_seconds(value))
            else:
                after_rules = True
                for group in rule_groups if value else ():
                    group.rules.append(f"{kind}: {value}")
            previous = kind
        chosen = ours if named else wildcard  # 2.2.1
        return cls(chosen.rules, max(chosen.delays, default=0), sitemaps)

    def allows(self, url: str) -> bool:
        is_folder = url.endswith("/") and _INDEX_PAGE not in url
        matcher = self._folder_matcher if is_folder else self._matcher
        return matcher is None or matcher.can_fetch(url, "*")

    def sitemaps_for(self, url: str) -> list[str]:
        """Return the sitemaps if `url` is the first URL that asked for them.

        That URL gets them every time, so they are not lost if its tuple fails and is replayed.
        """
        self._first_url = self._first_url or url
        return self.sitemaps if url == self._first_url else []


def _matcher(rules: Collection[str]) -> Protego | None:
    lines = [spelling for rule in rules for spelling in _spellings(rule)]
    return Protego.parse("\n".join(["user-agent: *", *lines])) if rules else None


def _spellings(rule: str) -> set[str]:
    """Return the rule with its query's slashes both bare and escaped (2.2.2).

    protego treats the two spellings of every other character as equal.
    """
    path, mark, query = rule.partition("?")
    bare = re.sub("%2[Ff]", "/", query)
    return {rule, path + mark + bare, path + mark + bare.replace("/", "%2F")}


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
