"""Writes down how a URL came into the crawl, and turns that back into metadata.

A frontier keeps no metadata for a completed URL. With the origin in its record, the URL can be
queued again as it first was. The depth and the referrer are fields of the record itself.
"""

from collections.abc import Mapping
from typing import Any

from frontierbolt.parse.outlinks import HOPS, IS_FEED, IS_SITEMAP, is_flagged
from frontierbolt.parse.scope import IS_SEED
from frontierbolt.schema import ORIGIN
from frontierbolt.settings.secrets import hide_secrets
from frontierbolt.status.metadata import (
    DEPTH,
    MAX_DEPTH,
    PRIVATE_HOSTS,
    SCOPE,
    URL_PATH,
    Metadata,
    first,
    values_of,
)

_HOSTS = {"scope": SCOPE, "private": PRIVATE_HOSTS}
_FLAGS = {"seed": IS_SEED, "sitemap": IS_SITEMAP, "feed": IS_FEED}
_NUMBERS = {"max_depth": MAX_DEPTH, "hops": HOPS}


def origin_from(metadata: Metadata, fields: Metadata) -> dict[str, Any]:
    """Return a record's origin. `fields` is the user's own metadata, of which secrets stay out."""
    origin: dict[str, Any] = {
        name: list(hosts) for name, key in _HOSTS.items() if (hosts := values_of(metadata, key))
    }
    origin |= {name: True for name, key in _FLAGS.items() if is_flagged(metadata, key)}
    for name, key in _NUMBERS.items():
        if (number := _number(first(metadata, key))) is not None:
            origin[name] = number
    if public := {key: values for key, values in fields.items() if not _is_secret(key, values)}:
        origin["fields"] = public
    return origin


def metadata_from(record: Mapping[str, Any]) -> Metadata | None:
    """Return the metadata to queue the record's URL with, or None if the record has no origin.

    It reads only the origin, `depth` and `referrer`.
    """
    if (origin := record.get(ORIGIN)) is None:
        return None
    metadata: Metadata = {key: list(values) for key, values in origin.get("fields", {}).items()}
    metadata |= {key: list(origin[name]) for name, key in _HOSTS.items() if name in origin}
    metadata |= {key: ["true"] for name, key in _FLAGS.items() if name in origin}
    metadata |= {key: [str(origin[name])] for name, key in _NUMBERS.items() if name in origin}
    metadata[DEPTH] = [str(record["depth"])]
    if referrer := record["referrer"]:
        metadata[URL_PATH] = [referrer]
    return metadata


def _number(text: str | None) -> int | None:
    try:
        return None if text is None else max(-1, min(int(text), 2**31))
    except ValueError:
        return None


def _is_secret(key: str, values: list[str]) -> bool:
    return any(hide_secrets(key, value) != value for value in values)
