"""StormCrawler's URL filters, as its `urlfilters.config.file` lists them.

Each class takes the `params` of the Java class of the same name, with the same defaults.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import quote_plus, unquote_plus

import msgspec
from lxml import etree

from frontierbolt.errors import FrontierboltError, SettingsError
from frontierbolt.parse.links.java_regex import compile_java, java_replacer
from frontierbolt.parse.links.scope import registered_domain
from frontierbolt.parse.urls import host_of, normalise
from frontierbolt.settings.links import FILTERS_FILE, find_resource
from frontierbolt.textfile import read_lines

# Takes a link and its page's URL. Returns the link, perhaps rewritten, or None to drop it.
_Step: TypeAlias = Callable[[str, str], str | None]

_PACKAGES = ("org.apache.stormcrawler.filtering.", "com.digitalpebble.stormcrawler.filtering.")
_HASH = re.compile("[0-9A-Fa-f]{32}")


class _Filter(msgspec.Struct, rename="camel"):
    def named_file(self) -> tuple[str, str] | None:
        """Return the parameter that names a file of rules, and that file, if one is used."""
        return None

    def steps(self, folder: Path) -> Iterator[_Step]:
        """Yield what the filter does to a link. `folder` holds the JSON file."""
        yield from ()


class _BasicFilter(_Filter):
    max_path_repetition: int = 3
    max_length: int = -1

    def steps(self, folder: Path) -> Iterator[_Step]:
        yield self._check

    def _check(self, url: str, page: str) -> str | None:
        parts = url.rstrip("/").split("/")
        if len(parts) > 4 and self.max_path_repetition > 1:
            repeats = max(Counter(filter(None, parts)).values())
            if repeats >= self.max_path_repetition:
                return None
        return None if 0 < self.max_length < len(url) else url


class _DepthFilter(_Filter):
    max_depth: int = -1


class _BasicNormaliser(_Filter):
    """Its other parameters ask for what `normalise` does to every link."""

    unmangle_query_string: bool = True
    remove_hashes: bool = False
    query_elements_to_remove: frozenset[str] = frozenset()

    def steps(self, folder: Path) -> Iterator[_Step]:
        if self.unmangle_query_string:
            yield self._start_query
        if self.remove_hashes or self.query_elements_to_remove:
            yield self._rewrite_query

    def _start_query(self, url: str, page: str) -> str:
        folder, _, name = url.rpartition("/")
        if "?" not in url and name.find("=") > 0:
            return f"{folder}/{name.replace('&', '?', 1)}"
        return url

    def _rewrite_query(self, url: str, page: str) -> str:
        """Sort and encode the query as Java does, so that a shared frontier gets one spelling."""
        path, _, query = url.partition("?")
        folder, _, name = path.rpartition("/")
        name, _, path_parameters = name.partition(";")
        kept = []
        for parameter in filter(None, re.split("[&;]", f"{query}&{path_parameters}")):
            parts = [unquote_plus(p, errors="surrogateescape") for p in parameter.split("=", 1)]
            is_hash = self.remove_hashes and len(parts) == 2 and _HASH.fullmatch(parts[1])
            if not is_hash and parts[0] not in self.query_elements_to_remove:
                kept.append([quote_plus(part, "*", errors="surrogateescape") for part in parts])
        kept.sort(key=lambda parts: parts[0])
        return f"{folder}/{name}{'?' if kept else ''}{'&'.join(map('='.join, kept))}"


class _HostFilter(_Filter):
    ignore_outside_host: bool = False
    ignore_outside_domain: bool = False

    def steps(self, folder: Path) -> Iterator[_Step]:
        if self.ignore_outside_host or self.ignore_outside_domain:
            yield self._check

    def _check(self, url: str, page: str) -> str | None:
        host, own = host_of(url), host_of(page)
        if host == own:
            return url
        same_domain = registered_domain(host) == registered_domain(own)
        return url if same_domain and not self.ignore_outside_host else None


class _RegexFilter(_Filter):
    regex_filter_file: str = "default-regex-filters.txt"
    url_filters: list[str] | None = None

    def named_file(self) -> tuple[str, str] | None:
        return ("regexFilterFile", self.regex_filter_file) if self.url_filters is None else None

    def steps(self, folder: Path) -> Iterator[_Step]:
        source, lines = "urlFilters", self.url_filters
        if lines is None:
            path = _find(self.regex_filter_file, folder)
            source, lines = str(path), _read(path).split("\n")
        rules = []
        for number, line in enumerate(lines, 1):
            if line.strip() and not line.startswith((" ", "#")):
                with _errors_in(f"{source}, line {number}"):
                    if line[0] not in "+-":
                        raise ValueError("a rule must start with + or -")
                    rules.append((line[0] == "+", compile_java(line[1:].rstrip())))

        def check(url: str, page: str) -> str | None:
            return url if next((keep for keep, rule in rules if rule.search(url)), False) else None

        yield check


class _Substitution(msgspec.Struct):
    pattern: str
    substitution: str = ""

    def step(self) -> _Step:
        replace = java_replacer(self.pattern, self.substitution)
        return lambda url, page: replace(url)


class _RegexNormaliser(_Filter):
    regex_normalizer_file: str = "default-regex-normalizers.xml"
    url_normalizers: list[_Substitution] | None = None

    def named_file(self) -> tuple[str, str] | None:
        named = "regexNormalizerFile", self.regex_normalizer_file
        return named if self.url_normalizers is None else None

    def steps(self, folder: Path) -> Iterator[_Step]:
        if self.url_normalizers is not None:
            yield from (rule.step() for rule in self.url_normalizers)
            return
        path = _find(self.regex_normalizer_file, folder)
        with _errors_in(str(path)):
            parser = etree.XMLParser(resolve_entities=False, encoding="utf-8")
            for rule in etree.fromstring(_read(path).lstrip().encode(), parser).iterfind("regex"):
                if pattern := rule.findtext("pattern"):
                    yield _Substitution(pattern, rule.findtext("substitution") or "").step()


_CLASSES: dict[str, type[_Filter]] = {
    "basic.BasicURLFilter": _BasicFilter,
    "basic.BasicURLNormalizer": _BasicNormaliser,
    "basic.SelfURLFilter": _Filter,  # a page's link to itself is never followed
    "depth.MaxDepthFilter": _DepthFilter,
    "host.HostURLFilter": _HostFilter,
    "regex.RegexURLFilter": _RegexFilter,
    "regex.RegexURLNormalizer": _RegexNormaliser,
    "sitemap.SitemapFilter": _Filter,  # links are followed even if the site has a sitemap
}


class _Entry(msgspec.Struct):
    java_class: str = msgspec.field(name="class")
    params: dict[str, Any] | None = None

    def as_filter(self) -> _Filter:
        for name, kind in _CLASSES.items():
            if self.java_class.strip() in (package + name for package in _PACKAGES):
                return msgspec.convert(self.params or {}, kind, strict=False)
        known = ", ".join(name.partition(".")[2] for name in _CLASSES)
        raise ValueError(f"this class is not supported: remove it, or use one of {known}")


class UrlFilters:
    """The filters in the JSON file `name`. Raises `SettingsError` if any cannot be applied."""

    def __init__(self, name: str) -> None:
        self.max_depth = -1
        self._steps: list[_Step] = []
        with _errors_in(FILTERS_FILE):
            path = _find(name)
        with _errors_in(str(path)):
            entries = _entries(_read(path))
        for entry in entries:
            with _errors_in(f"{path}: {entry.java_class}"):
                found = entry.as_filter()
                self._steps += found.steps(path.parent)
            if isinstance(found, _DepthFilter):
                self.max_depth = found.max_depth

    def apply(self, url: str, page: str) -> str | None:
        """Return a link of `page` as the filters rewrite it, or None if they drop it."""
        for step in self._steps:
            result = step(url, page)
            if result and result != url:
                result = normalise(result)
            if not result:
                return None
            url = result
        return url


def portable_filters(name: str) -> tuple[str, dict[str, str]]:
    """Return the JSON file's text and the files that it names, to be kept in one folder."""
    UrlFilters(name)  # raises for any fault
    path, files = _find(name), {}
    entries = _entries(_read(path))
    for number, entry in enumerate(entries):
        if named := entry.as_filter().named_file():
            parameter, file = named
            files[new_name := f"{number}-{Path(file).name}"] = _read(_find(file, path.parent))
            entry.params = (entry.params or {}) | {parameter: new_name}
    return msgspec.json.encode({f"{_PACKAGES[0]}URLFilters": entries}).decode(), files


def _entries(text: str) -> list[_Entry]:
    document = msgspec.json.decode(text, type=dict[str, Any])
    for package in _PACKAGES:
        if (entries := document.get(f"{package}URLFilters")) is not None:
            return msgspec.convert(entries, list[_Entry])
    raise ValueError(f"it has no list named {_PACKAGES[0]}URLFilters")


def _find(name: str, *folders: Path) -> Path:
    if path := find_resource(name, *folders, Path.cwd()):
        return path
    raise ValueError(
        f"cannot find {name}: put it beside the file that names it or in src/main/resources, "
        "or give its full path"
    )


def _read(path: Path) -> str:
    with path.open("rb") as file:
        return "\n".join(read_lines(file, path.name))


@contextmanager
def _errors_in(place: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError, etree.XMLSyntaxError, FrontierboltError) as error:
        raise SettingsError(f"{place}: {error}") from None
