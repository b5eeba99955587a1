"""Puts in a page's record what its next visit needs, and shortens a record that repeats."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from frontierbolt.parse.hashing import hash_of_bytes
from frontierbolt.parse.page import Page, new_record
from frontierbolt.schema import ORIGIN, REPLACED
from frontierbolt.settings.catalogue import definitions
from frontierbolt.settings.revisits import RevisitSettings
from frontierbolt.status import schedule
from frontierbolt.status.fetch_keys import ETAG, LAST_MODIFIED
from frontierbolt.status.metadata import RECORD_HASH, Metadata, Status, first, remove

_NOT_CONTENT = ("fetched_at", "validators", ORIGIN, REPLACED)
_SETTINGS_HASH = "frontierbolt.validators.settings"  # in metadata
_VALIDATORS = {"etag": ETAG, "last_modified": LAST_MODIFIED}
# Older records hashed only these settings, in this order.
_FORMER_KEYS = (
    *("frontierbolt.warc", "frontierbolt.markdown", "frontierbolt.fields"),
    *("frontierbolt.crawl.parser", "frontierbolt.render", "frontierbolt.check.links"),
    *("frontierbolt.scope", "frontierbolt.include", "frontierbolt.exclude"),
    *("frontierbolt.max.depth", "http.content.limit"),
)
# Most crawls set these and never change them, so they do not void an older record's validators.
_USUALLY_SET = ("frontierbolt.strip.known.params", "sitemap.discovery", "http.agent.name")


class Revisits:
    def __init__(self, conf: Mapping[str, Any]) -> None:
        self._shortens = RevisitSettings.read(conf).short_records
        chosen = _chosen_settings(conf)
        self._settings_hash = _hash(sorted(chosen.items()))[:8]
        self._valid_hashes = [self._settings_hash]
        if chosen.keys() <= {*_FORMER_KEYS, *_USUALLY_SET}:
            self._valid_hashes.append(_former_hash(conf))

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
            page.metadata[_SETTINGS_HASH] = [self._settings_hash]

    def finish_unmodified(self, page: Page) -> None:
        """After a 304, drop validators that the frontier has kept from other settings."""
        if first(page.metadata, _SETTINGS_HASH) not in (None, self._settings_hash):
            remove(page.metadata, _SETTINGS_HASH, *_VALIDATORS.values(), schedule.LAST_MODIFIED)

    def metadata_for(
        self,
        record: Mapping[str, Any],
        *,
        conditional: bool,
        full: Callable[[], Mapping[str, Any]] | None = None,
    ) -> Metadata:
        """Return the metadata that lets a visit find out that `record` is still up to date.

        `record` may hold only the validators, if `full` returns all of it.
        """
        metadata = {}
        if self._shortens:
            metadata[RECORD_HASH] = [_record_hash(full() if full else record)]
        saved = record.get("validators")
        if conditional and isinstance(saved, dict) and saved.get("settings") in self._valid_hashes:
            metadata |= {key: [saved[name]] for name, key in _VALIDATORS.items() if name in saved}
        return metadata


def _chosen_settings(conf: Mapping[str, Any]) -> dict[str, object]:
    """Return the settings that shape records. Defaults are left out, so a new one voids nothing."""
    return {
        each.key: value
        for each in definitions()
        if each.shapes_records and conf.get(each.key) is not None
        if (value := each.parse(conf[each.key])) != each.default
    }


def _former_hash(conf: Mapping[str, Any]) -> str:
    defaults = {each.key: each.default for each in definitions()}
    return _hash([defaults[key] if conf.get(key) is None else conf[key] for key in _FORMER_KEYS])[
        :8
    ]


def _record_hash(record: Mapping[str, Any]) -> str:
    return _hash([item for item in record.items() if item[0] not in _NOT_CONTENT])


def _hash(value: object) -> str:
    return hash_of_bytes(json.dumps(value, default=str, skipkeys=True).encode())
