"""The requests to a bucket. This is the only module that uses obstore."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import IO

from frontierbolt.errors import SettingsError
from frontierbolt.records.store import BucketError, StoredFile
from frontierbolt.settings.secrets import HIDDEN, hide_secrets, is_secret_key
from frontierbolt.text import how_to_install

_PROVIDER_VARIABLE = re.compile(r"(AWS|AZURE|GOOGLE)_")
_ERROR_CODE = re.compile(r"<Code>([\w.]+)</Code>")


class BucketClient:
    """The objects under one URL. Every failure is a `BucketError`, after a few quick retries."""

    def __init__(self, url: str) -> None:
        try:
            from obstore.store import from_url
        except ImportError:
            message = f"{url} needs the extra `cloud`: {how_to_install('cloud')}"
            raise SettingsError(message) from None
        self.url = url
        with self._failing_as("open"):
            self._store = from_url(
                url,
                client_options={
                    "allow_http": True,  # if the user has named such an endpoint
                    "connect_timeout": "5s",
                    "read_timeout": "20s",
                    "timeout": "1h",  # for the whole of a large object
                },
                retry_config={"max_retries": 5, "retry_timeout": timedelta(seconds=10)},
            )

    def put(self, name: str, content: bytes | IO[bytes]) -> None:
        """Create or replace an object. Nobody can see a part of it."""
        with self._failing_as("write to"):
            self._store.put(name, content, max_concurrency=4)

    def get(self, name: str) -> Iterator[bytes]:
        """Yield an object's bytes, or raise `FileNotFoundError`."""
        with self._failing_as("read from", may_be_missing=True):
            yield from map(bytes, self._store.get(name).stream(2**20))

    def delete(self, names: list[str]) -> None:
        with self._failing_as("delete from"):
            self._store.delete(names)

    def objects(self, folder: str | None = None) -> list[StoredFile]:
        """List the objects. Each `version` is when it last changed, by the server's clock."""
        with self._failing_as("list"):
            return [
                StoredFile(
                    meta["path"], meta["size"], str(meta["e_tag"]), str(meta["last_modified"])
                )
                for meta in self._store.list(folder).collect()
            ]

    def has_objects(self) -> bool:
        with self._failing_as("list"):
            return any(self._store.list(chunk_size=1))

    @contextmanager
    def _failing_as(self, verb: str, *, may_be_missing: bool = False) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, OSError, ValueError) as error:  # `from None`: they may quote a secret
            if may_be_missing and isinstance(error, FileNotFoundError):
                raise FileNotFoundError(self.url) from None
            raise BucketError(f"cannot {verb} {self.url}: {_reason(error)}") from None


def _reason(error: Exception) -> str:
    """Shorten an error to one line with no credentials.

    A server's answer may repeat the signed request, and a URL's query may be a token.
    """
    text = str(error)
    first_line = re.split(r"[\n<{]", text, maxsplit=1)[0]
    reason = " ".join([re.sub(r"\?\S+", "", first_line).strip(), *_ERROR_CODE.findall(text)[:1]])
    for name, value in os.environ.items():
        if _PROVIDER_VARIABLE.match(name) and is_secret_key(name) and len(value) > 7:
            reason = reason.replace(value, HIDDEN)
    return str(hide_secrets("", reason))
