"""The codes that say what a URL is, and why it was not fetched.

Decisions read these. The sentence that goes with a code is only ever shown.
"""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from frontierbolt import schema
from frontierbolt.status.checks import is_check
from frontierbolt.status.metadata import Status

CAUSE = "frontierbolt.cause"  # in metadata: why the last attempt failed, or was postponed


class Kind(StrEnum):
    PAGE = "page"
    CHECK = "check"  # requested only to find out whether a link works


class Cause(StrEnum):
    """Why a URL was not fetched. The values are stored, so they never change."""

    # The attempt failed.
    HTTP = "http"
    TIMEOUT = "timeout"
    NO_RESPONSE = "no_response"
    ROBOTS = "robots"
    PRIVATE_ADDRESS = "private_address"
    MALFORMED_URL = "malformed_url"
    BAD_REDIRECT = "bad_redirect"
    REDIRECT_LOOP = "redirect_loop"
    PARSING = "parsing"
    STORE_REFUSED = "store_refused"
    CRASH = "crash"
    SLOW_PATTERN = "slow_pattern"
    OFF_LIMITS = "off_limits"

    # Only a link check ends so.
    NOT_CHECKED = "not_checked"
    MISSING_ANCHOR = "missing_anchor"

    # The URL was postponed. A link check does not wait for a site that is unreachable.
    UNREACHABLE = "unreachable"
    CERTIFICATE = "certificate"
    PROXY = "proxy"
    PROXY_LOGIN = "proxy_login"
    BACKOFF = "backoff"
    BUSY = "busy"
    CRAWL_DELAY = "crawl_delay"
    ROBOTS_PENDING = "robots_pending"
    NEEDS_COOKIE = "needs_cookie"
    LOGIN = "login"

    # The URL was set aside.
    EXCLUDED = "excluded"
    FORGOTTEN = "forgotten"
    HOST_LIMIT = "host_limit"
    NOT_RETRIED = "not_retried"


def kind_of_url(url: str) -> Kind:
    """Return the kind of a URL as the frontier holds it."""
    return Kind.CHECK if is_check(url) else Kind.PAGE


def kind_of(record: Mapping[str, Any]) -> Kind:
    is_ours = record.get(schema.CHECK_ONLY) is True and not schema.has_content(record)
    return Kind.CHECK if is_ours else Kind.PAGE


def as_error(record: Mapping[str, Any], cause: Cause, sentence: str) -> schema.Record:
    """Return a copy of the record that is an ERROR. A user's own field `cause` is kept."""
    is_taken = schema.SPARE_CAUSE in record or schema.CAUSE in schema.own_fields(record)
    name = schema.SPARE_CAUSE if is_taken else schema.CAUSE
    return {**record, "status": Status.ERROR.value, "error": sentence, name: cause.value}
