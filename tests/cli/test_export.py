"""`export`'s filters and formats."""

import csv
import io
import subprocess
import sys
from datetime import UTC, datetime

import pyarrow.parquet as pq
import pytest
from ruamel.yaml import YAML

from frontierbolt.records import parquet
from frontierbolt.records.markdown_files import file_name, write_markdown_files
from frontierbolt.records.selection import Selection
from support.commands import json_lines, make_folder, record, run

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


def test_unique_keeps_the_canonical_url_or_else_the_shallowest(folder):
    kept = [each["url"].removeprefix(SITE) for each in Selection(folder / "pages", unique=True)]
    assert kept == ["deep/a", "b-again", "old", "gone", "lost"]


def test_fields_and_match(folder):
    options = "--dir", folder, "--fields", "price, title", "--match", r"\?|lost", "--unique"
    rows = json_lines(run("export", *options).stdout)
    assert rows == [{"price": 1, "title": "=1"}, {"price": None, "title": None}]
    table = run("export", *options, "--format", "csv", "--no-formula-guard").stdout
    assert list(csv.reader(io.StringIO(table))) == [["price", "title"], ["1", "=1"], ["", ""]]


def test_newer_columns_come_after_the_released_ones(folder):
    columns = " ".join(Selection(folder / "pages").columns()[11:])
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


def test_parquet_is_written_in_row_groups(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_ROW_GROUP_BYTES", 1)
    parquet.write_parquet(Selection(folder / "pages"), tmp_path / "x", ["url", "price"])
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
