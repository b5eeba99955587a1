"""Turns a line of a file into a record."""

import codecs
from typing import Annotated

import msgspec

from frontierbolt.errors import FrontierboltError
from frontierbolt.schema import Record


class DamagedLineError(FrontierboltError):
    """A line is not a record."""


class _Essentials(msgspec.Struct):
    """The fields that readers rely on."""

    url: str
    status: str
    http_status: Annotated[int, msgspec.Meta(ge=0, lt=2**62)] | None
    fetched_at: str
    redirect_to: str | None = None


def decode_record(line: bytes) -> Record:
    try:
        record = msgspec.json.decode(line.removeprefix(codecs.BOM_UTF8), type=Record)
        msgspec.convert(record, _Essentials)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise DamagedLineError(str(error)) from None
    return record
