import pytest

from frontierbolt.fetch.backoff import Backoff, retry_after_seconds
from frontierbolt.fetch.regulation import Block, Delay, QueueRegulator
from frontierbolt.settings.regulator import RegulatorSettings

NOON = 1_700_049_600  # 15 November 2023


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("120", 120),
        (" 1.5 ", 1.5),
        ("Wed, 15 Nov 2023 12:01:00 GMT", 60),
        ("Wednesday, 15-Nov-23 12:01:00 GMT", 60),
        ("Wed Nov 15 12:01:00 2023", 60),
        *((bad, None) for bad in (None, "", "0", "-5", "nan", "soon")),
        ("Wed, 15 Nov 2023 11:00:00 GMT", None),
        ("Wed, 15 Nov 99999999999999999999 12:00:00 GMT", None),
    ],
)
def test_retry_after(header, seconds):
    assert retry_after_seconds(header, NOON) == seconds


def backoff(random_share=0.0, **settings):
    return Backoff(RegulatorSettings(**settings), 60, lambda: random_share)


def test_pauses_grow_to_the_cap():
    pauses, now, lengths = backoff(max_seconds=300), 0, []
    for _ in range(5):
        until = pauses.pause("a", now, "").until
        lengths.append(until - now)
        now = until
    assert lengths == [60, 120, 240, 300, 300]


def test_jitter_lengthens_a_pause_but_not_past_the_cap_nor_a_retry_after():
    assert backoff(random_share=0.5).pause("a", 0, "").until == pytest.approx(63)
    assert backoff(random_share=0.5, max_seconds=61).pause("a", 0, "").until == 61
    assert backoff(random_share=0.5).pause("a", 0, "", retry_after=10).until == 10


def test_a_running_pause_neither_escalates_nor_shrinks():
    pauses = backoff()
    pauses.pause("a", 0, "")
    pauses.reset("a", 1)
    assert pauses.pause("a", 2, "").until == 60
    assert pauses.pause("a", 3, "", retry_after=1).until == 60
    assert pauses.pause("a", 4, "", retry_after=100).until == 104
    assert [pauses.count_running(now) for now in (103, 104)] == [1, 0]


def test_a_good_response_or_enough_time_resets_the_backoff():
    pauses = backoff()
    for host in "abc":
        pauses.pause(host, 0, "")
    pauses.reset("a", 61)
    assert pauses.pause("a", 100, "").until == 160
    assert pauses.pause("b", 100, "").until == 220
    assert pauses.pause("c", 2000, "").until == 2060


def test_retry_after_is_capped():
    assert backoff().pause("a", 0, "", retry_after=float("inf")).until == 86400
    assert backoff(max_retry_after_seconds=-1).pause("a", 0, "", retry_after=1e6).until == 1e6


class Commands:
    def __init__(self, **settings):
        self.ignored = []
        self._regulator = QueueRegulator(
            RegulatorSettings(jitter=0, **settings), lambda key, text: self.ignored.append(text)
        )

    def __call__(self, metadata, after=0):
        lists = {key: [str(value)] for key, value in metadata.items()}
        return self._regulator.commands("a.test", lists, NOON + after)


def test_stormcrawlers_keys_block_a_queue():
    commands = Commands()
    assert commands({"fetch.statusCode": 500}) == []
    assert commands({"fetch.statuscode": 429, "protocol.retry-after": 30}) == [Block(NOON + 30)]
    assert commands({"fetch.statusCode": 429}, after=1) == []
    assert commands({"fetch.statusCode": 503}, after=40) == [Block(NOON + 160)]


def test_exceptions_block_only_when_asked_to():
    timeout = {"fetch.exception": "Socket timeout fetching"}
    assert Commands()(timeout) == []
    assert Commands(on_exceptions=True)(timeout) == [Block(NOON + 60)]


def test_the_fetchers_own_date_decides_and_a_block_is_never_shortened():
    commands, key = Commands(), "frontierbolt.blocked.until"
    assert commands({key: NOON - 1}) == []
    assert commands({key: NOON + 5, "fetch.statusCode": 429}) == [Block(NOON + 5)]
    assert commands({key: NOON + 4}) == []
    assert commands({key: NOON * 1000}) == [Block(9_999_999_999)]


def test_a_crawl_delay_is_sent_once_then_renewed_and_finally_reset():
    commands, key = Commands(), "robots.crawl.delay"
    assert commands({key: 45.5}) == [Delay(46)]
    assert (
        commands({key: 45.5}, after=50) == commands({key: 40}, after=60) == commands({}, 70) == []
    )
    assert commands({key: 40}, after=2000) == [Delay(40)]
    assert commands({}, after=4000) == [Delay(1)]
    assert commands({}, after=9000) == []
    assert commands({key: 1e12}, after=9000) == [Delay(86400)]


def test_pacing_can_be_turned_off():
    assert Commands(pace_by_robots=False)({"robots.crawl.delay": 45}) == []


@pytest.mark.parametrize("key", ["robots.crawl.delay", "frontierbolt.blocked.until"])
@pytest.mark.parametrize("text", ["soon", "nan", "inf", "-1"])
def test_a_malformed_number_is_reported_and_ignored(key, text):
    commands = Commands()
    assert (commands({key: text}), commands.ignored) == ([], [text])
