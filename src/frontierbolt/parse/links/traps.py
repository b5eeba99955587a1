"""Finds crawler traps: endless calendars and lists, combinable filters and paths that keep growing.

A page is a repeat if it shows nothing that is new to its section of the site. A family of URLs is
cut after a long run of repeats. Filters and growing paths multiply, and would fill the frontier
before such a run was fetched, so those links are also counted as they are found. docs/links.md has
the rule in full.

Forgetting, whether by a restart or for lack of room, only lets more links through.
"""

import re
from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterable, Set
from dataclasses import dataclass, field
from itertools import filterfalse
from urllib.parse import unquote

from frontierbolt.parse.links.families import GROWN_PATH, Family, family_of
from frontierbolt.text import wildcards

_MAX_RUN = 1000  # repeats in a row
_MAX_SAME = 150  # repeats in a row whose numbers do not even change
_SPARE = 100  # links that multiply a family
_REWARD = 5  # more of them, for each page that is not a repeat
_MAX_CHARGE = 50  # for one page, so that one large index does not use them all up
_SMALL = 20  # URLs in a section. Text is compared only above this, which spares a broad crawl

_MAX_HASHES = 400_000  # about 30 MB
_SECTION_OVERHEAD = 20  # the memory of an empty section, in hashes

_WORD = re.compile(r"[^\W\d_]+")
_NUMBER = re.compile(r"[1-9]\d*|0(?!\d)")  # without leading zeros
_PAGER = re.compile(r"[?&](?:page|paged|pg|p|start|offset)=\d+(?:&|$)", re.IGNORECASE)
_DAYS_OF_MONTH = frozenset(map(str, range(1, 29)))
_DATE_OR_TIME = re.compile(
    r"\d(?<!\d\d)(?:\d?(?::\d\d)+(?:[.,]\d+)?"  # a time of day
    r"|(?<=1)[6-9]\d{8}(?:\d{3})*(?:\.\d+)?\b"  # a Unix time
    r"|\d*+\.\d++ ?(?:ms|s|secs?|seconds)\b"  # a duration
    r"|(?:(?<=1)9[7-9]|(?<=2)0\d)\d(?:[-/.]\d\d?){0,2}(?!\d)"  # a year, or 2030-12-31
    r"|\d?[-/.](?:\d\d?[-/.])?(?:19[7-9]|20\d)\d(?!\d))"  # 31.12.2030
)


@dataclass(slots=True)
class _Account:
    """How a family has done so far."""

    run: int = 0  # the repeats since its last new page
    same: int = 0  # those of them since its numbers last changed
    spare: int = _SPARE
    numbers: Set[int] = frozenset()  # hashes of those on its last page, with and without its date
    total: int = 0  # of the figures on its last page
    step: int = 0  # from the total before

    def counts_up(self, figures: Iterable[str]) -> bool:
        """Return whether the figures rise by a fixed step, as "21 to 30 of 0" does."""
        total, step = sum(int(figure[:18]) for figure in figures), self.step
        self.total, self.step = total, total - self.total
        return self.step == step


@dataclass(slots=True)
class _Section:
    """What has been seen in one section of a site. Text and URLs are kept as hashes."""

    content: set[int] = field(default_factory=set)
    followed: set[int] = field(default_factory=set)
    parts: set[int] = field(default_factory=set)  # queries, parameters and the ends of paths
    is_repeat: dict[int, bool] = field(default_factory=dict)  # by URL, so a replay gets the same
    accounts: defaultdict[str, _Account] = field(default_factory=lambda: defaultdict(_Account))

    def size(self) -> int:
        parts = self.content, self.followed, self.parts, self.is_repeat, self.accounts
        return _SECTION_OVERHEAD + sum(map(len, parts))

    def add_content(self, texts: Iterable[str]) -> set[str]:
        """Remember `texts`, and return those that are new."""
        new = {text for text in texts if hash(text) not in self.content}
        self.content.update(map(hash, new))
        return new

    def follow(self, url: str) -> None:
        self.followed.add(hash(url))
        path, _, query = url.partition("?")
        parts = [f"?{query}", *query.split("&")] if query else [_ending(path)]
        self.parts.update(map(hash, parts))

    def combines_filters(self, url: str) -> bool:
        """Return whether `url` is like ?size=m&sort=price, and each part has been a whole query."""
        parameters = url.partition("?")[2].split("&")
        return len(parameters) > 1 and all(hash(f"?{part}") in self.parts for part in parameters)

    def multiplies(self, url: str, page: str) -> bool:
        """Return whether a link on `page` recombines other URLs, or deepens a long path."""
        path, _, query = url.partition("?")
        depth, name = _ending(path)
        is_name = not query and "." not in name and not name.isdigit()
        return (
            self.combines_filters(url)
            or (query.count("&") > 1 and self.parts.issuperset(map(hash, query.split("&"))))
            or (is_name and hash((depth - 1, name)) in self.parts)
            or (depth > GROWN_PATH and path.count("/") > page.partition("?")[0].count("/"))
        )


class TrapDetector:
    """Decides which links lead further into a trap. One thread owns it."""

    def __init__(self, allowed: Iterable[str], max_hashes: int = _MAX_HASHES) -> None:
        self._allowed = wildcards(allowed)
        self._max_hashes = max_hashes
        self._sections: OrderedDict[str, _Section] = OrderedDict()  # least recently used first
        self._sizes_before: dict[str, int] = {}  # of the sections that the current page has used
        self.size = 0

    def links_to_cut(
        self, url: str, text: str, links: Collection[str], media: Iterable[str] = ()
    ) -> list[str]:
        """Take note of a page, and return those of its links that should not be followed."""
        unknown: defaultdict[Family, list[str]] = defaultdict(list)
        for link in links:
            if (target := family_of(link)) and hash(link) not in self._section(target).followed:
                unknown[target].append(link)
        family = family_of(url)
        is_repeat = family is not None and self._is_repeat(url, family, text, links, media, unknown)
        cut = []
        for target, members in unknown.items():
            refused = self._refused(target, members, url, is_repeat)
            for link in set(members).difference(refused):
                self._section(target).follow(link)
            cut += refused
        self._forget_oldest()
        return cut

    def _is_repeat(
        self,
        url: str,
        family: Family,
        text: str,
        links: Collection[str],
        media: Iterable[str],
        unknown: dict[Family, list[str]],
    ) -> bool:
        section = self._section(family)
        if max(len(section.followed), len(section.is_repeat)) < _SMALL:
            return section.is_repeat.setdefault(hash(url), False)
        pieces = set(_DATE_OR_TIME.sub(" ", text).split())
        numbers = _numbers(" ".join(filterfalse(str.isalpha, pieces)))
        of_urls = set(_NUMBER.findall(" ".join(map(_target, [url, *_within(family, links)]))))
        # Most words have been seen before, and splitting is much faster than a regular expression.
        unread = " ".join(section.add_content(f" {word}" for word in pieces))
        words = set(_WORD.findall(unread)).difference(_WORD.findall(_target(url)))
        figures = numbers - of_urls
        account = section.accounts[family.query]
        if family.is_dated:  # one day's figures are told from another's by their combination
            figures.add(" ".join(sorted(figures)))
        elif account.counts_up(figures):
            figures.clear()
        new = section.add_content([*words, *figures, *media, *_leaving(url, family, links)])
        onward = [link for link in unknown.get(family, ()) if not section.multiplies(link, url)]
        is_index = len(onward) > 1 and not family.is_dated

        forms = [numbers, numbers - of_urls] if family.is_dated else [numbers]
        before, account.numbers = account.numbers, {hash(frozenset(form)) for form in forms}
        if new or is_index:
            account.run = account.same = 0
            account.spare += _REWARD
            section.is_repeat[hash(url)] = False
        elif hash(url) not in section.is_repeat and (unknown or family.is_dated):
            account.run += 1
            account.same = account.same + 1 if before & account.numbers else 0
        return section.is_repeat.setdefault(hash(url), True)

    def _refused(self, family: Family, links: list[str], page: str, is_repeat: bool) -> list[str]:
        """Return those of a page's links that `family` has no room for."""
        section = self._section(family)
        account = section.accounts[family.query]
        if self._allowed.fullmatch(family.pattern):
            return []
        if is_repeat and (account.run >= _MAX_RUN or account.same >= _MAX_SAME):
            return links
        if is_repeat:
            multiplying = [link for link in links if section.multiplies(link, page)]
        else:
            multiplying = [u for u in links if section.combines_filters(u) and not _PAGER.search(u)]
        if len(links) == 1 and _PAGER.search(links[0]):
            return []
        if account.spare > 0:
            account.spare -= min(len(multiplying), _MAX_CHARGE)  # a debt must be earned back
            return []
        # A new page keeps a few: `?id=5&lang=de` has that form too, and leads to translations.
        return multiplying if is_repeat else multiplying[_REWARD:]

    def _section(self, family: Family) -> _Section:
        name = family.section
        if name not in self._sections:
            self._sections[name], self._sizes_before[name] = _Section(), 0
        elif name not in self._sizes_before:
            self._sections.move_to_end(name)
            self._sizes_before[name] = self._sections[name].size()
        return self._sections[name]

    def _forget_oldest(self) -> None:
        while self._sizes_before:
            name, before = self._sizes_before.popitem()
            self.size += self._sections[name].size() - before
        while self.size > self._max_hashes:
            self.size -= self._sections.popitem(last=False)[1].size()


def _numbers(text: str) -> set[str]:
    """Return the numbers in `text`, without the days and weeks of a month's grid."""
    numbers = set(_NUMBER.findall(text))
    if numbers >= _DAYS_OF_MONTH:
        return {number for number in numbers if len(number) > 2 or int(number) > 53}
    return numbers


def _within(family: Family, links: Iterable[str]) -> list[str]:
    """Return the links whose numbers only say where the page is, as those of a pager do."""
    return [link for link in links if (to := family_of(link)) and (to == family or to.is_dated)]


def _leaving(url: str, family: Family, links: Iterable[str]) -> list[str]:
    """Return the links to other content, such as a list's items. A login only leads back."""
    own = unquote(_target(url).partition("?")[0])
    return [
        link
        for link in links
        if not ((to := family_of(link)) and (to.section == family.section or to.is_dated))
        and not link.startswith(url)
        and own not in unquote(link.partition("?")[2])
    ]


def _target(url: str) -> str:
    return url[url.index("/", len("https://")) :]


def _ending(path: str) -> tuple[int, str]:
    """Return the number of segments in a URL without a query, and the last one."""
    path = path.rstrip("/")
    return path.count("/") - 2, path.rpartition("/")[2]
