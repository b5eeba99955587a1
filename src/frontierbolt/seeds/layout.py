"""Finds the URLs in a file's lines: a plain list, StormCrawler's seeds, or a table.

The first lines decide. A header row names the URL column and shows the delimiter. Without one, a
tab always separates, but commas and semicolons are legal in URLs, so they separate only where
the lines could not be meant otherwise.
"""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from frontierbolt.seeds.spelling import has_scheme, looks_like_url, unwrap

_DELIMITERS = "\t;,|"
_MAX_TITLE_LINES = 20
_SAMPLE_LINES = 100
_MAX_LINES_IN_A_ROW = 500

# Names for the URL column, best first. They are matched against lower-case words.
_COLUMN_NAMES = [
    re.compile(pattern)
    for pattern in (
        r"(seed |start )?(url|uri)s?|seeds?",
        r"(page|site|website|target|full|final) (url|uri|link)s?",
        r"links?|href|loc|(web ?)?sites?|home ?page|web ?page|web( address)?",
        r"(\w+ ){0,2}(url|uri)s?( \w+){0,2}",
        r"(domain|host)( ?name)?s?|address(es)?|(top |landing )?pages?",
    )
]
_FIELD = re.compile(r"([\w.:-]+) *=(.*)", re.DOTALL)
_COMMENT = re.compile(r"\s#.*")
_BULLET = re.compile(r"\A\s*(?:[-*\u2022]|\d+[.)])\s+")
_NEXT_URL = re.compile(r"[\s,;|]{1,20}(?=https?://)", re.IGNORECASE)
# What surely ends a URL when a space or a delimiter follows: a host, a folder or a page's name.
_WHOLE_URL = re.compile(r"(?:https?://)?[^/?]++(?:[^?]*(?:/|\.html?|\.php|\.pdf))?", re.IGNORECASE)

Line = tuple[int, str]


class Entry(NamedTuple):
    """What should be a URL, or a JSON item, with the `name=value` fields that followed it."""

    line: int
    text: str
    fields: tuple[tuple[str, str], ...] = ()


def find_entries(lines: Iterable[str], remark: Callable[[int, str], None]) -> Iterator[Entry]:
    """`remark` is told, with the line's number, of each guess that the user should know about."""
    source = _Lookahead(enumerate(lines, start=1))
    titles: list[Line] = []
    for number, line in source:
        if header := _read_header(line, source):
            yield from _table(source, *header)
            return
        if _is_filler(line):
            continue
        if _holds_url(line) or len(titles) == _MAX_TITLE_LINES:
            source.put_back([(number, line)])
            break
        titles.append((number, line))
    for number, title in titles:
        if "://" in title:
            yield Entry(number, title.strip())  # a URL gone wrong, to be reported as one
        else:
            remark(number, f"skipped as a title: {title[:80]!r}")
    if delimiter := _guess_delimiter(source, remark):
        for number, cells in _rows(source, delimiter):
            yield from _urls_in_row(number, cells)
    else:
        yield from _plain_list(source)


class _Lookahead:
    """Numbered lines that can be read ahead and put back."""

    def __init__(self, lines: Iterator[Line]) -> None:
        self._lines = lines
        self._returned: deque[Line] = deque()

    def __iter__(self) -> "_Lookahead":
        return self

    def __next__(self) -> Line:
        return self._returned.popleft() if self._returned else next(self._lines)

    def put_back(self, lines: list[Line]) -> None:
        self._returned.extendleft(reversed(lines))

    def peek(self, count: int) -> list[Line]:
        lines = list(islice(self, count))
        self.put_back(lines)
        return [line for line in lines if not _is_filler(line[1])]


def _is_filler(line: str) -> bool:
    """Blank, a comment, a spreadsheet's empty row, or the fence around pasted text."""
    return line.lstrip(' \t\xa0\x1a,;|"')[:1] == "" or line.lstrip(' \t"').startswith(("#", "```"))


def _is_json(line: str) -> bool:
    return line.lstrip().startswith("{")


def _holds_url(line: str) -> bool:
    words = _BULLET.sub("", line).split(maxsplit=1)[:1]
    cells = re.split(f"[{_DELIMITERS}]", line)
    return _is_json(line) or any(looks_like_url(unwrap(cell)) for cell in words + cells)


def _split(line: str, delimiter: str, *, strict: bool = False) -> list[str]:
    if '"' not in line:
        return line.split(delimiter)
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=strict))
    except csv.Error:
        if strict:
            raise
        return line.split(delimiter)


def _read_header(line: str, source: _Lookahead) -> tuple[str, int | None] | None:
    """If this line is a header, its delimiter and the URL's column (None if it is the only one)."""
    if _is_json(line) or "://" in line or re.match(r"\s*#(?![\t;,|])", line):
        return None
    cells, delimiter = max(
        ((_split(line, delimiter), delimiter) for delimiter in _DELIMITERS),
        key=lambda split: len(split[0]),
    )
    if looks_like_url(unwrap(cells[0])):
        return None
    names = [" ".join(re.findall(r"[^\W_]+", cell.lower())) for cell in cells]
    columns = [i for want in _COLUMN_NAMES for i, name in enumerate(names) if want.fullmatch(name)]
    if not columns:
        return None
    # A title can read like a header, and `Address` can mean a street: the rows have the last word.
    below = [text for _, text in source.peek(_MAX_TITLE_LINES)]
    if len(cells) == 1:
        return (delimiter, None) if not below or looks_like_url(unwrap(below[0])) else None
    rows = [_split(text, delimiter) for text in below]
    for column in columns:
        if any(looks_like_url(unwrap(row[column])) for row in rows if column < len(row)):
            return delimiter, column
    return None if any(map(_holds_url, below)) else (delimiter, columns[0])


def _rows(source: _Lookahead, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    for number, line in source:
        if _is_json(line):
            yield number, [line]
        elif not _is_filler(line) or _is_data_after_a_hash(line, delimiter):
            yield number, _read_row(line, source, delimiter)


def _is_data_after_a_hash(line: str, delimiter: str) -> bool:
    """`#1,https://example.org/` is a row with a rank, not a comment."""
    return re.match(rf'"?#\d+"?{re.escape(delimiter)}', line) is not None


def _read_row(first: str, source: _Lookahead, delimiter: str) -> list[str]:
    """Read on while a quoted cell is open. A quote that never closes costs only its own line."""
    text = first
    taken: list[Line] = []
    while len(taken) < _MAX_LINES_IN_A_ROW:
        try:
            return _split(text, delimiter, strict=True)
        except csv.Error as error:
            if "end of data" not in str(error) or (following := next(source, None)) is None:
                break
            taken.append(following)
            text += "\n" + following[1]
    source.put_back(taken)
    return _split(first, delimiter)


def _table(source: _Lookahead, delimiter: str, column: int | None) -> Iterator[Entry]:
    for number, cells in _rows(source, delimiter):
        text = unwrap(cells[column or 0]) if (column or 0) < len(cells) else ""
        fields = _fields(cells) if delimiter == "\t" else ()
        yield Entry(number, text or delimiter.join(cells), fields)


def _fields(cells: list[str]) -> tuple[tuple[str, str], ...]:
    matches = (_FIELD.fullmatch(cell.strip()) for cell in cells)
    return tuple((match[1], match[2].strip()) for match in matches if match and match[2].strip())


def _urls_in_row(number: int, cells: list[str]) -> list[Entry]:
    """With no header to say which column is meant, every full URL counts."""
    values = [unwrap(cell) for cell in cells]
    urls = [value for value in values if has_scheme(value)]
    urls = urls or [value for value in values if looks_like_url(value)][:1]
    return [Entry(number, url) for url in urls or [" ".join(values).strip()]]


def _guess_delimiter(source: _Lookahead, remark: Callable[[int, str], None]) -> str | None:
    """The delimiter of a table that has no header, or None for a list."""
    first = source.peek(1)
    if not first or _is_json(first[0][1]):
        return None
    for delimiter in _DELIMITERS[1:]:
        if delimiter not in first[0][1].partition("\t")[0]:
            continue
        sample = [text for _, text in source.peek(_SAMPLE_LINES)]
        if all("\t" in text.strip() for text in sample):
            return None
        rows = [_split(text, delimiter) for text in sample]
        divided = [row for row in rows if len(row) > 1]
        if len(divided) * 2 <= len(rows):
            continue
        if any(map(_is_surely_divided, divided)):
            return delimiter
        if len(divided) == len(rows) and all(row[1] for row in rows):
            remark(
                first[0][0],
                f"{delimiter!r} is read as part of each URL;"
                " if it separates columns, add a header row with a column named url",
            )
    return None


def _is_surely_divided(cells: list[str]) -> bool:
    head, following = unwrap(cells[0]), next(filter(None, cells[1:]), "")
    if not looks_like_url(head):
        return any(looks_like_url(unwrap(cell)) for cell in cells[1:])
    if "=" in following:  # /page.html;jsessionid=1
        return False
    return " " in following.rstrip() or bool(following and _WHOLE_URL.fullmatch(head))


def _plain_list(source: _Lookahead) -> Iterator[Entry]:
    for number, line in source:
        if _is_json(line):
            yield Entry(number, line.strip())
        elif _is_filler(line):
            continue
        elif "\t" in line.strip():
            cells = _read_row(line, source, "\t")
            fields = _fields(cells)
            yield from (entry._replace(fields=fields) for entry in _urls_in_row(number, cells))
        else:
            yield from _urls_in_line(number, line)


def _urls_in_line(number: int, line: str) -> Iterator[Entry]:
    text = unwrap(_BULLET.sub("", _COMMENT.sub("", line)).rstrip(" ,;"))
    parts = _NEXT_URL.split(text)
    if "?" in parts[0] and " " not in text:  # in a query, a second URL is a value
        parts = [text]
    for part in parts:
        words = part.split()
        if len(words) < 2 or not looks_like_url(words[0]):
            yield Entry(number, part)
        elif all(map(_FIELD.fullmatch, words[1:])):  # tabs that became spaces
            yield Entry(number, words[0], _fields(words))
        else:  # a label follows the URL, or its path has a space in it
            yield Entry(number, words[0] if _WHOLE_URL.fullmatch(words[0]) else part)
