"""Sums up what a record says about a page, for `export --changed` and `export --unique`."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from frontierbolt.parse.hashing import hash_of_bytes, hash_of_text
from frontierbolt.schema import DATA, REPLACED, own_fields

_HASH_LENGTH = 16


class Fingerprint(NamedTuple):
    """Short hashes of a record's parts. A part that the record lacks is empty."""

    target: str  # of a redirect
    fields: str  # the user's own
    replaced: str  # the standard fields that `extract` replaced
    main: str  # the title and the Markdown
    whole: str  # `content_hash`
    text: str  # the title and the text, since the first release wrote no `content_hash`

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> "Fingerprint":
        """Return the fingerprint of a full record, which a 304 or a short record is not."""
        title, text, markdown = record.get("title"), record.get("text"), record.get("markdown")
        return cls(
            target=_hash(record.get("redirect_to")),
            fields=_hash({k: v for k, v in own_fields(record).items() if v is not None}),
            replaced=_hash({name: record.get(name) for name in record.get(REPLACED, ())}),
            main=_hash(markdown and [title, markdown]),
            whole=_hash(record.get("content_hash")),
            text=_hash(text and hash_of_text(title, str(text))),
        )

    @classmethod
    def parse(cls, packed: str) -> "Fingerprint":
        return cls(*packed.split(":"))

    def packed(self) -> str:
        return ":".join(self)

    def differs_from(self, other: "Fingerprint") -> bool:
        """Return whether the page changed between two visits.

        The content is compared by the best part that both have. So turning `--markdown` on is no
        change, and from then on neither is a clock in the footer.
        """
        if (self.target, self.fields) != (other.target, other.fields):
            return True
        if self.replaced and other.replaced and self.replaced != other.replaced:
            return True
        for mine, theirs in (self.main, other.main), (self.whole, other.whole):
            if mine and theirs:
                return mine != theirs
        return self.text != other.text

    @property
    def duplicate_key(self) -> str | None:
        """What two copies of a page have in common, or None for a record without content."""
        content = self.whole or self.text
        return f"{content}:{self.fields}:{self.replaced}" if content else None


def variant_key(record: Mapping[str, Any]) -> str | None:
    """Return what the variants of a page have in common: a canonical URL and the user's fields.

    A page with no value in any field has no variants. Its canonical URL alone proves little, since
    some sites give every page the same one.
    """
    found = (value for name, value in own_fields(record).items() if name != DATA)
    if all(value in (None, "", []) for value in found):
        return None
    fingerprint = Fingerprint.of(record)
    return f"{record.get('canonical') or record['url']} {fingerprint.fields}:{fingerprint.replaced}"


def _hash(value: object) -> str:
    if not value:
        return ""
    return hash_of_bytes(json.dumps(value, sort_keys=True).encode())[:_HASH_LENGTH]
