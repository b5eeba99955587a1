"""Pages that kill or hang a real process. The test restarts it and replays, as Storm would."""

import os
import signal
from contextlib import suppress

import pytest

from frontierbolt.records import stream
from frontierbolt.testing import BoltHost, WorkerDied
from support.deadly import DeadlyFetcher, DeadlyIndexer, DeadlyParser
from support.parsing import FIELDS, SITE, fetch, read
from support.sites import serve
from support.stored import all_records

slow = pytest.mark.slow


def start(folder, bolt, fields=FIELDS, **more):
    config = {
        "frontierbolt.crashes.dir": str(folder / "crashes"),
        "frontierbolt.pages.dir": str(folder / "pages"),
        "frontierbolt.private.allow": ["127.0.0.0/8"],
        "frontierbolt.indexer.batch.wait.secs": 0.2,
        "fetcher.server.delay": 0,
        "test.gate": str(folder / "gate"),
    }
    return BoltHost(bolt, fields, config=config | more)


def run(folder, bolt, fields, tuples, max_deaths=6, **more):
    """Return each URL's cause, or else its status, and the number of deaths."""
    results = {}
    for deaths in range(max_deaths + 1):
        host = start(folder, bolt, fields, **more)
        try:
            with host:
                while left := [values for values in tuples if values[0] not in results]:
                    for each in [host.send(values) for values in left]:
                        host.outcome(each)
                    results |= outcomes(host)
            return results, deaths
        except WorkerDied:
            results |= outcomes(host)
    return results, None


def outcomes(host):
    pages = (each.values for each in host.emitted)
    return {url: md.get("frontierbolt.cause", [status])[0] for url, md, status, _ in pages}


def names(bad):
    return ["a", "b", bad, "c"]


def expected(site, bad, cause="crash"):
    return {f"{site}/{name}": cause if name == bad else "FETCHED" for name in names(bad)}


def recorded(name):
    result = read("words", url=f"{SITE}/{name}")
    return [result.page.url, result.page.metadata, "FETCHED", [], stream.record_of(result)]


def timeouts(bad):
    return {"topology.message.timeout.secs": 1} if bad.startswith("hang") else {}


@pytest.mark.parametrize(
    ("bad", "deaths", "words"),
    [
        ("segfault-in-extract", 2, "(Segmentation fault at __init__.py, line"),
        pytest.param("exit-in-extract", 4, "parsing: the process died 4 times", marks=slow),
        pytest.param("hang-in-extract", 2, "(stuck for 2 s)", marks=slow),
        pytest.param("segfault-in-write", 2, "the sink DeadlySink", marks=slow),
        pytest.param("segfault-in-sync", 3, "the sink DeadlySink", marks=slow),
    ],
)
def test_a_page_that_kills_the_parser_is_an_error_with_a_record(tmp_path, bad, deaths, words):
    tuples = [fetch("words", url=f"{SITE}/{name}") for name in names(bad)]
    results, died = run(tmp_path, DeadlyParser, FIELDS, tuples, **timeouts(bad))
    assert results == expected(SITE, bad)
    assert 2 <= died <= deaths  # one less if the page happens to be in a group of its own
    (error,) = (each for each in all_records(tmp_path / "pages") if each["status"] == "ERROR")
    assert (error["url"], error["cause"]) == (f"{SITE}/{bad}", "crash")
    assert words in error["error"]


@slow
@pytest.mark.parametrize("bad", ["segfault-in-prepare", "segfault-in-transport"])
def test_a_page_that_kills_the_fetchers_hooks_is_an_error(tmp_path, bad):
    with serve(lambda path, headers: "words") as site:
        tuples = [[f"{site.url}/{name}"] for name in names(bad)]
        results, died = run(tmp_path, DeadlyFetcher, ["url"], tuples)
    assert results == expected(site.url, bad)
    assert died in (2, 3)


@slow
@pytest.mark.parametrize("bad", ["segfault-in-store", "hang-in-store"])
def test_a_page_that_kills_the_indexer_is_an_error_and_the_rest_of_its_batch_is_stored(
    tmp_path, bad
):
    tuples = [recorded(name) for name in names(bad)]
    results, died = run(tmp_path, DeadlyIndexer, stream.FIELDS, tuples, **timeouts(bad))
    assert (results, died) == (expected(SITE, bad), 3)
    assert (tmp_path / "stored").read_text().split() == [f"{SITE}/{name}" for name in "abc"]


@slow
def test_a_store_that_hangs_on_everything_makes_no_page_an_error(tmp_path):
    (tmp_path / "gate").touch()
    arguments = tmp_path, DeadlyIndexer, stream.FIELDS, [recorded("a")]
    assert run(*arguments, max_deaths=1, **timeouts("hang")) == ({}, None)
    (tmp_path / "gate").unlink()
    assert run(*arguments) == ({f"{SITE}/a": "FETCHED"}, 0)


@pytest.mark.parametrize("bad", ["raise-in-write", pytest.param("raise-in-sync", marks=slow)])
def test_sys_exit_in_a_sink_is_that_pages_error(tmp_path, bad):
    tuples = [fetch("words", url=f"{SITE}/{name}") for name in names(bad)]
    assert run(tmp_path, DeadlyParser, FIELDS, tuples) == (expected(SITE, bad, "store_refused"), 0)


def test_sys_exit_in_an_indexer_is_that_pages_error(tmp_path):
    tuples = [recorded(name) for name in names("raise-in-store")]
    results = run(tmp_path, DeadlyIndexer, stream.FIELDS, tuples)
    assert results == (expected(SITE, "raise-in-store", "store_refused"), 0)


def kill_while_reading(folder, number):
    (folder / "gate").touch()
    (folder / "waiting").unlink(missing_ok=True)
    with suppress(WorkerDied), start(folder, DeadlyParser) as host:
        host.send(fetch("words", url=f"{SITE}/slow"))
        host.wait((folder / "waiting").exists)
        os.kill(host.pid, number)
        host.run_for(30)
    (folder / "gate").unlink()


@slow
def test_a_page_that_is_being_read_when_its_task_is_killed_is_not_blamed(tmp_path):
    for signals in [signal.SIGKILL] * 3 + [signal.SIGTERM], [signal.SIGKILL]:
        for number in signals:
            kill_while_reading(tmp_path, number)
        results, _ = run(tmp_path, DeadlyParser, FIELDS, [fetch("words", url=f"{SITE}/slow")])
        assert results == {f"{SITE}/slow": "FETCHED"}


def test_a_folder_that_cannot_be_made_is_reported_and_stops_nothing(tmp_path):
    (tmp_path / "crashes").touch()
    with start(tmp_path, DeadlyParser) as host:
        assert host.outcome(host.send(fetch())) == "ack"
    assert any("set frontierbolt.crashes.dir" in line for line in host.logs)
