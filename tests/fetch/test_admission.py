"""Which queued URLs a fetcher sets aside, and how it counts a host's URLs."""

import time
from datetime import datetime

from frontierbolt.fetch import host_counts
from frontierbolt.fetch.admission import Admission, why_set_aside
from frontierbolt.fetch.host_counts import save_host_counts
from frontierbolt.status.checks import as_check
from frontierbolt.status.metadata import AS_IS_DATE
from frontierbolt.status.outcome import Cause
from support.servers import Site

A, B = "http://a.test/", "http://b.test/"
FULL = Cause.HOST_LIMIT


def limited(limit, pages=""):
    conf = {"frontierbolt.max.pages.per.host": limit, "frontierbolt.pages.dir": str(pages)}
    return Admission.from_files(conf)


def test_a_limit_starts_from_the_saved_counts_and_counts_no_replay(tmp_path):
    save_host_counts(tmp_path, {"a.test": 1, "b.test": 1})
    admission = limited(2, tmp_path)
    answers = [admission.admit(url, {}) for url in (A + "1", A + "2", A + "1", B + "1")]
    assert answers == [None, FULL, None, None]


def test_a_restarted_fetcher_counts_on_and_knows_the_urls_that_were_in_flight(tmp_path):
    assert limited(2, tmp_path).admit(A + "1", {}) is None
    with (tmp_path / ".host-counts").open("a") as file:
        file.write("a.te\n")
    answers = [limited(2, tmp_path).admit(A + path, {}) for path in "1232"]
    assert answers == [None, None, FULL, None]


def test_a_ticket_lets_in_a_revisit_and_no_other_url(monkeypatch):
    monkeypatch.setattr(host_counts, "_RECENT_TICKETS", 1)
    admission, metadata = limited(1), {}
    assert [admission.admit(A, metadata), admission.admit(B, {})] == [None, None]
    assert admission.admit(A, {}) is FULL  # so the URL itself is not held
    assert admission.admit(A, dict(metadata)) is None
    assert admission.admit(A + "link", dict(metadata)) is FULL


def test_checks_do_not_use_up_a_limit():
    admission = limited(1)
    urls = [as_check(A + "1"), A + "2", as_check(A + "3"), A + "4"]
    assert [admission.admit(url, {}) for url in urls] == [None, None, None, FULL]


def test_the_file_of_forgotten_hosts_may_change(tmp_path):
    file = tmp_path / "hosts.txt"
    admission = Admission.from_files({"frontierbolt.forget.file": str(file)})
    assert admission.refusal(A, {}) is None
    file.write_bytes(b"\xef\xbb\xbfA.test \r\n\r\n")
    assert [admission.refusal(url, {}) for url in (A, B)] == [Cause.FORGOTTEN, None]
    file.write_text("")
    assert admission.refusal(A, {}) is None


def test_a_url_is_set_aside_for_a_day_and_then_judged_again(fetching):
    with Site({}) as site:
        with fetching({"frontierbolt.exclude": ["/a"]}) as fetcher:
            metadata = fetcher.get(f"{site.url}/a").metadata
        assert why_set_aside(metadata) is Cause.EXCLUDED
        due = datetime.fromisoformat(metadata[AS_IS_DATE][0]).timestamp()
        assert round((due - time.time()) / 3600) == 24
        with fetching({}) as fetcher:
            result = fetcher.get(f"{site.url}/a", metadata)
    assert result.status == "FETCHED"
    assert why_set_aside(result.metadata) is None
