"""`reparse`, on folders that the parser and its sinks have written."""

import json
import re
import shlex
import shutil
import time
from pathlib import Path

import pytest

from frontierbolt.records import warc
from frontierbolt.records.compaction import compact
from frontierbolt.records.folder import open_folder
from frontierbolt.records.reading import latest_records
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.schema import ORIGIN
from frontierbolt.settings.parser import ParserSettings
from support.commands import make_folder, run, running
from support.parsing import SITE, anchors, read, store
from support.stored import all_records

HOOKS = """
import pathlib, time
from frontierbolt.bolts import ParserBolt

class Mine(ParserBolt):
    def initialize(self, conf, context):
        print("a stray print")
        self.logger.info("starting")
        self.currency = conf["shop.currency"]

    def extract(self, page):
        if page.url.endswith("/7"):
            raise KeyError("price")
        return {"currency": self.currency, "type": page.metadata["protocol.content-type"]}

    def cleanup(self):
        super().cleanup()
        pathlib.Path("closed").touch()

class Slow(ParserBolt):
    def extract(self, page):
        time.sleep(0.2)
        return {"slow": True}

class Broken(ParserBolt):
    def initialize(self, conf, context):
        raise RuntimeError("no database")

class Outage(ParserBolt):
    def open_sinks(self):
        return [self]

    def write(self, page): pass
    def close(self): pass
    def sync(self):
        raise OSError("no database")
"""


def visit(folder, path, markup, *, at=1000.001, code=200, archived=True, **options):
    metadata = {"fetch.time": [str(at)], "fetch.statusCode": [str(code)], "url.path": [SITE]}
    if archived:
        metadata["protocol._response.headers_"] = [f"HTTP/1.1 {code} OK\r\nContent-Type: text/html"]
    sinks = open_folder(ParserSettings(pages_dir=str(folder / "pages"), warc=True), "1")
    assert store([read(markup, f"{SITE}/{path}", metadata=metadata, **options)], sinks) is None
    for sink in sinks:
        sink.close()


def by_path(folder):
    return {each["url"].removeprefix(f"{SITE}/"): each for each in latest_records(folder / "pages")}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "hooks.py").write_text(HOOKS)
    folder = make_folder(tmp_path / "crawl")
    for number in range(25):
        visit(folder, number, f"<h1>Page {number}</h1>" + anchors("/0", "http://away.test/"))
    return folder


def test_a_released_folder_gains_fields_and_changes_nothing_else(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "released/format-1", tmp_path / "crawl")
    before = list(all_records(folder / "pages"))
    shown = run("reparse", "--markdown", "--field", "name=title", cwd=tmp_path).stdout
    after = list(all_records(folder / "pages"))
    assert shown.startswith("Rebuilt 14 records\n  noindex     the text and fields of 1 page were")
    assert [
        {name: new[name] for name in old} for old, new in zip(before, after, strict=True)
    ] == before
    large = next(each for each in after if each["url"].endswith("/large"))
    assert (large["name"], large["markdown"][:9]) == ("Large", "word word")
    assert CrawlFolder(folder).saved_settings()["frontierbolt.fields"] == ["name=title"]


def test_each_record_is_rebuilt_from_its_own_response(folder):
    visit(folder, 1, "<h1>Changed</h1>", at=2000)
    visit(folder, 2, "<h1>Not archived</h1>", at=2000, archived=False)
    visit(folder, 3, "", at=2000, code=304)
    visit(folder, "failed", "<h1>Fixed</h1>", extract=lambda page: 1 / 0)
    shown = run("reparse", "--dir", folder, "--field", "name=h1").stdout
    assert shown.startswith("Rebuilt 27 records\n  unchanged   1,")
    assert "recovered   1 error;" in shown
    after = by_path(folder)
    names = [after[path].get("name") for path in ("0", "1", "2", "3", "failed")]
    assert names == ["Page 0", "Changed", None, "Page 3", "Fixed"]
    assert after["2"]["text"] == "Not archived"


def test_the_summary_names_what_stayed_empty_and_its_remedy_works(folder):
    visit(folder, "hidden", "<meta name=robots content=noindex><h1>Page 99</h1>")
    flags = "--each", "h1", "--field", "number=::number", "--field", "price=.price"
    shown = run("reparse", "--dir", folder, *flags).stdout
    assert re.findall("no match +(.*)", shown) == [
        "--field price=.price matched nothing on 25 pages"
    ]
    assert by_path(folder)["hidden"]["items"] is None

    remedy = re.search("to keep them: frontierbolt (.*)", shown)[1]
    assert "noindex" not in run(*shlex.split(remedy)).stdout
    assert by_path(folder)["hidden"]["items"] == [{"number": 99, "price": None}]


def test_hooks_run_as_in_a_crawl_and_a_failure_keeps_the_record(folder):
    before = by_path(folder)
    options = "--parser", "hooks:Mine", "--set", "shop.currency=EUR"
    result = run("reparse", *options, cwd=folder.parent, code=1)
    assert f"{SITE}/7: KeyError: 'price'" in result.stderr
    after = by_path(folder)
    assert after["1"] == before["1"] | {"currency": "EUR", "type": ["text/html"]}
    assert after["7"] == before["7"]
    assert (folder.parent / "closed").exists()


@pytest.mark.parametrize("name", ["Broken", "Outage"])
def test_a_parser_that_cannot_work_changes_nothing(folder, name):
    before = by_path(folder)
    result = run("reparse", "--parser", f"hooks:{name}", cwd=folder.parent, code=1, tracebacks=True)
    assert "no database" in result.stderr
    assert (by_path(folder), CrawlFolder(folder).saved_settings()) == (before, {})


def test_a_kill_loses_nothing(folder):
    before = by_path(folder)
    with running("reparse", "--parser", "hooks:Slow", cwd=folder.parent) as process:
        while not any(folder.glob("pages/.index/reparse/*.jsonl")):
            assert process.poll() is None
            time.sleep(0.01)
    assert by_path(folder) == before
    run("reparse", "--dir", folder)
    assert (by_path(folder), list(folder.glob("pages/.*"))) == (before, [folder / "pages/.index"])


def test_a_damaged_warc_file_is_named_and_its_record_kept(folder):
    damaged = min(folder.glob("pages/*.warc.gz"))
    damaged.rename(damaged := damaged.with_name("copy.warc.gz"))
    damaged.write_bytes(damaged.read_bytes()[:-30])
    result = run("reparse", "--dir", folder)
    assert "copy.warc.gz is damaged" in result.stderr
    assert result.stdout.startswith("Rebuilt 24 records\n  unchanged   1,")


def test_the_folder_still_asks_for_its_secrets(folder):
    needed = {"origins": {SITE: ["X-Token"]}}
    CrawlFolder(folder).save_settings({}, needed)
    run("reparse", "--dir", folder)
    assert CrawlFolder(folder).needed_secrets() == needed


def test_refusals(folder, tmp_path):
    with CrawlFolder.claim(folder):
        assert "is in use" in run("reparse", "--dir", folder, code=1).stderr
    assert "--warc" in run("reparse", "--dir", make_folder(tmp_path / "plain"), code=1).stderr
    assert "CSS" in run("reparse", "--dir", folder, "--field", "a=>", code=2).stderr
    assert json.loads((folder / "crawl.json").read_text())["settings"] == {}


@pytest.mark.parametrize("names_its_record", [True, False])
def test_the_response_of_a_dropped_visit_rebuilds_no_other(tmp_path, monkeypatch, names_its_record):
    if not names_its_record:
        monkeypatch.setattr(warc, "RECORD_TIME", "Unknown")
    folder = make_folder(tmp_path / "crawl")
    for number in range(6):
        visit(folder, "a", f"<h1>{number}</h1>", at=1000 + number)
    (folder / "pages/0.jsonl").write_text("{oops\n")
    compact(folder / "pages", 3)
    origins = [each[ORIGIN] for each in all_records(folder / "pages")]
    assert run("reparse", "--dir", folder, "--field", "name=h1").stdout == "Rebuilt 3 records\n"
    after = sorted(all_records(folder / "pages"), key=lambda each: each["fetched_at"])
    assert [each["name"] for each in after] == ["3", "4", "5"]
    assert [each[ORIGIN] for each in after] == origins
