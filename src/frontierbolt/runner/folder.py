"""The crawl folder: its layout, its format version, its lock and its saved settings."""

import json
import os
import shlex
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Self

from frontierbolt.errors import FrontierboltError
from frontierbolt.hints import command_line
from frontierbolt.locks import try_lock
from frontierbolt.records.files import replace_file
from frontierbolt.settings.access import HEADER_NAME
from frontierbolt.settings.links import FILTERS_FILE

FORMAT = 1

_USES_FILTERS = "uses_url_filters"  # the first release's folders lack this key
_KEPT_HEADERS = "frontierbolt.fetcher.headers"

# The children of a killed command hold its lock for a moment, until they exit too.
_LOCK_TIMEOUT_SECONDS = 2.0


class UnwritableError(FrontierboltError):
    """The crawl folder cannot be written to."""


class CrawlFolder:
    """The files of one crawl. Use `open` to read one and `claim` to write to one."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.database = self.path / "frontier.db"
        self.pages = self.path / "pages"
        self.logs = self.path / "logs"
        self.metrics = self.path / "metrics"
        self.run = self.path / "run.json"
        self.forgotten = self.path / "forgotten.txt"
        self.dropped = self.path / "dropped.jsonl"
        self.pending = self.path / "pending.txt"  # there only while URLs are being queued again
        self.retry_view = self.path / ".retry.db"  # there only while --retry runs
        self.scratch = self.path / ".storm"  # there only while a topology runs
        self.reader_position = self.path / "reader.json"  # how far `frontierbolt.crawl` has read
        self.hooks = self.path / "saved-hooks"  # those from a script or a notebook
        self.lock_fds: tuple[int, ...] = ()  # for children that must keep the folder claimed
        self._manifest = self.path / "crawl.json"
        self._lock = self.path / "crawl.lock"

    @classmethod
    def open(cls, path: Path) -> Self:
        """Return an existing folder, which may be in use. Nothing in it is changed."""
        folder = cls(path)
        if not folder.exists():
            raise FrontierboltError(
                f"there is no crawl in {path}: start one with `{command_line('crawl URL')}`, "
                "or name another folder with --dir"
            )
        folder.saved_settings()
        return folder

    @classmethod
    @contextmanager
    def claim(cls, path: Path) -> Iterator[Self]:
        """Create the folder if necessary, and lock it against other writers."""
        folder = cls(path)
        folder.saved_settings()  # refuses a newer format before anything is touched
        folder._check_no_foreign_files()
        with folder._writing():
            folder.path.mkdir(parents=True, exist_ok=True)
            lock = folder._lock.open("a")
        with lock:
            folder._acquire(lock)
            folder.lock_fds = (lock.fileno(),)
            folder.announce_frontier(None)
            if not folder.exists():
                folder.save_settings({})
            yield folder

    def exists(self) -> bool:
        return self._manifest.is_file() or self.has_lost_settings()

    def has_lost_settings(self) -> bool:
        """Whether a crawl has run here, but its crawl.json has been removed."""
        has_run = self._lock.is_file() and (self.database.exists() or self.pages.is_dir())
        return has_run and not self._manifest.exists()

    def saved_settings(self) -> dict[str, Any]:
        """Return the settings that the user chose for the last run."""
        return self._read_manifest("settings")

    def needed_secrets(self) -> dict[str, Any]:
        """Return the names of the secrets that earlier runs were given."""
        return self._read_manifest("secrets")

    def _read_manifest(self, part: str) -> dict[str, Any]:
        if not self._manifest.is_file():
            return {}
        try:
            manifest = json.loads(self._manifest.read_bytes())
            if manifest["format"] > FORMAT:
                raise FrontierboltError(
                    f"{self.path} is a crawl folder of format {manifest['format']}, and this "
                    f"release reads up to format {FORMAT}: upgrade frontierbolt"
                )
            manifest["settings"] = _without_ignored(manifest)
            return dict(({"secrets": {}} | manifest)[part])
        except OSError as error:
            raise FrontierboltError(f"cannot read {self._manifest}: {error.strerror}") from error
        except (ValueError, KeyError, TypeError) as error:
            file, folder = shlex.quote(str(self._manifest)), shlex.quote(str(self.path))
            raise FrontierboltError(
                f"{self._manifest} is damaged ({error!r:.100}). It holds only the settings. Mend "
                "it, or add the options that the crawl had to this command, which rebuilds it: "
                f"`mv {file} {file}.damaged && frontierbolt crawl --dir {folder}`"
            ) from error

    def save_settings(
        self, settings: Mapping[str, Any], needed_secrets: Mapping[str, Any] | None = None
    ) -> None:
        """Replace the saved settings in one step, so that a crash leaves the old or the new."""
        manifest = {"format": FORMAT, "settings": dict(sorted(settings.items()))}
        if needed_secrets:
            manifest["secrets"] = needed_secrets
        if FILTERS_FILE in settings:
            manifest[_USES_FILTERS] = True
        with self._writing():
            replace_file(
                self._manifest, f"{json.dumps(manifest, indent=2, default=str)}\n".encode()
            )

    def announce_frontier(self, address: str | None) -> None:
        """Tell other commands where the frontier of this claimed folder is being served."""
        with self._writing():
            self._lock.write_text(json.dumps({"pid": os.getpid(), "frontier": address}))

    def in_use(self) -> bool:
        """Whether a command, this one included, has claimed the folder."""
        try:
            with self._lock.open() as lock:
                return not try_lock(lock, shared=True)
        except OSError:
            return False

    def live_frontier(self) -> str | None:
        """Return the frontier's address, if a command is using this folder and serving it."""
        return self._lock_owner().get("frontier") if self.in_use() else None

    def _check_no_foreign_files(self) -> None:
        """A crawl empties metrics/ and repairs the files in pages/, so they must be its own."""
        for path in self.metrics, self.pages:
            if path.is_dir() and any(path.iterdir()) and not self.exists():
                raise FrontierboltError(
                    f"{self.path} is not a crawl folder, but has its own {path.name}/: "
                    "name another folder with --dir"
                )

    def _lock_owner(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._lock.read_bytes()))
        except (OSError, ValueError):  # it is being rewritten
            return {}

    def _acquire(self, lock: IO[str]) -> None:
        deadline = time.monotonic() + _LOCK_TIMEOUT_SECONDS
        while not try_lock(lock):
            if time.monotonic() > deadline:
                raise FrontierboltError(
                    f"{self.path} is in use by process {self._lock_owner().get('pid', 'unknown')}: "
                    "wait for it, or name another folder with --dir"
                )
            time.sleep(0.05)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UnwritableError(f"cannot write to {self.path}: {error.strerror}") from error


def _without_ignored(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """Return the saved settings, less those that the first release accepted and ignored."""
    settings = dict(manifest["settings"])
    if _USES_FILTERS not in manifest:
        settings.pop(FILTERS_FILE, None)
    if names := settings.get(_KEPT_HEADERS):
        names = [names] if isinstance(names, str) else names
        settings[_KEPT_HEADERS] = list(filter(HEADER_NAME.fullmatch, names))
    return settings
