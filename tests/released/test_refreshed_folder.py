"""A released folder with 304s, a host limit and a forgotten host. Never remake a fixture.

format-1-refreshed/ was written by commit c1bf032, less its logs, and format-1-exports/ holds what
that commit exports from it. The first command saw edition 1 of `two_hosts`, and the last edition 2:

    crawl KEPT/0 FORGOTTEN/0 --delay 0 --max-pages-per-host 6 --markdown --field heading=h1::text
    forget --host FORGOTTEN
    crawl --refresh
"""

import csv
import json
import shutil
from pathlib import Path

import pytest

from released.test_folder import metric_names
from released.two_hosts import EDITED, FORGOTTEN, MISSING, two_hosts
from support.commands import json_lines
from support.crawls import run

ORIGINAL = Path(__file__).with_name("format-1-refreshed")
EXPORTS = Path(__file__).with_name("format-1-exports")
FETCHED = [f"/{number}" for number in range(6)]
WAITING = [f"/{number}" for number in range(6, 10)]


@pytest.fixture
def command(tmp_path):
    """Run a command on a copy of the folder, and return its output."""
    shutil.copytree(ORIGINAL, tmp_path / "crawl")
    return lambda *arguments: run(*arguments, cwd=tmp_path).out


def assert_holds(rows, released):
    """Assert that the rows are the released ones. They may have gained fields."""
    rows, released = (sorted(each, key=lambda row: row["url"]) for each in (rows, released))
    assert [
        {name: new[name] for name in old} for new, old in zip(rows, released, strict=True)
    ] == released


def statuses(site):
    """The path and status of each request for a page, which the site then forgets."""
    asked = sorted((each.path, each.status) for each in site.requests if each.path != "/robots.txt")
    site.requests.clear()
    return asked


def test_the_folder_opens_and_exports_as_it_did(command):
    stats = json.loads(command("stats", "--json"))
    assert (stats["completed"], stats["scheduled"]) == (16, 4)
    for name, flags in ("latest.jsonl", []), ("changed.jsonl", ["--changed"]):
        assert_holds(
            json_lines(command("export", *flags)), json_lines((EXPORTS / name).read_text())
        )
    table = csv.DictReader(command("export", "--format", "csv").splitlines(keepends=True))
    released = csv.DictReader((EXPORTS / "latest.csv").read_text().splitlines(keepends=True))
    assert_holds(table, released)
    assert table.fieldnames[:12] == released.fieldnames[:12]


@pytest.mark.storm
@pytest.mark.slow
def test_the_folder_resumes_with_its_validators_its_limit_and_its_forgotten_host(command, tmp_path):
    with two_hosts(edition=3) as (kept, forgotten):
        command("crawl", "--refresh")
        expected = dict.fromkeys(FETCHED, 304) | {EDITED: 200, MISSING: 404}
        assert (statuses(kept), statuses(forgotten)) == (list(expected.items()), [])
        changed = json_lines(command("export", "--changed"))
        assert [(row["url"], row["heading"]) for row in changed] == [
            (kept.url + EDITED, f"Edition 3 of {EDITED}")
        ]
        assert metric_names(ORIGINAL) - metric_names(tmp_path / "crawl") == set()

        command("forget", "--host", FORGOTTEN, "--undo")
        command("crawl", "--max-pages-per-host", 100)
        assert statuses(kept) == [(path, 200) for path in WAITING]
        assert statuses(forgotten) == sorted((expected | dict.fromkeys(WAITING, 200)).items())

    pages = {row["url"]: row for row in json_lines(command("export"))}
    assert pages.keys() == {
        site.url + path for site in (kept, forgotten) for path in FETCHED + WAITING
    }
    for site in kept, forgotten:
        old, new = pages[f"{site.url}/4"], pages[f"{site.url}/6"]  # siblings
        assert (old["heading"], new["heading"]) == ("Edition 1 of /4", "Edition 1 of /6")
        assert (old["depth"], old["referrer"]) == (new["depth"], new["referrer"])
        assert old.keys() <= new.keys()
