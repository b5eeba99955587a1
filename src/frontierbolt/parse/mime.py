"""Reads Content-Type headers by the Fetch standard's rules to "extract a MIME type"."""

import functools
import re
from typing import NamedTuple

from frontierbolt.status.metadata import Metadata, values_of

_TOKEN = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"
_QUOTED = r'"(?:[^"\\]|\\.)*+"?'
_VALUE = re.compile(rf'(?:[^",]|{_QUOTED})++')
_ESSENCE = re.compile(rf"\s*({_TOKEN}/{_TOKEN})\s*(?:;|\Z)")
_PARAMETER = re.compile(rf";\s*+([^;=]*+)=({_QUOTED}|[^;]*)")


class MimeType(NamedTuple):
    essence: str | None  # such as text/html
    charset: str | None


def mime_type(metadata: Metadata) -> MimeType:
    """Return the last valid type. If it repeats the one before, it inherits that one's charset."""
    return _parse(", ".join(values_of(metadata, "protocol.content-type")))


@functools.lru_cache(maxsize=32)
def _parse(header: str) -> MimeType:
    result, inherited = MimeType(None, None), None
    for value in _VALUE.findall(header):
        match = _ESSENCE.match(value)
        if match is None or match[1] == "*/*":
            continue
        essence, charset = match[1].lower(), _charset(value)
        if essence != result.essence:
            inherited = charset
        result = MimeType(essence, charset or inherited)
    return result


def _charset(value: str) -> str | None:
    for name, text in _PARAMETER.findall(value):
        if name.lower() == "charset" and text.strip():
            return str(text).replace("\\", "").strip("\"' \t")
    return None
