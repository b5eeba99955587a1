"""The data that a user gives with a URL. It travels as JSON in the URL's metadata."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from os import PathLike
from typing import Any

import msgspec

from frontierbolt.status.metadata import Metadata

DATA = "frontierbolt.data"
# The updater stores only the keys that the settings list, so a seed's own travel in this one.
SEED_FIELDS = "frontierbolt.seed.fields"
MAX_DATA_BYTES = 64 * 1024


def with_data(data: object) -> Metadata:
    """Return the metadata that carries `data`, or raise ValueError with the reason."""
    if data is None:
        return {}
    try:
        packed = msgspec.json.encode(data, enc_hook=_plain_value)
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"its data is not JSON ({error})") from None
    if len(packed) > MAX_DATA_BYTES:
        raise ValueError(f"its data is over {MAX_DATA_BYTES // 1024} KiB")
    return {DATA: [packed.decode()]}


def data_in(metadata: Metadata) -> Any:
    """Return the URL's data, or None if it has none."""
    if packed := metadata.get(DATA):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(packed[0])
    return None


def fields_as_data(fields: Mapping[str, list[str]]) -> dict[str, Any]:
    """Return named values as data. Only a name that is repeated has a list."""
    return {name: values[0] if len(values) == 1 else values for name, values in fields.items()}


def urls_with_data(given: object) -> Iterable[tuple[object, object]]:
    """Return (URL, data) for a URL, a pair, a dict of them, or any number of URLs and pairs."""
    if isinstance(given, Mapping):
        return given.items()
    if _is_one_pair(given) or isinstance(given, str | bytes) or not isinstance(given, Iterable):
        given = [] if given is None else [given]
    assert isinstance(given, Iterable)
    return (
        (each[0], each[1]) if isinstance(each, tuple | list) and len(each) == 2 else (each, None)
        for each in given
    )


def _is_one_pair(given: object) -> bool:
    """Return whether this is a URL with its data. A second URL, file or pair is not data."""
    if not (isinstance(given, tuple) and len(given) == 2):
        return False
    url, data = given
    return isinstance(url, str | None) and not isinstance(data, str | PathLike | tuple)


def _plain_value(value: Any) -> object:
    """Convert what the rows of a pandas table hold."""
    for method in "isoformat", "to_dict", "tolist":
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"it holds a {type(value).__name__}")
