"""Parses a robots.txt file into the rules for this crawler (RFC 9309)."""

import codecs
import math
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from urllib.parse import quote

from frontierbolt.fetch.robots_rules import PathRules
from frontierbolt.parse.urls import normalise

# The RFC lets a crawler be lenient. These spellings, and a missing colon, are common on real sites.
_RECORD = re.compile(
    r"\s*(?:(?P<agent>user[ -]?agent)|(?P<allow>allow)|(?P<disallow>d[ie]ss?all?[oa]w|diasllow)"
    r"|(?P<delay>crawl[ -]delay)|(?P<sitemap>site-?maps?))(?:\s*:|\s|$)",
    re.IGNORECASE,
)
_NOT_UTF8 = re.compile("[\\udc80-\\udcff]")
_PRODUCT_TOKEN = re.compile(r"\*(?!\S)|[\w-]*")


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
        self._rules = PathRules(rules)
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
        return self._rules.allows(url)

    def sitemaps_for(self, url: str) -> list[str]:
        """Return the sitemaps if `url` is the first URL that asked for them.

        That URL gets them every time, so they are not lost if its tuple fails and is replayed.
        """
        self._first_url = self._first_url or url
        return self.sitemaps if url == self._first_url else []


def _records(body: bytes, trimmed: bool) -> Iterator[tuple[str, str]]:
    is_utf16 = body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    codec = ("utf-16", "replace") if is_utf16 else ("utf-8-sig", "surrogateescape")
    lines = re.split(r"[\r\n]", body.decode(*codec))
    if trimmed:
        lines.pop()  # half a rule covers more than the whole one
    for line in lines:
        record = line.partition("#")[0]
        if (match := _RECORD.match(record)) and match.lastgroup:
            yield match.lastgroup, _NOT_UTF8.sub(_escape, record[match.end() :].strip())


def _escape(byte: re.Match[str]) -> str:
    return quote(byte[0], errors="surrogateescape")


def _product_token(value: str) -> str:
    match = _PRODUCT_TOKEN.match(value)
    return match[0].lower() if match else ""


def _seconds(value: str) -> float:
    try:
        seconds = float(value)
    except ValueError:
        return 0
    return seconds if 0 < seconds < math.inf else 0
