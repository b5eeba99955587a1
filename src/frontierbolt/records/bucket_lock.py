"""Lets one command at a time, on any machine, replace or delete a bucket's files.

A command writes a claim and then lists the claims. It has the lock if no other is fresh, and
otherwise withdraws and tries again. Of two that claim together, at least one sees the other.
"""

import logging
import random
import secrets
import threading
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Self

from frontierbolt.records.bucket_client import BucketClient
from frontierbolt.records.files import replace_file
from frontierbolt.records.store import BucketError

logger = logging.getLogger(__name__)

_FOLDER = ".locks"
_FRESH_SECONDS = 60.0
_TRUSTED_SHARE = 1 / 3  # of that time; the rest is for a request that is under way
_RENEWALS = 12  # in that time


class BucketLock:
    """The caller must have locked `cache`, so that the claim which it names is no one else's."""

    def __init__(self, client: BucketClient, cache: Path) -> None:
        # The name is kept, so that a command need not wait for one that was killed here.
        if not (name_file := cache / "claim").exists():
            replace_file(name_file, secrets.token_hex(8).encode())
        self._name = f"{_FOLDER}/{name_file.read_text()}"
        self._client = client
        self._trusted_until = 0.0  # by the wall clock, which goes on while a machine sleeps
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, name="bucket lock", daemon=True)

    def __enter__(self) -> Self:
        if not self._claim():
            logger.warning("Waiting for another command that is rewriting %s", self._client.url)
            while not self._claim():
                time.sleep(random.uniform(0, _FRESH_SECONDS / _RENEWALS))
        self._renewer.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._released.set()
        self._renewer.join()
        with suppress(BucketError):  # the claim goes stale instead
            self._client.delete([self._name])

    def require(self) -> None:
        """Raise if another command may have taken the lock."""
        if time.time() > self._trusted_until:
            raise BucketError(
                f"lost the lock on {self._client.url}. No record was lost: run the command again"
            )

    def _claim(self) -> bool:
        self._trusted_until = time.time() + _FRESH_SECONDS * _TRUSTED_SHARE
        self._client.put(self._name, b"")
        claims = {
            file.name: datetime.fromisoformat(file.version).timestamp()
            for file in self._client.objects(_FOLDER)
        }
        now = claims.pop(self._name, None)
        if now and all(now - then > _FRESH_SECONDS for then in claims.values()):
            return True
        self._client.delete([self._name])
        return False

    def _renew(self) -> None:
        while not self._released.wait(_FRESH_SECONDS / _RENEWALS):
            with suppress(BucketError):
                began = time.time()
                self.require()
                self._client.put(self._name, b"")
                self.require()  # once it is lost, it stays lost
                self._trusted_until = began + _FRESH_SECONDS * _TRUSTED_SHARE
