"""Turns each element of a record's list into a row of its own, for `export --explode`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from frontierbolt.records.selection import Selection
from frontierbolt.schema import LINK_CHECK, Record

# These are large, and every row would repeat them. They are exported only when asked for.
_NOT_REPEATED = ("text", "markdown", "outlinks", "dropped", LINK_CHECK)


class ExplodedRows:
    """A row for each element of one field, with the page's other fields beside it.

    An object's keys become columns, and any other element goes in a column named after the field.
    If a key has the name of a page's field, the page's gets a prefix, as in `page_url`. The keys
    are found in the whole folder, so that a filter such as `--changed` changes no column.
    """

    def __init__(self, selection: Selection, field: str) -> None:
        self._selection = selection
        self.field = field
        index = selection.index
        records = selection if selection.broken else index.records(last_good=selection.last_good)
        keys = (key for record in records for element in self._elements(record) for key in element)
        self._keys = dict.fromkeys(keys)
        self.page_fields = self._name_page_fields()  # the record's name for each other column
        self.rowless: Counter[str] = Counter()  # the pages that the last pass gave no row for

    def columns(self) -> list[str]:
        usual = set(self._selection.columns()).difference(_NOT_REPEATED)
        return [
            *self._keys,
            *(column for column, name in self.page_fields.items() if name in usual),
        ]

    def optional_columns(self) -> list[str]:
        return list(self.page_fields)

    def __iter__(self) -> Iterator[Record]:
        self.rowless.clear()
        for record in self._selection:
            page = {
                column: record[name] for column, name in self.page_fields.items() if name in record
            }
            elements = self._elements(record)
            if not elements and self._selection.changed and record["change"] == "gone":
                elements = [{}]  # or nothing would say that the page's earlier rows are gone
            if not elements:
                self.rowless.update(pages=1, noindex=bool(record.get("noindex")))
            yield from (element | page for element in elements)

    def _elements(self, record: Record) -> Sequence[Record]:
        value = record.get(self.field)
        values = value if isinstance(value, list) else [] if value is None else [value]
        return [each if isinstance(each, dict) else {self.field: each} for each in values]

    def _name_page_fields(self) -> dict[str, str]:
        names = dict.fromkeys([*self._selection.columns(), *self._selection.optional_columns()])
        columns: dict[str, str] = {}
        for name in names:
            column = name
            while column in self._keys or column in columns or (column != name and column in names):
                column = f"page_{column}"
            if name != self.field:
                columns[column] = name
        return columns
