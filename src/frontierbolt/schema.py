"""The fields of a record. Reserved names, export's columns and types, and the docs derive from it.

Users add fields of their own beside these, so a new field's name starts with `frontierbolt.`, which
`--field` cannot spell. The exceptions are fields that only records without content have, and
those that a flag asks for.
"""

from collections.abc import Mapping
from enum import Enum, auto
from typing import Any, Literal, NamedTuple, TypeAlias

Record: TypeAlias = dict[str, Any]
Type: TypeAlias = Literal["text", "integer", "flag", "time", "list", "lists by name", "object"]

CAUSE = "cause"
SPARE_CAUSE = "frontierbolt.cause"
DATA = "data"
ORIGIN = "frontierbolt.origin"
REPLACED = "frontierbolt.replaced"
ITEMS = "items"
JSON_LD = "json_ld"
LINK_CHECK = "link_check"
CHECK_ONLY = "check_only"
SETS_COOKIE = "sets_cookie"

_NOT_MODIFIED = 304


class User(Enum):
    """What a user may do with a field's name."""

    NOTHING = auto()
    REPLACE = auto()  # `extract` may replace the value, but `--field` may not
    REUSE = auto()  # a page's own field may have it: ours is in other records, or is asked for


class Column(Enum):
    """Where a field goes among the default columns of a CSV or Parquet export."""

    FIRST = auto()  # even if no record has it
    MIDDLE = auto()  # with the user's fields, in alphabetical order
    LAST = auto()
    NONE = auto()


class RecordField(NamedTuple):
    name: str
    type: Type
    present: str
    meaning: str
    user: User = User.NOTHING
    column: Column = Column.MIDDLE


_ALWAYS = "Always"
_NO, _REPLACE, _REUSE = User
_FIRST, _MIDDLE, _LAST, _HIDDEN = Column

# fmt: off
_TABLE = (
    RecordField("url", "text", _ALWAYS, "The URL, normalised", _NO, _FIRST),
    RecordField("status", "text", _ALWAYS, "`FETCHED`, `REDIRECTION` or `ERROR`", _NO, _FIRST),
    RecordField("http_status", "integer", _ALWAYS, "From the response, or null", _NO, _FIRST),
    RecordField("content_type", "text", _ALWAYS, "From the response, or null", _NO, _FIRST),
    RecordField("title", "text", _ALWAYS, "The title, or null", _REPLACE, _FIRST),
    RecordField("depth", "integer", _ALWAYS,
                "Links from the seed, at first discovery", _NO, _FIRST),
    RecordField("referrer", "text", _ALWAYS, "The linking page, at first discovery", _NO, _FIRST),
    RecordField("fetched_at", "time", _ALWAYS, "ISO 8601, in UTC", _NO, _FIRST),
    RecordField("error", "text", "An `ERROR`", "What went wrong, as a sentence", _NO, _FIRST),
    RecordField("redirect_to", "text", "A redirect",
                "Its target, also for an immediate meta refresh", _NO, _FIRST),
    RecordField("outlinks", "list", _ALWAYS,
                "Its http and https links, followed or not", _NO, _FIRST),
    RecordField("text", "text", _ALWAYS,
                "The whole page's text on one line, or null", _REPLACE, _FIRST),
    RecordField("canonical", "text", _ALWAYS, "As the page declares it, or null", _REPLACE, _LAST),
    RecordField("language", "text", _ALWAYS, "As the page declares it, or null", _REPLACE, _LAST),
    RecordField("content_hash", "text", _ALWAYS,
                "Equal for pages with the same title and text, or other files with the same bytes",
                _REPLACE, _LAST),
    RecordField(DATA, "object", "The URL came with data",
                "[What you gave](python.md#data) with it, or with a URL that redirects to it",
                _REUSE),
    RecordField("dropped", "lists by name", "A link was not followed",
                "Those links, by [reason](links.md#why-a-link-is-dropped)"),
    RecordField("noindex", "flag", "The page forbids indexing", "Its content is null"),
    RecordField("nofollow", "flag", "The page forbids following", "Its links are only listed"),
    RecordField("truncated", "flag", "The body was cut short", "The rest was not read"),
    RecordField("incomplete", "list", "Something was left out",
                "What, and why", _REPLACE, _LAST),
    RecordField("markdown", "text", "With `--markdown`", "The [main content](corpus.md)",
                _REPLACE, _LAST),
    RecordField(ITEMS, "list", "With `--each`",
                "An object of your fields for [each match](scraping.md#rows)", _REUSE),
    RecordField(JSON_LD, "list", "With `--json-ld`",
                "The page's [JSON-LD objects](scraping.md#json-ld)", _REUSE),
    RecordField(CAUSE, "text", "An `ERROR`",
                "What went wrong, as a [code](#causes)", _REUSE, _LAST),
    RecordField("validators", "object", "The site sent any",
                "What a [revisit](refreshing.md) sends",
                _REPLACE, _HIDDEN),
    RecordField("unchanged", "flag", "A [short record](refreshing.md#refreshing)",
                "The last full record still holds", _NO, _HIDDEN),
    RecordField("change", "text", "In `export --changed`", "`new`, `changed` or `gone`",
                _REPLACE, _HIDDEN),
    RecordField(LINK_CHECK, "object", "With `--check-links`",
                "The page's anchors and resources, for [link checking](link-checking.md)"),
    RecordField(CHECK_ONLY, "flag", "A link check", "The URL was only checked", _REUSE),
    RecordField(SETS_COOKIE, "flag", "A link check", "Its redirect set a cookie", _REUSE),
    RecordField(ORIGIN, "object", _ALWAYS,
                "How the URL [came into the crawl](#origin)", _NO, _HIDDEN),
    RecordField(REPLACED, "list", "`extract` replaced a field", "The names of those fields",
                _NO, _HIDDEN),
    RecordField(SPARE_CAUSE, "text", "You have a field named `cause`",
                "The code, in place of `cause`", _NO, _LAST),
)
# fmt: on

FIELDS = {field.name: field for field in _TABLE}


def names_that_allow(*uses: User) -> frozenset[str]:
    return frozenset(field.name for field in _TABLE if field.user in uses)


def columns_at(place: Column) -> tuple[str, ...]:
    return tuple(field.name for field in _TABLE if field.column is place)


def default_columns(present: set[str]) -> list[str]:
    """Return the columns of an export, given the names of the fields that its records have."""
    first, last = columns_at(Column.FIRST), columns_at(Column.LAST)
    middle = sorted(present.difference(first, last, columns_at(Column.NONE)))
    return [*first, *middle, *(name for name in last if name in present)]


def has_content(record: Mapping[str, Any]) -> bool:
    """Return whether a page's body was read into the record. Only then has it a user's fields."""
    # The first release wrote no `content_hash`.
    is_hashed = record.get("content_hash", "") is not None
    return record.get("status") == "FETCHED" and (is_hashed or record.get("text") is not None)


def is_unchanged(record: Mapping[str, Any]) -> bool:
    """Return whether the record only says that the URL's last full record is still up to date."""
    if record.get("http_status") == _NOT_MODIFIED:
        return True
    return record.get("unchanged") is True and not has_content(record)


def own_fields(record: Mapping[str, Any]) -> Record:
    """Return the fields that `--field` or `extract` added to the record."""
    if not has_content(record):
        return {}
    return {
        name: value
        for name, value in record.items()
        if name not in FIELDS or FIELDS[name].user is User.REUSE
    }
