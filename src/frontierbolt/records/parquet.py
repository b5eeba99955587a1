"""Writes records as Parquet with pyarrow, which the extra `parquet` installs."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from frontierbolt import schema
from frontierbolt.records.explode import ExplodedRows
from frontierbolt.records.export import as_json
from frontierbolt.records.selection import Selection
from frontierbolt.schema import Record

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
_PLAIN_TYPES = {
    str: pa.string(),
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    type(None): pa.null(),
}
# These keep their type even if every value is null. A user may put any value in the others.
_USUAL_TYPES = {"linked_from": _STRINGS} | {
    name: _TYPES[field.type]
    for name, field in schema.FIELDS.items()
    if field.user is schema.User.NOTHING and field.column is not schema.Column.NONE
    if field.type in _TYPES
}


def write_parquet(
    rows: Selection | ExplodedRows, path: Path, columns: Sequence[str], *, has_items: bool = False
) -> None:
    """Write the rows, a group at a time. A first pass finds the type of each column.

    Objects become JSON text, since they may have any keys. But if the crawl `has_items`, those are
    a list of structs.
    """
    fields = rows.page_fields if isinstance(rows, ExplodedRows) else {c: c for c in columns}
    usual = {column: _USUAL_TYPES[name] for column, name in fields.items() if name in _USUAL_TYPES}
    found = _types_in(rows, [column for column in columns if column not in usual])
    types = {
        column: usual.get(column)
        or _common_type(found[column], structs=has_items and fields.get(column) == schema.ITEMS)
        for column in columns
    }
    layout = pa.schema({name: kind or pa.string() for name, kind in types.items()})
    with path.open("wb") as file, pq.ParquetWriter(file, layout, compression="zstd") as writer:
        for records in _row_groups(rows):
            table = {
                name: [_value(record.get(name), kind) for record in records]
                for name, kind in types.items()
            }
            writer.write_table(pa.table(table, layout))


def _types_in(records: Iterable[Record], columns: Sequence[str]) -> dict[str, list[Any]]:
    """Return the types of each column's values. None stands for a value that Arrow cannot hold."""
    found: dict[str, dict[Any, None]] = {name: {} for name in columns}
    for record in records:
        for name, kinds in found.items():
            kinds[_type_of(record.get(name))] = None
    return {name: list(kinds) for name, kinds in found.items()}


def _type_of(value: object) -> Any:
    match value:
        case list():
            member = _unified(dict.fromkeys(map(_type_of, value)))
            return None if member is None else pa.list_(member)
        case dict():  # Parquet has no struct without fields
            kinds = {key: _type_of(each) for key, each in value.items()}
            return (
                pa.struct(kinds) if kinds and all(k is not None for k in kinds.values()) else None
            )
        case int() if not -(2**63) <= value < 2**63:
            return None
    return _PLAIN_TYPES[type(value)]


def _unified(kinds: Collection[Any]) -> Any:
    """Return the type that holds all of these, or None if there is none."""
    if any(kind is None for kind in kinds):
        return None
    if len(kinds) == 1:
        return next(iter(kinds))
    try:
        schemas = [pa.schema({"value": kind}) for kind in [pa.null(), *kinds]]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return None


def _common_type(kinds: Collection[Any], *, structs: bool) -> Any:
    kind = _unified(kinds)
    return None if kind is None or ("struct" in str(kind) and not structs) else _without_nulls(kind)


def _without_nulls(kind: Any) -> Any:
    """Use text where no value has shown a type. Not every reader knows Arrow's null type."""
    if pa.types.is_list(kind):
        return pa.list_(_without_nulls(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct({field.name: _without_nulls(field.type) for field in kind})
    return pa.string() if pa.types.is_null(kind) else kind


def _value(value: Any, kind: Any) -> object:
    if value is None:
        return None
    if kind is None:
        return as_json(value)
    if pa.types.is_floating(kind):
        return float(value)  # Arrow refuses to round a large integer
    if pa.types.is_list(kind) and kind != _STRINGS:
        return [_value(each, kind.value_type) for each in value]
    if pa.types.is_struct(kind):
        return {field.name: _value(value.get(field.name), field.type) for field in kind}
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
