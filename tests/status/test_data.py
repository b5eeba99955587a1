"""A URL's own data, from a seed to its records."""

import datetime
import json

import pandas
import pytest

from frontierbolt.parse.origin import keep_seed_fields, metadata_from
from frontierbolt.records.reading import latest_records
from frontierbolt.seeds import SeedFile
from frontierbolt.settings.status import MetadataSettings
from frontierbolt.status.data import data_in, with_data
from frontierbolt.status.transfer import MetadataRules, overridden
from support.commands import make_folder, record
from support.parsing import SITE, anchors, read

URL, SKU = f"{SITE}/a", {"sku": "007"}
RULES = MetadataRules(MetadataSettings.read({}))


def seeds_in(tmp_path, text):
    notes, path = [], tmp_path / "seeds"
    path.write_text(text)
    seeds = list(SeedFile(path, notes.append))
    for seed in seeds:
        keep_seed_fields(seed.metadata)
    return {seed.url: data_in(RULES.stored(seed.metadata)) for seed in seeds}, notes


@pytest.mark.parametrize(
    ("text", "data"),
    [
        (f"{URL}\tsku=007\tmax.depth=1", SKU),
        (f"{URL}\ttag=a\ttag=b", {"tag": ["a", "b"]}),
        (f"url,sku\n{URL},007", SKU),
        (f"Products\n\n sku ;URL;\n007;{URL};x", SKU),
        (f"url,sku,note\n{URL},007", SKU | {"note": ""}),
        (f"url\tsku\n{URL}\t007\tshelf=3", SKU | {"shelf": "3"}),
        (f"url,sku,password\n{URL},007,s3cret", SKU | {"password": "(hidden)"}),
        (f'url,status,fetched_at,data\n{URL},FETCHED,2030,"{{""sku"":""007""}}"', SKU),
        (f"url,status,fetched_at\n{URL},FETCHED,2030", None),
        (f"url\n{URL}", None),
        (json.dumps({"url": URL, "sku": 7}), {"sku": 7}),
        (json.dumps({"url": URL, "data": [7]}), [7]),
        (json.dumps(record(URL, data=SKU)), SKU),
        (json.dumps(record(URL)), None),
    ],
)
def test_a_seed_files_other_fields_are_its_data(tmp_path, text, data):
    assert seeds_in(tmp_path, text)[0] == {URL: data}


def test_a_column_is_data_and_never_a_limit(tmp_path):
    (tmp_path / "seeds").write_text(f"url,max.depth\n{URL},0")
    (seed,) = SeedFile(tmp_path / "seeds", print)
    assert "max.depth" not in seed.metadata


@pytest.mark.parametrize("form", ["url,text\n{url},{text}", "{url}\ttext={text}"])
def test_data_that_is_too_large_is_left_out_with_a_note(tmp_path, form):
    seeds, (note,) = seeds_in(tmp_path, form.format(url=URL, text="x" * 66_000))
    assert seeds == {URL: None}
    assert note.endswith("only the URL is kept, since its data is over 64 KiB")


def test_a_row_of_a_pandas_table_is_data():
    table = pandas.DataFrame({"n": [1], "x": [None], "on": [datetime.datetime(2030, 1, 2)]})
    assert data_in(with_data(table.iloc[0])) == {"n": 1, "x": None, "on": "2030-01-02T00:00:00"}
    assert data_in(with_data([table["n"][0], float("nan")])) == [1, None]


@pytest.mark.parametrize(
    "visit",
    [
        {},
        {"status": "ERROR"},
        {"metadata": {"fetch.statusCode": ["304"]}},
        {"status": "REDIRECTION", "metadata": {"_redirTo": ["/b"]}},
        {"status": "REDIRECTION"},
        {"extract": lambda page: 1 / 0},
        {"metadata": {"protocol.x-robots-tag": ["noindex"]}},
    ],
)
def test_every_kind_of_record_has_the_data_and_gives_it_back(visit):
    metadata = with_data(SKU) | visit.get("metadata", {})
    stored = json.loads(json.dumps(read(**visit | {"metadata": metadata}).page.record))
    assert stored["data"] == data_in(metadata_from(stored)) == SKU


@pytest.mark.parametrize(
    "visit",
    [
        {"status": "REDIRECTION"},
        {"content": f'<meta http-equiv="refresh" content="0; url=/b">{anchors("/c")}'},
    ],
)
def test_a_redirect_passes_it_on_and_a_link_does_not(visit):
    metadata = {"depth": ["0"], "sku": ["007"], "_redirTo": ["/b"]}
    keep_seed_fields(metadata)
    result = read(metadata=metadata, **visit)
    inherited = RULES.inherited(result.page.url, result.page.metadata)
    target = RULES.stored(overridden(inherited, result.followed[f"{SITE}/b"]))
    keep_seed_fields(target)
    assert (data_in(target), target["sku"], data_in(inherited)) == (SKU, ["007"], None)


def test_a_target_that_a_link_led_to_first_is_read_with_the_data(tmp_path):
    origin = {"frontierbolt.origin": {"data": SKU}, "data": SKU}
    make_folder(
        tmp_path,
        [
            record(f"{SITE}/c"),
            record(f"{SITE}/b", "REDIRECTION", redirect_to=f"{SITE}/c"),
            record(URL, "REDIRECTION", redirect_to=f"{SITE}/b", **origin),
            record(f"{SITE}/d", "REDIRECTION", redirect_to=f"{SITE}/e", **origin),
            record(f"{SITE}/e", data="its own"),
            record(f"{SITE}/f"),
        ],
    )
    found = [each.get("data") for each in latest_records(tmp_path / "pages")]
    assert found == [SKU, SKU, SKU, SKU, "its own", None]


@pytest.mark.parametrize(
    "own",
    [{"conf": {"frontierbolt.fields": ["data=h1"]}}, {"extract": lambda page: {"data": "Mine"}}],
)
def test_a_users_own_field_named_data_is_kept(own):
    stored = read("<h1>Mine</h1>", metadata=with_data(SKU), **own).page.record
    assert (stored["data"], data_in(metadata_from(stored))) == ("Mine", SKU)


def test_an_error_has_nothing_of_ours_in_a_users_field():
    conf = {"frontierbolt.fields": ["data=h1"]}
    assert "data" not in read(status="ERROR", metadata=with_data(SKU), conf=conf).page.record
