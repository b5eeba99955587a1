"""Decides what the frontier stores for a status and its metadata."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from frontierbolt.errors import UnstorableError
from frontierbolt.settings.status import MetadataSettings, ScheduleSettings
from frontierbolt.status.metadata import (
    AS_IS_DATE,
    ERROR_CAUSE,
    ERROR_COUNT,
    ERROR_MESSAGE,
    ERROR_SOURCE,
    Metadata,
    Status,
    coerce_metadata,
    count_of,
    first,
    is_last_attempt,
    put,
    remove,
)
from frontierbolt.status.schedule import (
    MAX_FETCH_ERRORS,
    AdaptiveScheduler,
    DefaultScheduler,
    OnIgnored,
    iso_instant,
)
from frontierbolt.status.transfer import MetadataRules

NEVER = 0
LATEST_DATE = 9_999_999_999  # an eleventh digit sorts first in the reference server, and stalls it

_UNIT_SECONDS = {"SECOND": 1, "MINUTE": 60, "HOUR": 3600}
_DISCOVERY_DATE = "discoveryDate"
_PROCESSED_DATE = "lastProcessedDate"


class StatusRules:
    """The steps of StormCrawler's status updater. Times are seconds since the epoch."""

    def __init__(self, conf: Mapping[str, Any], on_ignored: OnIgnored) -> None:
        self._settings = ScheduleSettings.read(conf)
        self._on_ignored = on_ignored
        scheduler = AdaptiveScheduler if self._settings.adaptive else DefaultScheduler
        self._scheduler = scheduler(self._settings, on_ignored)
        self.metadata = MetadataRules(MetadataSettings.read(conf), scheduler.state_keys)
        self.stores_discovery_date = bool(self.metadata.stored({_DISCOVERY_DATE: []}))

    def read_metadata(self, given: object) -> Metadata:
        """Read a tuple's `metadata`. A key with a malformed value is reported and left out."""
        try:
            return coerce_metadata(given)
        except UnstorableError:
            if not isinstance(given, dict):
                raise
            metadata: Metadata = {}
            for key, value in given.items():
                try:
                    metadata |= coerce_metadata({key: value})
                except UnstorableError:
                    self._on_ignored(key, str(value))
            return metadata

    def discovered(self, metadata: Metadata, now: float) -> Metadata:
        """Return the metadata to store with a newly found URL."""
        stored = self.metadata.stored(metadata)
        if first(metadata, AS_IS_DATE) is None:
            stored.pop(ERROR_COUNT, None)
            if self.stores_discovery_date:
                stored |= self.metadata.stored({_DISCOVERY_DATE: [iso_instant(now)]})
        return stored

    def take_as_is_date(self, metadata: Metadata) -> int | None:
        """Remove and return the date that the tuple sets itself, which overrides all rules."""
        if (text := first(metadata, AS_IS_DATE)) is None:
            return None
        remove(metadata, AS_IS_DATE)  # if it were stored, it would set the next date too
        try:
            return _storable(epoch_seconds(datetime.fromisoformat(text.strip())))
        except ValueError:
            self._on_ignored(AS_IS_DATE, text)
            return None

    def record_attempt(self, status: Status, metadata: Metadata, now: float) -> Status:
        """Record a fetch in `metadata`. Return the status, or ERROR after too many failures."""
        put(metadata, _PROCESSED_DATE, iso_instant(now))
        if status is Status.FETCH_ERROR:
            if not is_last_attempt(metadata, self._settings.max_fetch_errors):
                put(metadata, ERROR_COUNT, str(count_of(metadata, ERROR_COUNT) + 1))
                return status
            status = Status.ERROR
            put(metadata, ERROR_CAUSE, MAX_FETCH_ERRORS)
        if status is Status.ERROR:
            remove(metadata, ERROR_COUNT)
        else:
            remove(metadata, ERROR_COUNT, ERROR_CAUSE, ERROR_MESSAGE, ERROR_SOURCE)
        return status

    def next_fetch(self, status: Status, metadata: Metadata, now: float) -> datetime | None:
        if not self._settings.revisit and status not in (Status.DISCOVERED, Status.FETCH_ERROR):
            return None
        minutes = self._scheduler.minutes_until_due(status, metadata, now)
        if minutes < 0:
            return None
        return datetime.fromtimestamp(min(now + minutes * 60, LATEST_DATE), UTC)

    def rounded(self, date: datetime | None) -> int:
        """Return a date as rounded epoch seconds, or NEVER for None."""
        if date is None:
            return NEVER
        unit = _UNIT_SECONDS[self._settings.round_to]
        return _storable((epoch_seconds(date) + unit / 2) // unit * unit)


def epoch_seconds(date: datetime) -> float:
    """Return a date's timestamp. A date with no zone is taken as UTC."""
    return (date if date.tzinfo else date.replace(tzinfo=UTC)).timestamp()


def _storable(seconds: float) -> int:
    return min(max(int(seconds), NEVER + 1), LATEST_DATE)
