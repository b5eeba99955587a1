"""When a URL is due again: StormCrawler's default and adaptive schedulers."""

import math
import re
from collections.abc import Callable
from datetime import UTC, datetime

from frontierbolt.settings.status import CUSTOM_INTERVAL, ScheduleSettings
from frontierbolt.status.metadata import (
    ERROR_CAUSE,
    HTTP_STATUS,
    OLD_SIGNATURE,
    SIGNATURE,
    Metadata,
    Status,
    first,
    put,
    remove,
    values_of,
)

DELAY = "scheduler.delay.mins"
INTERVAL = "fetchInterval"
CHANGE_DATE = "signatureChangeDate"
LAST_MODIFIED = "last-modified"
MAX_FETCH_ERRORS = "maxFetchErrors"  # StormCrawler's `error.cause` after the last FETCH_ERROR

OnIgnored = Callable[[str, str], None]  # called with the key and value of invalid metadata


def iso_instant(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class DefaultScheduler:
    state_keys: tuple[str, ...] = ()  # metadata that must be stored for the next decision

    def __init__(self, settings: ScheduleSettings, on_ignored: OnIgnored) -> None:
        self._settings = settings
        self._on_ignored = on_ignored
        self._by_status = {
            Status.DISCOVERED: 0.0,
            Status.FETCHED: settings.default_minutes,
            Status.REDIRECTION: settings.default_minutes,
            Status.FETCH_ERROR: settings.fetch_error_minutes,
            Status.ERROR: settings.error_minutes,
        }
        rules = [
            (match[1], match[2], match[3], minutes)
            for key, minutes in sorted(settings.custom_minutes.items())
            if (match := re.fullmatch(CUSTOM_INTERVAL, key))
        ]
        self._custom = sorted(rules, key=lambda rule: rule[0] is None)  # those with a status first

    def minutes_until_due(self, status: Status, metadata: Metadata, now: float) -> float:
        """Return the minutes until the next fetch. A negative number means never."""
        delay = self._minutes_in(metadata, DELAY)
        return self._configured_minutes(status, metadata) if delay is None else delay

    def _configured_minutes(self, status: Status, metadata: Metadata) -> float:
        for only_after, name, value, minutes in self._custom:
            if only_after in (None, status) and value in values_of(metadata, name):
                return minutes
        minutes = self._by_status[status]
        if status is Status.ERROR and minutes < 0 and self._settings.revisit_failed:
            may_recover = first(metadata, ERROR_CAUSE) == MAX_FETCH_ERRORS
            return self._settings.default_minutes if may_recover else minutes
        return minutes

    def _minutes_in(self, metadata: Metadata, key: str) -> float | None:
        if (text := first(metadata, key)) is None:
            return None
        try:
            if math.isfinite(minutes := float(text)):
                return minutes
        except ValueError:
            pass
        self._on_ignored(key, text)
        return None


class AdaptiveScheduler(DefaultScheduler):
    """Visits a page sooner after it has changed, and later after it has not."""

    state_keys = (SIGNATURE, INTERVAL, CHANGE_DATE, LAST_MODIFIED)

    def minutes_until_due(self, status: Status, metadata: Metadata, now: float) -> float:
        if status is not Status.FETCHED:
            remove(metadata, SIGNATURE, OLD_SIGNATURE, CHANGE_DATE, INTERVAL)
            if status is Status.ERROR:
                remove(metadata, LAST_MODIFIED)
            return super().minutes_until_due(status, metadata, now)

        new, old = first(metadata, SIGNATURE), first(metadata, OLD_SIGNATURE)
        if first(metadata, HTTP_STATUS) == "304" or (new is not None and new == old):
            minutes = self._after_no_change(metadata, now)
        else:
            if new is not None and old is not None:
                minutes = self._after_change(metadata, now)
            else:
                minutes = super().minutes_until_due(status, metadata, now)
            if new is not None and self._settings.adaptive_sets_last_modified:
                put(metadata, LAST_MODIFIED, iso_instant(now))
        # StormCrawler reads the interval back as an integer. Only under a minute is it not one.
        minutes = int(minutes) if minutes >= 1 else round(minutes, 4)
        put(metadata, INTERVAL, str(minutes).removesuffix(".0"))
        return minutes

    def _after_no_change(self, metadata: Metadata, now: float) -> float:
        remove(metadata, OLD_SIGNATURE)
        if first(metadata, CHANGE_DATE) is None:
            put(metadata, CHANGE_DATE, iso_instant(now))
        minutes = self._current_minutes(metadata)
        if minutes < 0:
            return minutes
        longer = minutes * (1 + self._settings.adaptive_increase)
        if minutes >= 1 and longer > minutes:
            longer = max(longer, minutes + 1)  # or truncation would hold it at 1 for ever
        return min(longer, self._settings.adaptive_max_minutes)

    def _after_change(self, metadata: Metadata, now: float) -> float:
        put(metadata, CHANGE_DATE, iso_instant(now))
        minutes, share = self._current_minutes(metadata), self._settings.adaptive_decrease
        if minutes <= self._settings.adaptive_min_minutes:
            return minutes  # never, or a custom interval that a change must not lengthen
        return (1 - share) * minutes + share * self._settings.adaptive_min_minutes

    def _current_minutes(self, metadata: Metadata) -> float:
        minutes = self._minutes_in(metadata, INTERVAL)
        return self._configured_minutes(Status.FETCHED, metadata) if minutes is None else minutes
