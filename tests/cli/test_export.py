"""`export`'s filters and formats."""

import csv
import io
import random
import resource
import subprocess
import sys
from datetime import UTC, datetime
from functools import partial

import pyarrow.parquet as pq
import pytest
from ruamel.yaml import YAML

from frontierbolt.records import parquet
from frontierbolt.records.index import RecordIndex
from frontierbolt.records.markdown_files import file_name, write_markdown_files
from frontierbolt.records.selection import Selection
from frontierbolt.schema import FIELDS
from support.commands import json_lines, make_folder, record, run, running

SITE = "http://a.test/"
RECORDS = [
    record(f"{SITE}a?print", content_hash="1", canonical=f"{SITE}deep/a", title="=1", price=1),
    record(f"{SITE}deep/a", content_hash="1", depth=3, markdown="# A", price=2.5, mixed=True),
    record(f"{SITE}b", content_hash="2", depth=2, canonical=SITE, tags=[], mixed=1, shape={}),
    record(f"{SITE}b-again", content_hash="2", depth=1, tags=["x"], dropped={"scope": ["u"]}),
    record(f"{SITE}old/", text="from the first release", huge=2**70),
    record(f"{SITE}old", text="from the first release"),
    record(f"{SITE}gone", "ERROR", content_hash=None),
    record(f"{SITE}lost", "ERROR", content_hash=None),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return make_folder(tmp_path_factory.mktemp("crawl"), RECORDS)


@pytest.fixture
def index(folder):
    with RecordIndex.open(folder / "pages") as index:
        yield index


def test_unique_keeps_the_canonical_url_or_else_the_shallowest(tmp_path):
    make_folder(
        tmp_path, [{name: each[name] for name in each if name in FIELDS} for each in RECORDS]
    )
    kept = list(exported(tmp_path, "--unique", field="url"))
    assert kept == ["deep/a", "b-again", "old", "gone", "lost"]


def test_fields_and_match(folder):
    options = "--dir", folder, "--fields", "price, title", "--match", r"\?|lost", "--unique"
    rows = json_lines(run("export", *options).stdout)
    assert rows == [{"price": 1, "title": "=1"}, {"price": None, "title": None}]
    table = run("export", *options, "--format", "csv", "--no-formula-guard").stdout
    assert list(csv.reader(io.StringIO(table))) == [["price", "title"], ["1", "=1"], ["", ""]]


def test_newer_columns_come_after_the_released_ones(index):
    columns = " ".join(Selection(index).columns()[11:])
    assert columns == "text dropped huge mixed price shape tags canonical content_hash markdown"


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (["--fields", "prise", "-o", "x.csv"], "no record has 'prise'"),
        (["--match", "(", "-o", "x.csv"], "not a regular expression"),
        (["-o", "x.xlsx"], "does not write .xlsx"),
        (["--format", "markdown"], "needs --output"),
        (["-o", "."], "must be a folder for --format markdown"),
    ],
)
def test_wrong_usage_writes_nothing(folder, tmp_path, options, phrase):
    assert phrase in run("export", "--dir", folder, *options, cwd=tmp_path, code=2).stderr
    assert not any(tmp_path.iterdir())


def test_an_unknown_suffix_gets_json_lines_and_a_note(folder, tmp_path):
    assert "JSON lines" in run("export", "--dir", folder, "-o", tmp_path / "x.out").stderr
    assert json_lines((tmp_path / "x.out").read_text()) == RECORDS


def test_parquet_is_typed(folder, tmp_path):
    run("export", "--dir", folder, "-o", tmp_path / "x.parquet")
    table = pq.read_table(tmp_path / "x.parquet")
    columns = table.to_pydict()
    assert columns["url"] == [each["url"] for each in RECORDS]
    assert columns["fetched_at"][0] == datetime(2030, 1, 1, tzinfo=UTC)
    assert (columns["depth"][1], columns["price"][:3]) == (3, [1.0, 2.5, None])
    assert (columns["tags"][2:4], columns["dropped"][3]) == ([[], ["x"]], [("scope", ["u"])])
    assert (columns["mixed"][1:3], columns["shape"][2]) == (["true", "1"], "{}")
    assert (columns["huge"][4], table.schema.field("error").type) == (str(2**70), "string")


def test_parquet_is_written_in_row_groups(index, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_ROW_GROUP_BYTES", 1)
    parquet.write_parquet(Selection(index), tmp_path / "x", ["url", "price"])
    assert pq.read_metadata(tmp_path / "x").num_row_groups == len(RECORDS)


def test_parquet_without_its_extra_names_the_command(folder, tmp_path):
    script = (
        "import sys; sys.modules['pyarrow'] = None; import frontierbolt.cli.main as m; m.main()"
    )
    command = [
        sys.executable,
        "-c",
        script,
        "export",
        "--dir",
        folder,
        "-o",
        tmp_path / "x.parquet",
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, 'pip install ".[parquet]"' in result.stderr) == (2, True)


def test_markdown_falls_back_to_text_and_says_so(folder, tmp_path):
    shown = run("export", "--dir", folder, "--format", "markdown", "-o", tmp_path / "a/b").stderr
    assert "Wrote 3 files" in shown
    assert "2 pages had no Markdown" in shown
    written = (tmp_path / "a/b" / file_name(f"{SITE}deep/a")).read_text()
    assert written == f'---\nurl: "{SITE}deep/a"\ntitle: null\n---\n\n# A\n'


def test_no_url_writes_outside_the_folder_or_over_another_page(tmp_path):
    paths = ["", "a", "A", "a/", "a/b", "a-b", "a?b", "a.md", "../../x", "%2e%2e%2fx", "%00", "é"]
    paths += ["e\u0301", "語" * 900, "語" * 900 + "2", file_name(f"{SITE}a")]
    title = 'a: "b"\n---\n'
    records = [record(SITE + path, title=title, markdown=path) for path in paths]
    out, outside = tmp_path / "out", tmp_path / "outside"
    out.mkdir()
    outside.write_text("mine")
    (out / file_name(f"{SITE}a")).symlink_to(outside)

    for export in records[::-1], records[:3]:
        write_markdown_files(export, out, ())

    assert (outside.read_text(), set(tmp_path.iterdir())) == ("mine", {out, outside})
    assert len({path.name.casefold() for path in out.iterdir()}) == len(paths)
    for path in paths:
        _, front_matter, content = (out / file_name(SITE + path)).read_text().split("---\n")
        assert YAML().load(front_matter) == {"url": SITE + path, "title": title}
        assert content.strip() == path


@pytest.mark.parametrize("sign", ["\ufffe", "\uffff", "\x1b", "\x00", "\x7f", "\x9b"], ids=ascii)
def test_a_character_that_yaml_forbids_leaves_the_front_matter_valid(tmp_path, sign):
    write_markdown_files([record(SITE, title=f"a{sign}", markdown=f"b{sign}")], tmp_path, ())

    written = (tmp_path / file_name(SITE)).read_text()
    assert list(YAML().load_all(written)) == [{"url": SITE, "title": f"a{sign}"}, "b\ufffd"]


def visits(url, *results, **fields):
    """A record for each result, a day apart. A result is an HTTP status, or a page's text."""
    for day, result in enumerate(results, 1):
        when = {"fetched_at": f"2030-01-{day:02}T00:00:00.000Z", "content_hash": None}
        if isinstance(result, str):
            yield record(SITE + url, text=result, **when | {"content_hash": result} | fields)
        elif result == 301:
            yield record(SITE + url, "REDIRECTION", http_status=301, redirect_to=SITE, **when)
        else:
            yield record(
                SITE + url, "FETCHED" if result == 304 else "ERROR", http_status=result, **when
            )


def exported(folder, *options, field):
    rows = json_lines(run("export", "--dir", folder, *options).stdout)
    return {row["url"].removeprefix(SITE): row[field] for row in rows}


def test_last_good_outlasts_a_passing_failure_but_not_a_removal(tmp_path):
    histories = {
        "fine": ["old", "new"],
        "down": ["old", "new", 304, 500, None],
        "moved": ["old", 301, 503],
        "gone": ["old", 410],
        "gone-then-down": ["old", 404, 500],
        "never": [500],
    }
    make_folder(tmp_path, [each for url, seen in histories.items() for each in visits(url, *seen)])
    statuses = exported(tmp_path, "--last-good", field="http_status")
    assert statuses == dict(zip(histories, [200, 200, 301, 410, 500, 500], strict=True))
    [down] = json_lines(run("export", "--dir", tmp_path, "--last-good", "--match", "/down").stdout)
    assert (down["text"], down["fetched_at"][:10]) == ("new", "2030-01-03")
    assert exported(tmp_path, field="status")["down"] == "ERROR"


def test_changed_and_unique_go_by_fields_and_main_content(tmp_path):
    price, clock = list(visits("price", "a", "a")), visits("clock", "1", "2", markdown="m")
    price[0]["price"], price[1]["price"] = 1, 2
    copies = [*visits("copy", "a", "a", price=2), *visits("other", "a", "a", price=3)]
    make_folder(tmp_path, [*price, *clock, *copies])
    assert exported(tmp_path, "--changed", field="change") == {"price": "changed"}
    assert list(exported(tmp_path, "--unique", field="url")) == ["clock", "copy", "other"]


def test_markdown_removes_only_its_own_files_of_pages_that_are_gone(tmp_path):
    ends = {"fine": 304, "down": 500, "gone": 404, "moved": 301, "copied": 404, "unmatched": 404}
    out, foreign = tmp_path / "out", record("http://b.test/", text="of another crawl")
    folder = make_folder(tmp_path / "crawl", [foreign, *(next(visits(url, "x")) for url in ends)])
    options = "export", "--dir", folder, "--format", "markdown", "-o", out
    run(*options)
    (out / "my-copy.md").write_bytes((out / file_name(f"{SITE}gone")).read_bytes())
    (out / file_name(f"{SITE}copied")).write_text("my own text")
    before = {path.name for path in out.iterdir()}

    make_folder(folder, [each for url, end in ends.items() for each in visits(url, "x", end, 503)])
    assert "Removed 2 files" in run(*options, "--match", "/(?!un)[a-z]+$").stderr
    removed = before - {path.name for path in out.iterdir()}
    assert removed == {file_name(f"{SITE}gone"), file_name(f"{SITE}moved")}


@pytest.mark.parametrize("layout", ["jsonl", "csv", "parquet", "markdown"])
def test_a_write_that_fails_leaves_the_previous_export(tmp_path, layout):
    def contents():
        return {path: path.read_bytes() for path in out.parent.rglob("*") if path.is_file()}

    out = tmp_path / "exports" / "out"
    out.parent.mkdir()
    options = "export", "--dir", tmp_path / "crawl", "--format", layout, "-o", out
    make_folder(tmp_path / "crawl", [*visits("a", "old"), *visits("b", "old")])
    run(*options)
    before = contents()

    large = record(f"{SITE}b", text=random.Random(0).randbytes(400_000).hex())
    make_folder(tmp_path / "crawl", [*visits("a", "new"), large])
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (200_000, 200_000))
    with running(*options, preexec_fn=limit) as process:
        assert f"cannot write {out}: File too large" in process.communicate()[1]
    assert (process.returncode, contents()) == (1, before)


def test_an_export_keeps_its_link_and_permissions_and_removes_a_killed_ones_draft(folder, tmp_path):
    real, link = tmp_path / "real.jsonl", tmp_path / "link.jsonl"
    real.touch(mode=0o600)
    link.symlink_to(real)
    (tmp_path / ".real.jsonl.1.frontierbolt-draft").write_text("part")
    run("export", "--dir", folder, "-o", link)
    assert (json_lines(real.read_text()), real.stat().st_mode & 0o777) == (RECORDS, 0o600)
    assert (link.is_symlink(), set(tmp_path.iterdir())) == (True, {real, link})
    assert json_lines(run("export", "--dir", folder, "-o", "/dev/stdout").stdout) == RECORDS
