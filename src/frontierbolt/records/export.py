"""Writes records as JSON lines or CSV."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from frontierbolt.schema import Record
from frontierbolt.text import plain_json

# A spreadsheet runs a cell that starts with one of these, or with its full-width form.
_FORMULA_MARKS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
# A sign is harmless before digits, with any separators, exponent, currency symbol or percent sign.
_NUMBER = re.compile(r"\s*[-+][$£€¥]?[.,]?[0-9][0-9., \xa0\u202f]*(?:[eE][-+]?[0-9]+)?[%$£€¥]?\s*")
_KEYWORD = re.compile("@[a-z]+")  # a column of JSON-LD, such as @type, which calls nothing
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # but not tab or newline


def write_lines(records: Iterable[Record], file: TextIO, fields: Sequence[str] | None) -> None:
    """Write these fields of each record, or else all that it has."""
    for record in records:
        chosen = {name: record.get(name) for name in fields} if fields else record
        print(as_json(chosen), file=file)


def write_csv(
    records: Iterable[Record], file: TextIO, columns: Sequence[str], *, formula_guard: bool
) -> None:
    writer = csv.writer(file)
    writer.writerow(_cell(name, formula_guard and not _KEYWORD.fullmatch(name)) for name in columns)
    for record in records:
        if isinstance(links := record.get("outlinks"), list):
            record["outlinks"] = " ".join(map(str, links))
        writer.writerow(_cell(record.get(name), formula_guard) for name in columns)


def one_per_link(broken: Iterable[Record]) -> Iterator[Record]:
    """Repeat each broken URL for every page that links to it."""
    for record in broken:
        for source in record["linked_from"] or [None]:
            yield record | {"linked_from": source}


def as_json(value: object) -> str:
    return plain_json(json.dumps(value, ensure_ascii=False))


def _cell(value: object, formula_guard: bool) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        return as_json(value)
    text = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], value)
    is_formula = text.lstrip().startswith(_FORMULA_MARKS) and not _NUMBER.fullmatch(text)
    return f"'{text}" if formula_guard and is_formula else text
