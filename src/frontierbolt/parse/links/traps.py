"""Finds crawler traps: endless calendars, combinable filters and paths that keep growing.

A page is a repeat if, dates and times aside, it has no word, number or link that is new to its
section of the site. Repeats may add only so many URLs to a family, and each page of the family
that is not a repeat allows a few more.

The limit counts links as they are found and not as they are fetched, so a trap cannot fill the
frontier. Forgetting, whether by a restart or for lack of room, only lets more links through.
"""

import re
from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from urllib.parse import unquote

from frontierbolt.parse.links.families import GROWN_PATH, MONTH_NAME, Family, family_of
from frontierbolt.text import wildcards

_ALLOWANCE = 150  # links; also the most that a family can save up
_REWARD = 5  # links, for each page with new content
_MAX_CHARGE = 50  # for one page, so that a few large index pages do not use up the allowance
_REPEATS_IN_A_ROW = 5
_SMALL = 20  # URLs in a section. Text is compared only above this, which spares a broad crawl

_MAX_HASHES = 400_000  # about 30 MB
_SECTION_OVERHEAD = 20  # the memory of an empty section, in hashes

_TOKEN = re.compile(r"[^\W\d_]+|\d+")
_DIGITS = re.compile(r"\d+")
# A time of day, a Unix time, or a duration such as "0.042 s".
_TIME = re.compile(
    r"\d(?<!\d\d)(?:\d?(?::\d\d)+(?:[.,]\d+)?|(?<=1)[6-9]\d{8}(?:\d{3})*(?:\.\d+)?\b"
    r"|\d*+\.\d++ ?(?:ms|s|secs?|seconds)\b)"
)
_PAGE_NUMBER = re.compile(r"(?<![a-z])(?:page|paged|pg|p)[-=/_]?(\d{1,9})(?!\d)", re.IGNORECASE)


@dataclass(slots=True)
class _Account:
    """How a family has done so far."""

    allowance: int = _ALLOWANCE
    repeats_in_a_row: int = 0


@dataclass(slots=True)
class _Section:
    """What has been seen in one section of a site. Text and URLs are kept as hashes."""

    content: set[int] = field(default_factory=set)
    followed: set[int] = field(default_factory=set)
    unread: set[int] = field(default_factory=set)  # the pages that came while it was small
    filters: set[int] = field(default_factory=set)  # each `name=value` that was a whole query
    is_repeat: dict[int, bool] = field(default_factory=dict)  # by URL, so a replay gets the same
    accounts: defaultdict[str, _Account] = field(default_factory=lambda: defaultdict(_Account))

    def size(self) -> int:
        parts = (
            self.content,
            self.followed,
            self.unread,
            self.filters,
            self.is_repeat,
            self.accounts,
        )
        return _SECTION_OVERHEAD + sum(map(len, parts))

    def add_content(self, texts: Iterable[str]) -> set[str]:
        """Remember `texts`, and return those that are new."""
        new = {text for text in texts if hash(text) not in self.content}
        self.content.update(map(hash, new))
        return new

    def combines_filters(self, url: str) -> bool:
        parameters = url.partition("?")[2].split("&")
        return len(parameters) > 1 and self.filters.issuperset(map(hash, parameters))


class TrapDetector:
    """Decides which links lead further into a trap. One thread owns it."""

    def __init__(self, allowed: Iterable[str], max_hashes: int = _MAX_HASHES) -> None:
        self._allowed = wildcards(allowed)
        self._max_hashes = max_hashes
        self._sections: OrderedDict[str, _Section] = OrderedDict()  # least recently used first
        self._sizes_before: dict[str, int] = {}  # of the sections that the current page has used
        self.size = 0

    def links_to_cut(self, url: str, text: str, links: Collection[str]) -> list[str]:
        """Take note of a page, and return those of its links that should not be followed."""
        family = family_of(url)
        is_repeat = family is not None and self._is_repeat(url, family, text, links)
        by_family: defaultdict[Family, list[str]] = defaultdict(list)
        for link in links:
            if target := family_of(link):
                by_family[target].append(link)
        next_page = _next_page(url, text, is_repeat) if family else None
        cut = []
        for target, members in by_family.items():
            section = self._section(target)
            if new := [link for link in members if hash(link) not in section.followed]:
                refused = self._refused(target, [u for u in new if u != next_page], is_repeat)
                section.followed.update(map(hash, set(new).difference(refused)))
                if "&" not in target.query:
                    section.filters.update(hash(link.partition("?")[2]) for link in new)
                cut += refused
        self._forget_oldest()
        return cut

    def _is_repeat(self, url: str, family: Family, text: str, links: Collection[str]) -> bool:
        section = self._section(family)
        is_small = max(len(section.followed), len(section.unread)) < _SMALL
        if is_small or hash(url) in section.unread:
            section.unread.add(hash(url))
            return False
        # Most words have been seen before, and splitting is much faster than a regular expression.
        words = section.add_content(f" {word}" for word in set(_TIME.sub(" ", text).split()))
        tokens = {*_TOKEN.findall(" ".join(words)), *_link_content(family, links)}
        tokens.update(() if family.is_dated else _own_numbers(url, text))
        new = section.add_content(tokens)
        has_news = bool(new) and not new <= _tokens_that_do_not_count(url, links, new)

        account = section.accounts[family.query]
        was_repeat = section.is_repeat.get(hash(url))
        if has_news:
            account.allowance = min(account.allowance + _REWARD, _ALLOWANCE)
            account.repeats_in_a_row = 0
        elif was_repeat is None:
            account.repeats_in_a_row += 1
        is_repeat = section.is_repeat[hash(url)] = not has_news and was_repeat is not False
        return is_repeat

    def _refused(self, family: Family, links: list[str], from_repeat: bool) -> list[str]:
        """Charge new links to their family, and return those that it cannot afford."""
        section = self._section(family)
        account = section.accounts[family.query]
        combinations = list(filter(section.combines_filters, links)) if "&" in family.query else []
        doubtful = links if from_repeat else combinations
        if account.allowance > 0 or self._allowed.fullmatch(family.pattern):
            account.allowance -= min(len(doubtful), _MAX_CHARGE)  # a debt must be earned back
            return []
        if account.repeats_in_a_row >= _REPEATS_IN_A_ROW:
            return doubtful
        # The family's own pages may not have been fetched yet, so cut only combined filters. A new
        # page keeps a few: `?id=5&lang=de` has that form too, and leads on to other translations.
        return combinations if from_repeat else combinations[_REWARD:]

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


def _link_content(family: Family, links: Iterable[str]) -> Iterator[str]:
    """Yield what the links to other families add to a page, such as the items of a list."""
    for link in links:
        target = family_of(link)
        if target is None:
            yield link
        elif target.is_dated:
            yield target.pattern
        elif target != family:
            path, _, query = link.partition("?")
            yield path
            if query:  # in pieces, since it may only carry this page's URL, as a login link does
                yield from _TOKEN.findall(_TIME.sub(" ", unquote(query)))


def _own_numbers(url: str, text: str) -> Iterator[str]:
    """Yield the numbers that both the URL and the text hold, as "Item 17" at /item/17 does.

    They make the page new even if another page had the same number, as a price for example.
    """
    path, _, query = url.split("/", 3)[3].partition("?")
    numbers = _DIGITS.findall(path)[-2:]  # more would make every path of a numbered maze new
    if numbers and path.count("/") + 1 < GROWN_PATH and _shows(text, numbers[-1]):
        yield "/" + "/".join(numbers)
    for parameter in query.split("&"):
        value = parameter.partition("=")[2]
        if value.isdigit() and _shows(text, value):
            yield parameter


def _tokens_that_do_not_count(url: str, links: Iterable[str], new: set[str]) -> set[str]:
    """Return month names, the numbers of dated URLs, and the segments of a growing path."""
    tokens = set(filter(MONTH_NAME.fullmatch, new))
    below = url.rstrip("/") + "/"
    for link in url, *links:
        if family := family_of(link):
            target = link.split("/", 3)[3]
            if family.is_dated:
                tokens.update(_DIGITS.findall(target))
            elif link.startswith(below) and target.rstrip("/").count("/") + 1 >= GROWN_PATH:
                tokens.update(_TOKEN.findall(target))
    return tokens


def _next_page(url: str, text: str, is_repeat: bool) -> str | None:
    """Return the URL of a list's next page. It is never cut, since any page may hold new items.

    A repeat must show its page number, or a list that never ends would be followed for ever. It
    must also have at most one other parameter, or every combination of filters would be.
    """
    match = _PAGE_NUMBER.search(url, url.index("/", len("https://")))
    if match is None or (is_repeat and (url.count("&") > 1 or not _shows(text, match[1]))):
        return None
    return f"{url[: match.start(1)]}{int(match[1]) + 1}{url[match.end(1) :]}"


def _shows(text: str, number: str) -> bool:
    start = text.find(number)
    while start >= 0:
        end = start + len(number)
        if not (text[start - 1 : start].isdigit() or text[end : end + 1].isdigit()):
            return True
        start = text.find(number, end)
    return False
