"""`requeue`, `inject --first` and `forget` with no folder, on each frontier. None starts Storm."""

import time

import pytest

from support.commands import at, make_folder, needs_listing, record, run

A, B = "http://a.test/", "http://b.test/"
ORIGIN = {"frontierbolt.origin": {"scope": ["a.test"], "private": ["a.test"], "max_depth": 2}}
LINKED = ORIGIN | {"depth": 1, "referrer": A}
RECORDS = [
    record(A, outlinks=[A + "lost", A + "error"], **ORIGIN),
    record(A + "error", "ERROR", http_status=500, error="HTTP 500", **LINKED),
    record(B + "error", "ERROR", http_status=500, error="HTTP 500", **LINKED),
]
LATER = 4_000_000_000


@pytest.fixture
def crawl(frontier, tmp_path):
    """The options for a crawl with three records, two lost ones, and two URLs that are waiting."""
    needs_listing(frontier)
    for url in *(each["url"] for each in RECORDS), A + "lost", "http://c.test/lost":
        frontier.update(url, 0)
    frontier.update(A + "later", LATER, metadata={"own": ["1"]})
    frontier.update(A + "waiting", 1000)
    return *at(frontier), "--dir", make_folder(tmp_path / "crawl", RECORDS)


def due(frontier):
    dates = {url: item.refetchable_from_date for url, item in frontier.records().items()}
    return {url for url, date in dates.items() if 0 < date <= time.time()} - {A + "waiting"}


def metadata_of(frontier, url):
    stored = frontier.records()[url].info.metadata
    return {key: list(entry.values) for key, entry in stored.items()}


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--errors"], {A + "error", B + "error"}),
        (["--errors", "--host", "B.test"], {B + "error"}),
        (["--all"], {A, A + "error", B + "error", A + "later"}),
        (["--match", "r$", "--host", "a.test"], {A + "error", A + "later"}),
        ([A, "--errors", "--match", "a.test"], {A, A + "error"}),
    ],
)
def test_the_flags_choose_the_urls(frontier, crawl, flags, expected):
    run("requeue", *flags, *crawl)
    assert due(frontier) == expected
    assert frontier.records()[A + "waiting"].refetchable_from_date == 1000


def test_a_missing_url_gets_its_origin_from_a_page_that_links_to_it(frontier, crawl):
    result = run("requeue", "--missing", *crawl)
    assert (result.stdout, due(frontier)) == (
        "Queued 2 URLs.\n",
        {A + "lost", "http://c.test/lost"},
    )
    assert metadata_of(frontier, A + "lost") == {
        "frontierbolt.scope": ["a.test"],
        "frontierbolt.private": ["a.test"],
        "max.depth": ["2"],
        "depth": ["1"],
        "url.path": [A],
    }
    assert "No record leads to 1 URL" in result.stderr
    assert metadata_of(frontier, "http://c.test/lost") == {"frontierbolt.scope": ["c.test"]}


def test_first_goes_ahead_of_the_queue_and_twice_is_the_same(frontier, crawl):
    named = A + "error", A + "later", A + "typo"
    assert (
        "does not have http://a.test/typo"
        in run("requeue", *named, "--first", *crawl, code=1).stderr
    )
    once = frontier.records()
    run("requeue", *named, "--first", *crawl, code=1)
    assert frontier.records() == once
    assert metadata_of(frontier, A + "error")["max.depth"] == ["2"]
    assert metadata_of(frontier, A + "later") == {"own": ["1"]}
    assert set(frontier.lease(key="a.test", max_urls_per_queue=2)) == set(named[:2])


def test_inject_first_moves_up_new_and_waiting_urls_but_not_fetched_ones(frontier, crawl):
    result = run("inject", "--first", A + "new", A + "later", A, *crawl)
    assert result.stdout == "1 new, 2 already known, 0 rejected\n"
    assert metadata_of(frontier, A + "later") == {"own": ["1"]}
    assert due(frontier) == {A + "new", A + "later"}
    assert set(frontier.lease(key="a.test", max_urls_per_queue=2)) == {A + "new", A + "later"}


def test_forget_needs_no_folder(frontier, crawl):
    assert "set aside 2 waiting URLs" in run("forget", "--host", "a.test", *at(frontier)).stdout
    assert "on a forgotten host" in run("status", A + "waiting", *at(frontier)).stdout
    frontier.discover(A + "found", B + "found")
    assert frontier.lease() == [B + "found"]

    run("forget", "--host", "a.test", "--undo", *at(frontier))
    assert metadata_of(frontier, A + "later") == {"own": ["1"]}
    assert set(frontier.lease()) == {A + "found", A + "later", A + "waiting"}


def test_forget_writes_the_file_that_a_clusters_fetchers_read(embedded_frontier, tmp_path):
    embedded_frontier.discover(A)
    file = tmp_path / "hosts.txt"
    flags = "--host", "a.test", *at(embedded_frontier), "--set", f"frontierbolt.forget.file={file}"
    run("forget", *flags)
    assert (file.read_text(), embedded_frontier.get()) == ("a.test\n", [])
    run("forget", "--undo", *flags)
    assert (file.read_text(), embedded_frontier.get()) == ("", [A])


@pytest.mark.parametrize(
    ("flags", "message"),
    [([], "Give URLs"), (["--match", "("], "not a regular"), (["--errors"], "the crawl's records")],
)
def test_wrong_usage(embedded_frontier, flags, message):
    assert message in run("requeue", *flags, *at(embedded_frontier), code=2).stderr
