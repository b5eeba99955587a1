"""Writes records as Parquet with pyarrow, which the extra `parquet` installs."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from frontierbolt import schema
from frontierbolt.records.export import as_json
from frontierbolt.records.reading import Record
from frontierbolt.records.selection import Selection

_ROW_GROUP_BYTES = 16 * 2**20
_STRINGS = pa.list_(pa.string())
_TYPES: dict[schema.Type, Any] = {
    "text": pa.string(),
    "integer": pa.int64(),
    "flag": pa.bool_(),
    "time": pa.timestamp("ms", "UTC"),
    "list": _STRINGS,
    "lists by name": pa.map_(pa.string(), _STRINGS),
}
# These keep their type even if every value is null. A user may put any value in the others.
_USUAL_TYPES = {"linked_from": _STRINGS} | {
    name: _TYPES[field.type]
    for name, field in schema.FIELDS.items()
    if field.user is schema.User.NOTHING and field.column is not schema.Column.NONE
    if field.type in _TYPES
}


def write_parquet(selection: Selection, path: Path, columns: Sequence[str]) -> None:
    """Write the records, a row group at a time. A first pass finds the type of each column."""
    types = _column_types(selection, columns)
    layout = pa.schema({name: kind or pa.string() for name, kind in types.items()})
    with path.open("wb") as file, pq.ParquetWriter(file, layout, compression="zstd") as writer:
        for records in _row_groups(selection):
            table = {
                name: [_value(record.get(name), kind) for record in records]
                for name, kind in types.items()
            }
            writer.write_table(pa.table(table, layout))


def _column_types(records: Iterable[Record], columns: Sequence[str]) -> dict[str, Any]:
    """Return each column's type, or None where the values have no type in common."""
    found: dict[str, set[Any]] = {name: set() for name in columns if name not in _USUAL_TYPES}
    for record in records:
        for name, kinds in found.items():
            kinds.add(_type_of(record.get(name)))
    return {name: _USUAL_TYPES.get(name) or _common_type(found[name]) for name in columns}


def _type_of(value: object) -> Any:
    if isinstance(value, str):
        return pa.string()
    try:
        return pa.scalar(value).type
    except (pa.ArrowException, OverflowError):
        return None


def _common_type(kinds: set[Any]) -> Any:
    if any(kind is None or "struct" in str(kind) for kind in kinds):  # objects may have any keys
        return None
    try:
        schemas = [pa.schema({"value": kind}) for kind in {pa.null(), *kinds}]
        kind = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return None
    return {pa.null(): pa.string(), pa.list_(pa.null()): _STRINGS}.get(kind, kind)


def _value(value: Any, kind: Any) -> object:
    if value is None:
        return None
    if kind is None:
        return as_json(value)
    if pa.types.is_floating(kind):
        return float(value)
    return datetime.fromisoformat(value) if pa.types.is_timestamp(kind) else value


def _row_groups(records: Iterable[Record]) -> Iterator[list[Record]]:
    group, size = [], 0
    for record in records:
        group.append(record)
        size += len(msgspec.json.encode(record))
        if size >= _ROW_GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group
