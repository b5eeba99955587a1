"""`frontierbolt.crawl` until Storm would start, and `read_pages`."""

import asyncio
import inspect
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

import frontierbolt
from frontierbolt import FrontierboltError, SettingsError
from frontierbolt.api.arguments import make_request
from frontierbolt.api.wording import with_argument_names
from frontierbolt.bolts import ParserBolt
from frontierbolt.cli.crawl import command
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.options import SETTING_KEYS
from frontierbolt.status.data import data_in
from support.commands import dead_address, make_folder, record

LOCK = threading.Lock()


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def url():
    with dead_address() as address:
        yield f"http://{address}/"


def request(seeds=(), config=(), settings=None, **options):
    return make_request(
        seeds, "x", switches={"demo": False}, config=config, settings=settings, options=options
    )


class Awaited:
    async def __call__(self, page):
        return {}


def local_class():
    class Local(ParserBolt):
        pass

    return Local


def test_every_flag_is_an_option():
    flags = {option.opts[0].removeprefix("--").replace("-", "_") for option in command.params[1:]}
    keywords = {*inspect.signature(frontierbolt.crawl).parameters, *SETTING_KEYS}
    functions = {"extract", "follow", "discover"}
    assert flags - {"set"} == keywords - {"settings", "progress", "options"} - functions


@pytest.mark.parametrize(
    ("name", "value", "stored"),
    [
        ("delay", 0, 0),
        ("warc", False, False),
        ("include", "[12]", ["[12]"]),
        ("exclude", iter(["a", "b"]), ["a", "b"]),
        ("exclude", [], []),
        ("frontier", "a.test:1,b.test:2", ["a.test:1", "b.test:2"]),
        ("header", "A: b", ["A: b"]),
        ("header", {"A": "b=c", "D": "e"}, ["A: b=c", "D: e"]),
        ("field", {"all[]": "a[x=y]::text"}, ["all[]=a[x=y]::text"]),
        ("cookies", Path("/c.txt"), "/c.txt"),
        ("parser", "my.module:Mine", "my.module:Mine"),
        ("parser", type("Mine", (), {"__module__": "my.module"}), "my.module:Mine"),
    ],
)
def test_an_option_becomes_its_setting(name, value, stored):
    assert request(**{name: value}).target.conf == {SETTING_KEYS[name]: stored}


@pytest.mark.parametrize("user", ["me:a:b", ("me", "a:b")])
def test_a_login(user):
    conf = request(user=user).target.conf
    assert conf == {"http.basicauth.user": "me", "http.basicauth.password": "a:b"}


def test_options_override_settings_which_override_files():
    Path("c.yaml").write_text("fetcher.server.delay: 1\nfrontierbolt.max.pages: 1\nmine: 1")
    settings = {"fetcher.server.delay": 2, "frontierbolt.max.pages": 2, "path": Path("/p")}
    conf = request(config=Path("c.yaml"), settings=settings, delay=3, max_pages=None).target.conf
    assert conf == {"fetcher.server.delay": 3, "frontierbolt.max.pages": 2, "mine": 1, "path": "/p"}


def test_a_string_is_one_seed_and_a_path_is_a_file(tmp_path):
    assert [seed.url for seed in request("http://a.test/").arguments["seeds"]] == ["http://a.test/"]
    both = request(iter(["a.test", Path("-")])).arguments
    assert [seed.url for seed in both["seeds"]] == ["https://a.test/"]
    assert both["seed_files"] == [str(tmp_path / "-")]


@pytest.mark.parametrize("form", [dict, list, iter, lambda pairs: pairs[0]])
def test_a_seed_may_come_with_data(form):
    (seed,) = request(form([("a.test", {"sku": 7})])).arguments["seeds"]
    assert (seed.url, data_in(seed.metadata)) == ("https://a.test/", {"sku": 7})
    assert seed.metadata["frontierbolt.scope"] == ["a.test"]


@pytest.mark.parametrize("data", [1.5, ["red", "big"], None, False])
def test_a_single_pair_takes_any_data_but_text(data):
    (seed,) = request(("a.test", data)).arguments["seeds"]
    assert data_in(seed.metadata) == data


@pytest.mark.parametrize("first", ["a.test", ("a.test", 1)])
@pytest.mark.parametrize("second", ["b.test", ("b.test", 2)])
def test_a_tuple_of_two_seeds_is_not_a_pair(first, second):
    seeds = request((first, second)).arguments["seeds"]
    assert [seed.url for seed in seeds] == ["https://a.test/", "https://b.test/"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"max_page": 5}, "did you mean max_pages"),
        ({"colour": 5}, "colour is not an option"),
        ({"delay": -1}, "^delay: .* 0 or more"),
        ({"max_pages": 1.5}, "^max_pages: .* whole number"),
        ({"scope": "world"}, "one of host"),
        ({"include": "("}, "^include: "),
        ({"include": {"a": "b"}}, "takes no dict"),
        ({"header": {"A": None}}, "needs a str"),
        ({"header": {"A": "hunter2\r\nB: c"}}, "one line each"),
        ({"user": "hunter2"}, "USER:PASSWORD"),
        ({"dir": None}, "give a path"),
        ({"demo": True}, "its own seed"),
        ({"config": "absent.yaml"}, "absent.yaml"),
        ({"settings": ["a=b"]}, "must be a dict"),
        ({"settings": {"fetcher.server.dely": 1}}, "did you mean fetcher.server.delay"),
        ({"settings": {"mine": object()}}, "mine must be a JSON value"),
        ({"settings": {"frontierbolt.fetcher.headers": "Authorization: hunter2"}}, "use header="),
        ({"seeds": "ftp://a.test/"}, "ftp://a.test/"),
        ({"seeds": ["a.test", float("nan")]}, "seed 2 is of type float"),
        ({"seeds": __file__}, "as a Path"),
        ({"seeds": {"a.test": {"when": object()}}}, "https://a.test/: its data is not JSON"),
        ({"fetcher": local_class()}, "fetcher must be a subclass of .*FetcherBolt"),
        ({"parser": print}, "parser must be a subclass of .*ParserBolt"),
        ({"extract": dict}, r"extract must be a function that takes \(page\)"),
        ({"follow": asyncio.sleep}, r"follow .* \(url, page\), and is not async"),
        ({"extract": Awaited()}, "extract .* is not async"),
        ({"discover": ["/a"]}, "discover must be a function"),
        ({"indexer": lambda records: None}, r"indexer .* \(records, gone\)"),
        ({"extract": lambda page, lock=LOCK: {}}, r"extract .*cannot pickle '_thread.lock'"),
        ({"parser": "__main__:Mine"}, "main script or a notebook"),
    ],
)
def test_a_wrong_argument_raises_in_the_call(tmp_path, arguments, complaint):
    with pytest.raises(SettingsError, match=complaint) as raised:
        frontierbolt.crawl(**{"seeds": "http://a.test/"} | arguments)
    assert "hunter2" not in str(raised.value)
    assert not any(tmp_path.iterdir())


def test_a_class_that_workers_cannot_import_raises_before_the_folder_is_made(tmp_path, url):
    parser = type("Mine", (ParserBolt,), {"__module__": "only_in_memory"})
    before = psutil.Process().children()
    crawl = frontierbolt.crawl(url, parser=parser)
    with pytest.raises(SettingsError, match="No module named 'only_in_memory'"), crawl:
        pass
    assert not any(tmp_path.iterdir())
    assert psutil.Process().children() == before


@pytest.mark.slow
def test_a_module_that_crawls_as_it_is_imported_does_not_start_itself_for_ever(url):
    Path("mine.py").write_text(
        "import frontierbolt.bolts\n"
        "class Mine(frontierbolt.bolts.ParserBolt): pass\n"
        "print('imported')\n"
        f"with frontierbolt.crawl({url!r}, parser='mine:Mine'): pass\n"
    )
    result = subprocess.run([sys.executable, "mine.py"], capture_output=True, text=True)
    assert "calls crawl() when it is imported" in result.stderr
    assert result.stdout == "imported\n"


@pytest.mark.slow
def test_a_folder_in_use_raises_and_gets_no_position(url):
    with CrawlFolder.claim(Path("crawl")) as folder:
        with pytest.raises(FrontierboltError, match="in use"), frontierbolt.crawl(url):
            pass
        assert not folder.reader_position.exists()


@pytest.mark.parametrize(
    ("message", "worded"),
    [
        ("give a URL or --seeds FILE, or try --demo", "give a URL or seeds=FILE, or try demo=True"),
        ("--refresh does it: leave out --retry", "refresh=True does it: leave out retry=True"),
        ("at --max-pages-per-host. Raise it", "at max_pages_per_host=. Raise it"),
        ("again:\n  --user USER:PASSWORD for x", "again:\n  user=USER:PASSWORD for x"),
        ("use --set a.b=false", "use settings={'a.b': False}"),
        ("run `stop --dir x`, or use --dir", "run `stop --dir x`, or use dir="),
        ("to go on: frontierbolt crawl --dir x", None),
        ("http://a.test/--delay and '--delay' and --colour", None),
    ],
)
def test_a_message_names_arguments_and_keeps_commands(message, worded):
    assert with_argument_names(message) == (worded or message)


def test_an_error_from_the_crawls_process_names_arguments():
    with pytest.raises(SettingsError, match=r"seeds=FILE, or try demo=True$"), frontierbolt.crawl():
        pass
    with pytest.raises(FrontierboltError, match=r"another folder with dir=$"):
        frontierbolt.read_pages("absent")


def test_iterating_without_a_block_raises(url):
    with pytest.raises(FrontierboltError, match=r"with frontierbolt\.crawl"):
        frontierbolt.crawl(url).add(url)
    with pytest.raises(FrontierboltError, match=r"with frontierbolt\.crawl"):
        list(frontierbolt.crawl(url))


def test_read_pages_gives_the_latest_records():
    later = record("http://a.test/", title="New", fetched_at="2031-01-01T00:00:00.000Z")
    make_folder(Path("site"), [record("http://a.test/"), record("http://b.test/"), later])
    assert list(frontierbolt.read_pages("site")) == [record("http://b.test/"), later]
    with pytest.raises(FrontierboltError, match="no crawl in absent"):
        frontierbolt.read_pages("absent")
