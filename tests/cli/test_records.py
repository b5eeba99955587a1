"""`status` and `export`, which read a folder's records."""

import csv
import io
import json

import pytest

from frontierbolt.embedded import EmbeddedFrontier
from frontierbolt.parse.links.scope import Drop
from frontierbolt.records.explain import REASONS, explain_record
from support.commands import at, json_lines, make_folder, needs_listing, record, run
from support.frontiers import connect
from support.stored import latest_record

SITE = "http://a.test/"
GONE, MOVED, AWAY = f"{SITE}gone", f"{SITE}moved", "http://away.test/"
HOSTILE = "\x1b]0;x\x07\x9b2J"
RECORDS = [
    record(SITE, title="old", outlinks=[f"{SITE}stale"], fetched_at="2029-01-01T00:00:00.000Z"),
    record(SITE, title=f"é{HOSTILE}", outlinks=[GONE, AWAY], dropped={"scope": [AWAY]}, price=-3),
    record(f"{SITE}b", title="=1+1", text=" @SUM(1)\nnext", outlinks=[MOVED]),
    record(MOVED, "REDIRECTION", http_status=301, redirect_to=GONE, outlinks=[GONE]),
    record(GONE, "ERROR", http_status=404, error="HTTP 404"),
    record(f"{SITE}stale", "ERROR", http_status=None, error=f"robots.txt{HOSTILE}"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = make_folder(tmp_path_factory.mktemp("crawl"), RECORDS)
    with (
        EmbeddedFrontier(path / "frontier.db") as server,
        connect(server.address, "DEFAULT") as frontier,
    ):
        for each in RECORDS:
            frontier.update(each["url"], 0)
        frontier.discover(f"{SITE}next")
        why = {"frontierbolt.postponed": ["robots.txt is unreachable"]}
        frontier.update("http://down.test/", 4_000_000_000, metadata=why)
    with (path / "pages/1.jsonl").open("a") as file:
        file.write('{"url": "a line that is still being wri')
    return path


@pytest.mark.parametrize(
    ("url", "phrases"),
    [
        ("HTTP://A.test#top", ["Fetched.", "é\\x1b]0;x", "2 (dropped: 1 scope)"]),
        (GONE, ["Failed: HTTP 404", f"linked from {SITE}"]),
        (MOVED, [f"Redirected to {GONE}"]),
        (AWAY, ["Not fetched", "outside the crawl's scope (--scope)", f"linked from {SITE}"]),
        (f"{SITE}next", ["waiting for its turn", "the crawl has stopped"]),
        ("http://down.test/", ["2096-10-02", "postponed: robots.txt is unreachable"]),
    ],
)
def test_status_says_why(folder, url, phrases):
    shown = run("status", url, "--dir", folder).stdout
    assert [phrase for phrase in phrases if phrase not in " ".join(shown.split())] == []
    assert shown.replace("\n", "").isprintable()


def test_status_of_an_unknown_url_suggests_a_similar_one(folder):
    shown = run("status", "a.test/b", "--dir", folder, code=1).stdout
    assert "no page fetched so far links to it" in shown
    assert f"does have {SITE}b" in shown


def test_status_as_json(folder):
    shown = run("status", SITE, "--json", "--dir", folder).stdout
    assert shown.strip().isprintable()
    assert json.loads(shown)["record"] == RECORDS[1]


def test_status_without_a_folder(frontier):
    needs_listing(frontier)
    url = "http://www.a_b.co.uk/"
    frontier.update(url, 5, key="a%5fb.co.uk", metadata={"fetch.error.count": ["2"]})
    run("pause", "--host", "www.a_b.co.uk", *at(frontier))
    shown = run("status", url, *at(frontier)).stdout
    assert "its queue is blocked" in shown
    assert "2 attempts failed" in shown
    assert frontier.stats().inProcess == 0


def test_every_reason_that_names_a_url_has_a_description():
    assert set(Drop) - set(REASONS) == {Drop.SCHEME, Drop.MALFORMED}


def test_export_gives_the_latest_record_of_each_url(folder):
    shown = run("export", "--dir", folder).stdout
    assert json_lines(shown) == RECORDS[1:]
    assert shown.replace("\n", "").isprintable()


def test_export_as_csv_keeps_text_as_text(folder, tmp_path):
    run("export", "--dir", folder, "-o", tmp_path / "pages.csv")
    content = (tmp_path / "pages.csv").read_bytes()
    assert content.startswith(b"\xef\xbb\xbfurl,")
    home, formulas, *others = csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
    assert home["title"] == "é\\x1b]0;x\\x07\\x9b2J"
    assert (home["outlinks"], home["price"], home["error"]) == (f"{GONE} {AWAY}", "-3", "")
    assert (formulas["title"], formulas["text"]) == ("'=1+1", "' @SUM(1)\nnext")
    assert len(others) == 3


def test_broken_links_have_every_page_that_leads_to_them(folder):
    broken = json_lines(run("export", "--broken", "--dir", folder).stdout)
    sources = {each["url"]: each["linked_from"] for each in broken}
    assert sources == {GONE: [SITE], MOVED: [f"{SITE}b"], f"{SITE}stale": []}
    table = run("export", "--broken", "--format", "csv", "--dir", folder).stdout
    rows = [(row["http_status"], row["linked_from"]) for row in csv.DictReader(io.StringIO(table))]
    assert rows == [("404", SITE), ("404", f"{SITE}b"), ("", "")]


def test_redirect_loops_are_broken_links(tmp_path):
    def redirect(name, target, **fields):
        url = SITE + target
        return record(SITE + name, "REDIRECTION", redirect_to=url, outlinks=[url], **fields)

    folder = make_folder(
        tmp_path,
        [
            record(SITE, outlinks=[f"{SITE}entry", f"{SITE}b"]),
            *(redirect("entry", "a"), redirect("a", "b"), redirect("b", "a")),
            *(redirect(str(n), str((n + 1) % 30)) for n in range(30)),
            record(f"{SITE}refresh", redirect_to=f"{SITE}back"),
            redirect("back", "refresh"),
            redirect("old", "new"),
            redirect("new", "old", fetched_at="2029-01-01T00:00:00.000Z"),
            record(f"{SITE}new"),
        ],
    )
    rows = json_lines(run("export", "--broken", "--dir", folder).stdout)
    broken = {row["url"].removeprefix(SITE): row for row in rows}
    assert broken.keys() == {"a", "b", "entry", "refresh", "back", *map(str, range(30))}
    assert (broken["a"]["status"], broken["a"]["error"]) == ("ERROR", "a redirect loop of 2 URLs")
    assert [broken[name]["linked_from"] for name in ("entry", "a", "b")] == [[SITE], [], [SITE]]
    assert broken["entry"]["error"] == f"a redirect loop of 2 URLs, after a redirect to {SITE}a"
    assert broken["7"]["error"] == "a redirect loop of 30 URLs"
    assert explain_record(latest_record(folder / "pages", f"{SITE}b")).startswith("Failed: a redi")


def test_status_says_what_was_left_out():
    damaged = record(SITE, incomplete=["the file is cut short"])
    assert explain_record(damaged) == "Fetched, but the file is cut short."


def test_export_never_overwrites_the_records(folder):
    run("export", "--dir", folder, "-o", folder / "pages/1.jsonl", code=2)
    assert (folder / "pages/1.jsonl").stat().st_size


def test_export_of_a_clusters_records(folder, embedded_frontier):
    assert "holds no records" in run("export", *at(embedded_frontier), code=2).stderr
    pages = "--set", f"frontierbolt.pages.dir={folder / 'pages'}"
    assert len(run("export", *pages, cwd=folder).stdout.splitlines()) == 5
