"""Writes down how a URL came into the crawl, and turns that back into metadata.

A frontier keeps no metadata for a completed URL. With the origin in its record, the URL can be
queued again as it first was. The depth and the referrer are fields of the record itself.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from frontierbolt.parse.links.outlinks import HOPS, IS_FEED, IS_SITEMAP, is_flagged
from frontierbolt.parse.links.scope import IS_SEED
from frontierbolt.schema import ORIGIN
from frontierbolt.settings.secrets import hide_secrets
from frontierbolt.status.data import (
    DATA,
    SEED_FIELDS,
    data_in,
    fields_as_data,
    with_data,
)
from frontierbolt.status.metadata import (
    DEPTH,
    MAX_DEPTH,
    PRIVATE_HOSTS,
    SCOPE,
    URL_PATH,
    Metadata,
    count_of,
    first,
    values_of,
)

_HOSTS = {"scope": SCOPE, "private": PRIVATE_HOSTS}
_FLAGS = {"seed": IS_SEED, "sitemap": IS_SITEMAP, "feed": IS_FEED}
_NUMBERS = {"max_depth": MAX_DEPTH, "hops": HOPS}

# Every other key in metadata is the user's own.
_OUR_KEY = re.compile(
    r"""(error|fetch|frontierbolt|protocol|robots|scheduler|status)\..* | is(feed|seed|sitemap)
    | (max\.)?depth | url\.path | _redirto | signature(old|changedate)? | fetchinterval
    | (discovery|lastprocessed)date | last-modified""",
    re.IGNORECASE | re.VERBOSE,
)


def keep_seed_fields(metadata: Metadata) -> None:
    """Make a seed's own fields its data, and keep them however often it is tried."""
    if SEED_FIELDS in metadata:
        metadata |= _seed_fields(metadata) | metadata
    elif not count_of(metadata, DEPTH) and (fields := _own_fields(metadata)):
        with suppress(ValueError):  # they are too large, as reading the seed has said
            metadata[SEED_FIELDS] = with_data(fields)[DATA]
            if isinstance(data := data_in(metadata), dict | None):
                metadata |= with_data(fields_as_data(fields) | (data or {}))


def origin_from(metadata: Metadata, stored: Metadata) -> dict[str, Any]:
    """Return a record's origin. `stored` is the part of `metadata` that the frontier gets."""
    origin: dict[str, Any] = {
        name: list(hosts) for name, key in _HOSTS.items() if (hosts := values_of(metadata, key))
    }
    origin |= {name: True for name, key in _FLAGS.items() if is_flagged(metadata, key)}
    for name, key in _NUMBERS.items():
        if (number := _number(first(metadata, key))) is not None:
            origin[name] = number
    if fields := _seed_fields(metadata) | _own_fields(stored):
        origin["fields"] = fields
    if (data := data_in(metadata)) is not None:  # the record's `data` may be the user's own field
        origin["data"] = data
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
    if "data" in origin:
        metadata[DATA] = [msgspec.json.encode(origin["data"]).decode()]
    metadata[DEPTH] = [str(record["depth"])]
    if referrer := record["referrer"]:
        metadata[URL_PATH] = [referrer]
    return metadata


def _number(text: str | None) -> int | None:
    try:
        return None if text is None else max(-1, min(int(text), 2**31))
    except ValueError:
        return None


def _own_fields(metadata: Metadata) -> Metadata:
    """Return the user's own metadata, without the secrets."""
    return {
        key: list(values)
        for key, values in metadata.items()
        if not _OUR_KEY.fullmatch(key) and hide_secrets(key, values) == values
    }


def _seed_fields(metadata: Metadata) -> Metadata:
    with suppress(KeyError, msgspec.DecodeError):
        return _own_fields(msgspec.json.decode(metadata[SEED_FIELDS][0], type=Metadata))
    return {}
