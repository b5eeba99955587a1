"""A seed, and the JSON lines that `list` and the reference client write: one `URLItem` each."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Annotated, Any, NamedTuple
from urllib.parse import quote

import msgspec
from google.protobuf import json_format

from frontierbolt.client.admin import StoredUrl
from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.parse.links.scope import seed_metadata
from frontierbolt.schema import DATA
from frontierbolt.seeds.spelling import to_url, unwrap
from frontierbolt.settings.access import split_login
from frontierbolt.settings.secrets import hide_secrets
from frontierbolt.status.data import with_data
from frontierbolt.status.keys import unescape
from frontierbolt.status.metadata import Metadata
from frontierbolt.status.transfer import overridden

_Digits = Annotated[str, msgspec.Meta(pattern=r"\A[0-9]{1,18}\Z")]


class Seed(NamedTuple):
    where: str  # for messages
    url: str
    metadata: Metadata
    key: str = ""  # empty unless the line names one, as is crawl_id
    crawl_id: str = ""
    due: int | None = None  # set only for a URL that is moved from another frontier
    login: str = ""  # `scheme://user:password@host`, if the URL had one. It is never stored


class Rejected(NamedTuple):
    where: str
    text: str
    reason: str

    def __str__(self) -> str:
        return f"{self.where}: {self.reason}: {hide_secrets('seed', self.text)[:120]!r}"


class _ListedValues(msgspec.Struct, forbid_unknown_fields=True):
    values: list[str]


class _ListedInfo(msgspec.Struct, forbid_unknown_fields=True):
    url: Annotated[str, msgspec.Meta(min_length=1)]
    key: str
    crawl_id: str = msgspec.field(name="crawlID")
    metadata: dict[str, _ListedValues] = {}


class _ListedKnown(msgspec.Struct, forbid_unknown_fields=True):
    info: _ListedInfo
    due: _Digits = msgspec.field(name="refetchableFromDate", default="0")


class _ListedItem(msgspec.Struct, forbid_unknown_fields=True):
    """A line exactly as `to_json` writes it. Protobuf reads any other, many times more slowly."""

    known: _ListedKnown
    created: _Digits = msgspec.field(name="creationDate", default="0")


_decode_listed = msgspec.json.Decoder(_ListedItem).decode


def new_seed(where: str, text: str, metadata: Metadata) -> Seed:
    """Return the seed for a URL, or raise ValueError with the reason."""
    url = to_url(text)
    metadata = overridden(seed_metadata(url), metadata) if metadata else seed_metadata(url)
    login = ""
    if user_and_password := split_login(text)[1]:
        scheme, _, authority, _ = url.split("/", 3)
        login = f"{scheme}//{quote(user_and_password, ':', errors='surrogateescape')}@{authority}"
    return Seed(where, url, metadata, login=login)


def data_in_row(row: Mapping[str, Any]) -> Any:
    """Return the data in the fields beside a seed's URL. A record of ours has it in `data`."""
    if row.keys() != {DATA} and not {"status", "fetched_at"} <= row.keys():
        return hide_secrets(DATA, row) or None
    data = row.get(DATA)
    if isinstance(data, str) and data.startswith(("{", "[")):  # as a CSV export writes it
        with suppress(msgspec.DecodeError):
            data = msgspec.json.decode(data)
    return None if data == "" else hide_secrets(DATA, data)


def from_json(where: str, line: str, carry: Callable[[Any], Metadata] = with_data) -> Seed:
    """Return the seed for a JSON line, or raise ValueError. `carry` turns data into metadata."""
    with suppress(ValueError, msgspec.DecodeError):
        return _from_listed(where, _decode_listed(line).known)
    try:
        fields = json.loads(line.removesuffix(","))
        if isinstance(fields.get("url"), str):
            return new_seed(where, unwrap(fields.pop("url")), carry(data_in_row(fields)))
        item = json_format.ParseDict(fields, pb.URLItem(), ignore_unknown_fields=True)
    except (json.JSONDecodeError, RecursionError):
        raise ValueError("not a whole JSON object") from None
    except json_format.ParseError as error:
        raise ValueError(f"not a URLItem ({str(error).splitlines()[0][:200]})") from None

    known = item.HasField("known")
    info = item.known.info if known else item.discovered.info
    if not info.url:
        raise ValueError("a JSON line needs url, discovered.info.url or known.info.url")
    metadata = {name: list(values.values) for name, values in info.metadata.items()}
    if known:  # a moved URL is not normalised, since that could make it a different one
        seed = Seed(where, info.url, metadata, due=item.known.refetchable_from_date)
    else:
        seed = new_seed(where, unwrap(info.url), metadata)
    return seed._replace(key=unescape(info.key), crawl_id=unescape(info.crawlID))


def _from_listed(where: str, known: _ListedKnown) -> Seed:
    info = known.info
    metadata = {name: entry.values for name, entry in info.metadata.items()}
    key, crawl_id = unescape(info.key), unescape(info.crawl_id)
    return Seed(where, info.url, metadata, key, crawl_id, int(known.due))


def to_json(stored: StoredUrl) -> dict[str, Any]:
    """Return protobuf's JSON form, in which a 64-bit number is a string and zero is left out."""
    info: dict[str, Any] = {"url": stored.url, "key": stored.key}
    if stored.metadata:
        info["metadata"] = {name: {"values": values} for name, values in stored.metadata.items()}
    item: dict[str, Any] = {"known": {"info": info | {"crawlID": stored.crawl_id}}}
    if stored.due:
        item["known"]["refetchableFromDate"] = str(stored.due)
    if stored.created:
        item["creationDate"] = str(stored.created)
    return item
