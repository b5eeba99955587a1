"""Every release must open and resume the folders of those before it. Never remake a fixture.

format-1/ was written by commit 5c78570, less its logs. The command below was killed with SIGKILL
after 16 records, while it crawled `old_site`:

    crawl URL/0 --delay 0.2 --warc --exclude '/29$' --set http.content.limit=2000
"""

import csv
import json
import shutil
from pathlib import Path

import pytest
from warcio import ArchiveIterator

from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.target import Target
from frontierbolt.settings.fetcher import FetcherSettings
from released.old_site import EXTRAS, PORT, TREE, answer
from support.crawls import records, run
from support.sites import serve

ORIGINAL = Path(__file__).with_name("format-1")
SITE = f"http://127.0.0.1:{PORT}"
COLUMNS = (
    "url status http_status content_type title depth referrer fetched_at error redirect_to "
    "outlinks text"
)


def metric_names(folder):
    lines = [
        line for path in folder.glob("metrics/*.prom") for line in path.read_text().split("\n")
    ]
    return {line.removeprefix("# TYPE ") for line in lines if line.startswith("# TYPE ")}


def test_the_folder_opens_as_it_is(tmp_path):
    shutil.copytree(ORIGINAL, tmp_path / "crawl")
    stats = json.loads(run("stats", "--json", cwd=tmp_path).out)
    assert (stats["completed"], stats["scheduled"]) == (16, 17)
    assert list(map(json.loads, run("export", cwd=tmp_path).out.splitlines())) == records(ORIGINAL)
    header = next(csv.reader(run("export", "--format", "csv", cwd=tmp_path).out.splitlines()))
    assert header[:12] == COLUMNS.split()


def test_a_saved_header_that_was_ignored_does_not_stop_the_folder(tmp_path):
    folder = CrawlFolder(shutil.copytree(ORIGINAL, tmp_path / "crawl"))
    folder.save_settings({"frontierbolt.fetcher.headers": ["Authorization: x", "server"]})
    assert FetcherSettings.read(Target(folder.path, []).conf).kept_headers == ("server",)


@pytest.mark.storm
def test_the_folder_resumes_with_the_same_record_fields_and_counters(tmp_path):
    folder = shutil.copytree(ORIGINAL, tmp_path / "crawl")
    with next(folder.glob("pages/*.jsonl")).open("a") as file:
        file.write('{"url": "a line that a kill left torn')
    with serve(answer, port=PORT) as site:
        run("crawl", cwd=tmp_path)

    old = {record["url"]: record for record in records(ORIGINAL)}
    extras = {SITE + path + suffix for path in EXTRAS for suffix in ("", "-late")}
    wanted = (TREE.urls(site) | extras) - {f"{SITE}/29"}
    assert site.visits() == dict.fromkeys(wanted - old.keys(), 1)
    assert sorted(record["url"] for record in records(folder)) == sorted(wanted)

    new = {record["url"]: record for record in records(folder)}
    for path in EXTRAS:  # each has a twin that this release fetched
        before, after = old[SITE + path], new[f"{SITE}{path}-late"]
        same = before.keys() - {"url", "depth", "referrer", "fetched_at"}
        assert before.keys() <= after.keys()
        assert {name: after[name] for name in same} == {name: before[name] for name in same}

    archived = set()
    for path in folder.glob("pages/*.warc.gz"):
        with path.open("rb") as file:
            archived |= {each.rec_headers["WARC-Target-URI"] for each in ArchiveIterator(file)}
    assert wanted <= archived
    assert metric_names(ORIGINAL) - metric_names(folder) == set()
