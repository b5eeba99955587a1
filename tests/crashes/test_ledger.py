"""How deaths are weighed, and how a suspect is kept apart, with no process that dies."""

import threading
import time

import pytest

from frontierbolt.crashes.guard import Guard
from frontierbolt.crashes.ledger import PROVEN, UNTRACED, Ledger
from frontierbolt.crashes.notes import key_of

A, B = key_of("parsing", "a"), key_of("parsing", "b")


def after(folder, *deaths):
    ledger = Ledger(folder)
    for keys, weight in deaths:
        ledger.add(keys, weight, "somehow")
    with ledger.reading():
        return ledger


@pytest.mark.parametrize(
    ("deaths", "at_fault"),
    [
        ([([A], PROVEN)], False),
        ([([A], PROVEN)] * 2, True),
        ([([A], UNTRACED)] * 3, False),
        ([([A], UNTRACED)] * 4, True),
        ([([A, B], PROVEN)] * 9, False),
    ],
)
def test_only_deaths_with_one_page_in_hand_add_up_to_a_verdict(tmp_path, deaths, at_fault):
    ledger = after(tmp_path, *deaths)
    assert A in ledger.deaths
    assert (bool(ledger.verdict(A)), ledger.verdict(B)) == (at_fault, None)


def test_passing_clears_a_suspect_for_good_but_not_a_page_that_is_at_fault(tmp_path):
    ledger = after(tmp_path, ([A], PROVEN), ([B], PROVEN), ([B], PROVEN))
    ledger.clear(A)
    ledger.clear(B)
    assert set(ledger.deaths) == set(after(tmp_path).deaths) == {B}


def test_a_verdict_lapses_after_a_day(tmp_path, monkeypatch):
    ledger = after(tmp_path, *[([A], PROVEN)] * 2)
    tomorrow = time.time() + 24 * 3600 + 1
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert ledger.verdict(A) is None
    assert not after(tmp_path).deaths and not list(tmp_path.glob("*.deaths"))


def test_a_file_that_was_cut_short_blames_no_page(tmp_path):
    after(tmp_path, *[([A], PROVEN)] * 2)
    (path,) = tmp_path.glob("*.deaths")
    path.write_bytes(path.read_bytes()[:-5])
    assert not after(tmp_path).deaths


@pytest.mark.parametrize(("url", "overlaps"), [("a", False), ("b", True)])
def test_no_other_page_is_in_hand_beside_a_suspect(tmp_path, url, overlaps):
    guard, entered = Guard(), threading.Event()
    guard._ledger = after(tmp_path, ([A, key_of("prepare_request", "c")], PROVEN))

    def parse():
        with guard.holding("parsing", [url]):
            entered.set()

    thread = threading.Thread(target=parse)
    with guard.holding("prepare_request", ["d"]):
        thread.start()
        assert entered.wait(30 if overlaps else 0.2) is overlaps
    thread.join()
    assert entered.is_set()
