"""Error counting, dates and the two schedulers."""

from datetime import UTC, datetime

import pytest

from frontierbolt import Status
from frontierbolt.status.metadata import AS_IS_DATE
from frontierbolt.status.rules import LATEST_DATE, NEVER, StatusRules

NOW = 1_800_000_000.0
ADAPTIVE = {"scheduler.class": "org.apache.stormcrawler.persistence.AdaptiveScheduler"}


def rules(conf=None, ignored=None):
    record = [] if ignored is None else ignored
    return StatusRules(conf or {}, lambda key, value: record.append((key, value)))


def minutes(status, metadata, conf=None, ignored=None):
    date = rules(conf, ignored).next_fetch(Status(status), metadata, NOW)
    return None if date is None else pytest.approx((date.timestamp() - NOW) / 60)


def test_the_third_fetch_error_is_an_error():
    metadata, seen = {}, []
    for _ in range(3):
        status = rules().record_attempt(Status.FETCH_ERROR, metadata, NOW)
        seen.append((status, metadata.get("fetch.error.count"), metadata.get("error.cause")))
    assert seen == [
        ("FETCH_ERROR", ["1"], None),
        ("FETCH_ERROR", ["2"], None),
        ("ERROR", None, ["maxFetchErrors"]),
    ]


def test_an_invalid_error_count_is_zero():
    metadata = {"Fetch.Error.Count": ["many"]}
    rules().record_attempt(Status.FETCH_ERROR, metadata, NOW)
    assert rules().metadata.stored(metadata) == {"fetch.error.count": ["1"]}


@pytest.mark.parametrize("status", [Status.FETCHED, Status.REDIRECTION])
def test_success_clears_earlier_errors(status):
    metadata = {key: ["1"] for key in ("fetch.error.count", "error.cause", "ERROR.SOURCE", "x")}
    rules().record_attempt(status, metadata, NOW)
    assert metadata == {"x": ["1"], "lastProcessedDate": ["2027-01-15T08:00:00.000Z"]}


def test_the_discovery_date_is_stored_only_if_listed():
    assert rules().discovered({"fetch.error.count": ["1"]}, NOW) == {}
    assert rules({"metadata.persist": "discoveryDate"}).discovered({}, NOW) == {
        "discoveryDate": ["2027-01-15T08:00:00.000Z"]
    }


@pytest.mark.parametrize(
    ("status", "expected"),
    [("FETCHED", 1440), ("REDIRECTION", 1440), ("FETCH_ERROR", 120), ("ERROR", None)],
)
def test_default_intervals(status, expected):
    assert minutes(status, {}) == expected


@pytest.mark.parametrize(
    ("status", "metadata", "expected"),
    [
        ("FETCHED", {"isFeed": ["true"]}, 5),
        ("ERROR", {"isfeed": ["x", "true"]}, 10),
        ("FETCHED", {"isFeed": ["false"]}, 1440),
        ("FETCH_ERROR", {"fetch.statusCode": ["404"]}, None),
        ("FETCHED", {"fetch.statusCode": ["404"]}, 1440),
        ("FETCHED", {"isFeed": ["true"], "scheduler.delay.mins": ["2"]}, 2),
    ],
)
def test_custom_intervals(status, metadata, expected):
    conf = {
        "fetchInterval.isFeed=true": "10",
        "fetchInterval.FETCHED.isFeed=true": 5,
        "fetchInterval.FETCH_ERROR.fetch.statusCode=404": -1,
    }
    assert minutes(status, metadata, conf) == expected


@pytest.mark.parametrize("text", ["soon", "nan", "inf", ""])
def test_an_unparsable_delay_is_reported_and_ignored(text):
    ignored = []
    assert minutes("FETCHED", {"scheduler.delay.mins": [text]}, ignored=ignored) == 1440
    assert ignored == [("scheduler.delay.mins", text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2027-01-15T08:00:00Z", NOW),
        ("2027-01-15T09:00:00.250+01:00", NOW),
        ("2027-01-15T08:00:00", NOW),
        ("1970-01-01T00:00:00Z", 1),
        ("9999-01-01T00:00:00Z", LATEST_DATE),
        ("tomorrow", None),
    ],
)
def test_an_as_is_date_is_used_once(text, expected):
    metadata = {AS_IS_DATE: [text]}
    assert rules().take_as_is_date(metadata) == expected
    assert metadata == {}


@pytest.mark.parametrize(
    ("unit", "offset", "expected"),
    [("SECOND", 0.6, 1), ("MINUTE", 29, 0), ("MINUTE", 31, 60), ("HOUR", 1900, 3600)],
)
def test_dates_round_to_the_nearest_unit(unit, offset, expected):
    date = datetime.fromtimestamp(NOW + offset, UTC)
    assert rules({"status.updater.unit.round.date": unit}).rounded(date) == NOW + expected


def test_a_date_never_has_eleven_digits():
    far = rules().next_fetch(Status.FETCHED, {"scheduler.delay.mins": ["1e30"]}, NOW)
    assert (rules().rounded(far), rules().rounded(None)) == (LATEST_DATE, NEVER)


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({}, 1440),
        ({"signature": ["a"]}, 1440),
        ({"signature": ["a"], "signatureOld": ["a"]}, 2160),
        ({"fetch.statusCode": ["304"], "fetchInterval": ["100"]}, 150),
        ({"fetch.statusCode": ["304"], "fetchInterval": ["1"]}, 2),
        ({"fetch.statusCode": ["304"], "fetchInterval": ["0.1"]}, 0.15),
        ({"fetch.statusCode": ["304"], "fetchInterval": ["20000"]}, 20160),
        ({"signature": ["b"], "signatureOld": ["a"]}, 750),
        ({"signature": ["b"], "signatureOld": ["a"], "fetchInterval": ["10"]}, 10),
    ],
)
def test_adaptive_intervals(metadata, expected):
    assert minutes("FETCHED", metadata, ADAPTIVE) == expected
    assert rules(ADAPTIVE).metadata.stored(metadata)["fetchInterval"] == [str(expected)]


def test_the_adaptive_scheduler_keeps_never():
    conf = ADAPTIVE | {"fetchInterval.default": -1}
    assert minutes("FETCHED", {"fetch.statusCode": ["304"]}, conf) is None


def test_the_adaptive_scheduler_dates_a_change_and_forgets_after_an_error():
    conf = ADAPTIVE | {"scheduler.adaptive.setLastModified": True}
    metadata = {"signature": ["b"], "signatureOld": ["a"]}
    minutes("FETCHED", metadata, conf)
    assert metadata["last-modified"] == ["2027-01-15T08:00:00.000Z"]
    assert metadata["signatureChangeDate"] == ["2027-01-15T08:00:00.000Z"]
    assert minutes("ERROR", metadata, conf) is None
    assert metadata == {}


@pytest.mark.parametrize(
    ("conf", "metadata"),
    [
        ({"fetchInterval.default": 0.1, "fetchInterval.error": 0.1}, {}),
        ({"fetchInterval.isSeed=true": 0.1}, {"isSeed": ["true"]}),
        ({"fetchInterval.FETCHED.isSeed=true": 0.1}, {"isSeed": ["true"]}),
        ({}, {"scheduler.delay.mins": ["0.1"]}),
        (ADAPTIVE, {"fetchInterval": ["5"], "fetch.statusCode": ["304"]}),
    ],
)
def test_without_revisits_only_a_failed_fetch_is_scheduled(conf, metadata):
    assert minutes("FETCHED", dict(metadata), conf) is not None
    conf = conf | {"frontierbolt.revisit": False}
    for status in "FETCHED", "REDIRECTION", "ERROR":
        assert minutes(status, dict(metadata), conf) is None
    assert minutes("FETCH_ERROR", dict(metadata), conf) is not None


@pytest.mark.parametrize(
    ("cause", "conf", "expected"),
    [
        ("maxFetchErrors", {}, 1440),
        ("HTTP 404", {}, None),
        ("maxFetchErrors", {"frontierbolt.revisit.failed": None}, None),  # as in StormCrawler
        ("maxFetchErrors", {"frontierbolt.revisit": False}, None),
        ("maxFetchErrors", {"fetchInterval.default": -1}, None),
        ("maxFetchErrors", {"fetchInterval.error": 7}, 7),
        ("maxFetchErrors", {"fetchInterval.isFeed=true": 9}, 9),
    ],
)
def test_a_url_whose_failure_may_pass_can_be_revisited(cause, conf, expected):
    metadata = {"error.cause": [cause], "isFeed": ["true"]}
    assert minutes("ERROR", metadata, {"frontierbolt.revisit.failed": True} | conf) == expected
