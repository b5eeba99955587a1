"""Puts in a page's record what its next visit needs, and shortens a record that repeats."""

import json
from collections.abc import Mapping
from typing import Any

from frontierbolt.parse.hashing import hash_of_bytes
from frontierbolt.parse.page import Page, new_record
from frontierbolt.schema import ORIGIN, REPLACED
from frontierbolt.settings.catalogue import definition_for
from frontierbolt.settings.revisits import RevisitSettings
from frontierbolt.status.fetch_keys import ETAG, LAST_MODIFIED
from frontierbolt.status.metadata import RECORD_HASH, Metadata, Status, first

_NOT_CONTENT = ("fetched_at", "validators", ORIGIN, REPLACED)
_VALIDATORS = {"etag": ETAG, "last_modified": LAST_MODIFIED}
# After a change to one of these, a page that is the same gives another record or other links.
_RECORD_SETTINGS = (
    "frontierbolt.warc",
    "frontierbolt.markdown",
    "frontierbolt.fields",
    "frontierbolt.crawl.parser",
    "frontierbolt.render",
    "frontierbolt.check.links",
    "frontierbolt.scope",
    "frontierbolt.include",
    "frontierbolt.exclude",
    "frontierbolt.max.depth",
    "http.content.limit",
)


class Revisits:
    def __init__(self, conf: Mapping[str, Any]) -> None:
        self._shortens = RevisitSettings.read(conf).short_records
        self._settings_hash = _hash([_value(conf, key) for key in _RECORD_SETTINGS])[:8]

    def finish_record(self, page: Page) -> None:
        """Add the validators to a downloaded page's record, after shortening it if it repeats."""
        previous = page.metadata.pop(RECORD_HASH, None)
        if self._shortens:
            page.metadata[RECORD_HASH] = [_record_hash(page.record)]
            if page.metadata[RECORD_HASH] == previous:
                short = new_record(page.url, Status.FETCHED, page.metadata)
                page.record = short | {"unchanged": True}
        found = {name: first(page.metadata, key) for name, key in _VALIDATORS.items()}
        if validators := {name: value for name, value in found.items() if value}:
            page.record["validators"] = validators | {"settings": self._settings_hash}

    def metadata_for(self, record: Mapping[str, Any], *, conditional: bool) -> Metadata:
        """Return the metadata that lets a visit find out that `record` is still up to date."""
        metadata = {RECORD_HASH: [_record_hash(record)]} if self._shortens else {}
        saved = record.get("validators")
        if conditional and isinstance(saved, dict) and saved.get("settings") == self._settings_hash:
            metadata |= {key: [saved[name]] for name, key in _VALIDATORS.items() if name in saved}
        return metadata


def _value(conf: Mapping[str, Any], key: str) -> object:
    definition = definition_for(key)
    assert definition is not None
    return definition.default if conf.get(key) is None else conf[key]


def _record_hash(record: Mapping[str, Any]) -> str:
    return _hash([item for item in record.items() if item[0] not in _NOT_CONTENT])


def _hash(value: object) -> str:
    return hash_of_bytes(json.dumps(value, default=str, skipkeys=True).encode())
