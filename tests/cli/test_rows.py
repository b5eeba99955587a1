"""`export --explode`, the types that items get in Parquet, and `--unique` for variants."""

import csv
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from frontierbolt.records.index import RecordIndex
from frontierbolt.records.selection import Selection
from support.commands import json_lines, make_folder, record, run

SITE = "http://a.test/"
EACH = "--set", "frontierbolt.each=li", "--set", "frontierbolt.fields=x=a"
ITEMS = [
    {"url": f"{SITE}p/1", "depth": "40 cm", "price": 5, "sizes": [2**60], "note": None},
    {"url": None, "depth": None, "price": -2.5, "sizes": [1.5, None], "note": None},
]
JSON_LD = [{"@type": "Product", "offers": {"price": 5}}, {"@type": "Shop", "=1+1": "x"}]
RECORDS = [
    record(SITE, text="long", items=ITEMS, json_ld=JSON_LD, group="Tea", outlinks=["ab", "cd"]),
    record(f"{SITE}about", items=[], json_ld=[]),
    record(f"{SITE}hidden", items=None, noindex=True),
    record(f"{SITE}lost", "ERROR"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return make_folder(tmp_path_factory.mktemp("crawl"), RECORDS)


def table(folder, *options):
    return list(
        csv.reader(io.StringIO(run("export", "--dir", folder, "--format", "csv", *options).stdout))
    )


def test_each_item_is_a_row_beside_its_pages_fields(folder):
    result = run("export", "--dir", folder, "--explode", "items")
    rows = json_lines(result.stdout)
    assert [{key: row[key] for key in ITEMS[0]} for row in rows] == ITEMS
    assert {(row["page_url"], row["group"]) for row in rows} == {(SITE, "Tea")}
    assert not {"items", "text", "outlinks"} & rows[0].keys()
    assert "The page's url is page_url" in result.stderr
    assert "No row for 3 records with nothing in items (1 marked noindex)" in result.stderr


def test_a_list_of_texts_and_json_ld_in_csv(folder):
    links = table(folder, "--explode", "outlinks", "--fields", "outlinks,text")
    assert links == [["outlinks", "text"], ["ab", "long"], ["cd", "long"]]
    assert [row[:4] for row in table(folder, "--explode", "json_ld")] == [
        ["@type", "offers", "'=1+1", "url"],
        ["Product", '{"price": 5}', "", SITE],
        ["Shop", "", "x", SITE],
    ]


def test_exploded_columns_have_their_own_types_in_parquet(folder, tmp_path):
    run("export", "--dir", folder, "--explode", "items", "-o", tmp_path / "x.parquet")
    found = pq.read_table(tmp_path / "x.parquet")
    names = "depth", "page_depth", "price", "sizes", "note", "fetched_at"
    assert [found.schema.field(name).type for name in names] == [
        *(pa.string(), pa.int64(), pa.float64(), pa.list_(pa.float64()), pa.string()),
        pa.timestamp("ms", "UTC"),
    ]
    assert found.select(list(ITEMS[0])).to_pylist() == ITEMS


def test_the_items_of_each_are_structs_in_parquet(folder, tmp_path):
    run("export", "--dir", folder, *EACH, "-o", tmp_path / "x.parquet")
    found = pq.read_table(tmp_path / "x.parquet").to_pydict()
    assert (found["items"], found["json_ld"][1]) == ([ITEMS, [], None, None], "[]")


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (["--explode", "itms"], "no record has 'itms'. Choose from url"),
        (["--explode", "items", "--fields", "prise"], "Choose from url, depth, price"),
        (["--explode", "items", "--format", "markdown"], "cannot have --explode"),
    ],
)
def test_wrong_usage_writes_nothing(folder, tmp_path, options, phrase):
    assert phrase in run("export", "--dir", folder, *options, "-o", tmp_path / "x", code=2).stderr
    assert not any(tmp_path.iterdir())


def test_changed_rows_keep_their_columns_and_show_a_page_that_is_gone(tmp_path):
    def visit(path, day, *status, **fields):
        return record(SITE + path, *status, fetched_at=f"2030-01-0{day}T00:00:00.000Z", **fields)

    same = [visit("same", day, items=[{"url": "u", "price": 1}]) for day in (1, 2)]
    dearer = [visit("dearer", day, items=[{"price": day}]) for day in (1, 2)]
    gone = [visit("gone", 1, items=[{"price": 1}]), visit("gone", 2, "ERROR", http_status=404)]
    make_folder(tmp_path, [*same, *dearer, *gone])
    rows = table(tmp_path, "--changed", "--explode", "items", "--fields", "page_url,change,price")
    assert rows[1:] == [[f"{SITE}dearer", "changed", "2"], [f"{SITE}gone", "gone", ""]]


def test_unique_keeps_one_of_the_variants_that_have_the_same_fields(tmp_path):
    def page(path, canonical, **fields):
        canonical = canonical and SITE + canonical
        return record(SITE + path, canonical=canonical, **{"content_hash": path} | fields)

    pages = [
        *(page(f"tea?{colour}", "tea", price=1) for colour in ("red", "blue")),
        page("tea", None, price=1, depth=5),
        page("copy", None, price=1, content_hash="tea?red", depth=1),
        page("tea?large", "tea", price=2),
        page("coffee", "coffee", price=1),
        *(page(path, "home", price=None, items=[]) for path in ("about", "terms")),
    ]
    with RecordIndex.open(make_folder(tmp_path, pages) / "pages") as index:
        kept = [each["url"].removeprefix(SITE) for each in Selection(index, unique=True)]
    assert kept == ["tea", "tea?large", "coffee", "about", "terms"]
