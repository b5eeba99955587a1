"""Finds the URLs in the lines of a seed file.

A file is a table if a header row names its URL column, or if one delimiter splits most of its first
lines and a URL clearly ends at that delimiter. Any other file is a list of URLs, in which commas,
semicolons and bars belong to the URL and only white space or another URL ends it.
"""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, tee, zip_longest
from typing import NamedTuple

from frontierbolt.seeds.spelling import has_scheme, looks_like_url, unwrap

_DELIMITERS = "\t;,|"
_MAX_TITLE_LINES = 20
_SAMPLE_LINES = 100
_MAX_LINES_IN_A_ROW = 500

# Names for the URL column, best first. They are matched against lower-case words.
_COLUMN_NAMES = (
    r"(seed |start )?(url|uri)s?|seeds?",
    r"(page|site|website|target|full|final) (url|uri|link)s?",
    r"links?|href|loc|(web ?)?sites?|home ?page|web ?page|web( address)?",
    r"(\w+ ){0,2}(url|uri)s?( \w+){0,2}",
    r"(domain|host)( ?name)?s?|address(es)?|(top |landing )?pages?",
)
# A blank line, an empty row, a comment or a code fence. `#1,` starts a row with a rank.
_SKIPPED = re.compile(r'[\s\x1a,;|"]*$|[ \t"]*(```|#(?!\d+"?[\t;,|]\S))')
_FIELD = re.compile(r"([\w.:-]+) *=(.*)", re.DOTALL)
_BULLET_OR_COMMENT = re.compile(r"\A\s*(?:[-*\u2022]|\d+[.)])\s+|\s#.*")
_NEXT_URL = re.compile(r"[\s,;|]{1,20}(?=https?://)", re.IGNORECASE)
# A URL that ends with its host, a page's file name or a folder.
_COMPLETE_URL = re.compile(
    r"(?:https?://)?[^/?]++(?:/|[^?]*(?:\.html?|\.php|\.pdf|(?P<folder>/)))?", re.IGNORECASE
)

NumberedLines = Iterator[tuple[int, str]]
Notify = Callable[[int, str], None]


class SeedText(NamedTuple):
    """The text of a URL or of a JSON item, with the `name=value` fields and cells beside it."""

    line: int
    text: str
    fields: tuple[tuple[str, str], ...] = ()
    cells: tuple[tuple[str, str], ...] = ()  # each with its column's name


def find_seeds(text: Iterable[str], notify: Notify) -> Iterator[SeedText]:
    """Yield each seed's text. `notify` gets a line number and a note on anything ambiguous."""
    (lines,) = tee(enumerate(text, start=1), 1)  # a tee, so that `_peek` can look ahead
    titles: list[tuple[int, str]] = []
    for number, line in lines:
        if header := _header(line, lines):
            yield from _table(lines, line, *header)
            return
        if _SKIPPED.match(line):
            continue
        if _holds_url(line) or len(titles) == _MAX_TITLE_LINES:
            (lines,) = tee(chain([(number, line)], lines), 1)
            break
        titles.append((number, line))
    for number, title in titles:
        if "://" in title:
            yield SeedText(number, title.strip())  # a mistyped URL, which will be reported
        else:
            notify(number, f"skipped as a title: {title[:80]!r}")
    delimiter = _delimiter(lines, notify)
    for number, line in _content(lines):
        if _is_json(line):
            yield SeedText(number, line.strip())
        elif delimiter or "\t" in line.strip():
            yield from _urls_in_row(number, _cells(line, delimiter or "\t", lines), not delimiter)
        else:
            yield from _urls_in_line(number, line)


def _content(lines: NumberedLines) -> NumberedLines:
    return ((number, line) for number, line in lines if not _SKIPPED.match(line))


def _peek(lines: NumberedLines, count: int) -> NumberedLines:
    """Return the next lines without consuming them."""
    return islice(tee(lines)[1], count)


def _is_json(line: str) -> bool:
    return line.lstrip().startswith("{")


def _is_url(cell: str) -> bool:
    return looks_like_url(unwrap(cell))


def _holds_url(line: str) -> bool:
    first_word = _BULLET_OR_COMMENT.sub("", line).split()[:1]
    return _is_json(line) or any(map(_is_url, first_word + re.split(f"[{_DELIMITERS}]", line)))


def _cells(line: str, delimiter: str, following: NumberedLines | None = None) -> list[str]:
    """Split a row. A quoted cell may consume `following` lines, unless its quote never closes."""
    if '"' not in line:
        return line.split(delimiter)
    more = (f"\n{text}" for _, text in _peek(following, _MAX_LINES_IN_A_ROW)) if following else ()
    for source, strict in (chain([line], more), True), ([line], False):
        reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=strict)
        try:
            cells = next(reader)
        except csv.Error:
            continue
        list(islice(following or (), reader.line_num - 1))
        return cells
    return line.split(delimiter)


def _header(line: str, following: NumberedLines) -> tuple[str, int] | None:
    """Return the delimiter and the URL column, if this line is a header row."""
    delimiter = max(_DELIMITERS, key=lambda each: len(_cells(line, each)))
    cells = _cells(line, delimiter)
    is_comment = re.match(r"\s*#(?![\t;,|])", line)  # `#` alone can name a column
    if is_comment or _is_json(line) or "://" in line or _is_url(cells[0]):
        return None
    names = [" ".join(re.findall(r"[^\W_]+", cell.lower())) for cell in cells]
    columns = [i for want in _COLUMN_NAMES for i, n in enumerate(names) if re.fullmatch(want, n)]
    # A title can look like a header, and `Address` can mean a street, so check the rows below.
    below = [text for _, text in _content(_peek(following, _MAX_TITLE_LINES))] if columns else []
    if len(cells) == 1 and below:
        return (delimiter, 0) if _is_url(below[0]) else None
    rows = [_cells(text, delimiter) for text in below]
    for column in columns:
        if any(_is_url(row[column]) for row in rows if column < len(row)):
            return delimiter, column
    return (delimiter, columns[0]) if columns and not any(map(_holds_url, below)) else None


def _table(lines: NumberedLines, header: str, delimiter: str, column: int) -> Iterator[SeedText]:
    names = [name.strip() for name in _cells(header, delimiter)]
    names[column] = ""
    for number, line in _content(lines):
        cells = [] if _is_json(line) else _cells(line, delimiter, lines)
        text = unwrap(cells[column]) if column < len(cells) else ""
        fields = _fields(cells) if delimiter == "\t" else ()
        row = zip_longest(names, cells, fillvalue="") if cells else ()
        others = tuple((name, cell.strip()) for name, cell in row if name)
        yield SeedText(number, text or line.strip(), fields, others)


def _delimiter(lines: NumberedLines, notify: Notify) -> str | None:
    """Return the delimiter of a table that has no header, or None for a list."""
    number, first = next(_peek(lines, 1), (0, ""))
    for delimiter in _DELIMITERS[1:]:
        if _is_json(first) or delimiter not in first.partition("\t")[0]:
            continue
        sample = [text for _, text in _content(_peek(lines, _SAMPLE_LINES))]
        rows = [cells for text in sample if len(cells := _cells(text, delimiter)) > 1]
        if len(rows) * 2 <= len(sample) or all("\t" in text.strip() for text in sample):
            continue
        if any(map(_cannot_be_one_url, rows)) or _has_quoted_cell(sample, delimiter):
            return delimiter
        is_table = _starts_with_complete_urls(rows)
        if is_table or (len(rows) == len(sample) and all(row[1] for row in rows)):
            reading = "a column separator" if is_table else "part of each URL"
            notify(number, f"{delimiter!r} is read as {reading}; if it is not, add a header row")
        if is_table:
            return delimiter
    return None


def _has_quoted_cell(lines: list[str], delimiter: str) -> bool:
    return any(re.search(f'"[{delimiter}].|[{delimiter}]".', line) for line in lines)


def _cannot_be_one_url(cells: list[str]) -> bool:
    if not _is_url(cells[0]):
        return any(map(_is_url, cells[1:]))
    return " " in _label(cells)


def _starts_with_complete_urls(rows: list[list[str]]) -> bool:
    """Return whether they do. One folder is not enough: `/tags/,python` may be a whole URL."""
    firsts = {unwrap(row[0]) for row in rows if _label(row) and _is_url(row[0])}
    complete = [match for url in firsts if (match := _COMPLETE_URL.fullmatch(url))]
    return len(complete) > 1 or any(not match["folder"] for match in complete)


def _label(cells: list[str]) -> str:
    """Return the cell after a URL, unless it is a path parameter such as `;jsessionid=1`."""
    label = next(filter(None, cells[1:]), "")
    return "" if "=" in label else label.rstrip()


def _fields(cells: list[str]) -> tuple[tuple[str, str], ...]:
    matches = (_FIELD.fullmatch(cell.strip()) for cell in cells)
    return tuple((match[1], match[2].strip()) for match in matches if match and match[2].strip())


def _urls_in_row(number: int, cells: list[str], with_fields: bool) -> list[SeedText]:
    """Return every full URL in a row that has no header, or else its first bare one."""
    values = [unwrap(cell) for cell in cells]
    urls = list(filter(has_scheme, values)) or list(filter(looks_like_url, values))[:1]
    fields = _fields(cells) if with_fields else ()
    return [SeedText(number, url, fields) for url in urls or [" ".join(values).strip()]]


def _urls_in_line(number: int, line: str) -> Iterator[SeedText]:
    text = unwrap(_BULLET_OR_COMMENT.sub("", line).rstrip(" ,;"))
    parts = _NEXT_URL.split(text)
    if "?" in parts[0] and " " not in text:  # in a query, a second URL is a value
        parts = [text]
    for part in parts:
        url, *rest = part.split() or [""]
        if rest and looks_like_url(url) and all(map(_FIELD.fullmatch, rest)):
            yield SeedText(number, url, _fields(rest))  # StormCrawler's format, with spaces
        elif rest and looks_like_url(url) and _COMPLETE_URL.fullmatch(url):
            yield SeedText(number, url)  # the rest is a label
        else:
            yield SeedText(number, part)
