"""`frontierbolt.crawl` until Storm would start, and `read_pages`."""

import inspect
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import frontierbolt
from frontierbolt import FrontierboltError, SettingsError
from frontierbolt.api.arguments import make_request
from frontierbolt.bolts import ParserBolt
from frontierbolt.cli.crawl import command
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.options import SETTING_KEYS
from support.commands import dead_address, make_folder, record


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


def local_class():
    class Local(ParserBolt):
        pass

    return Local


def test_every_flag_is_an_option():
    flags = {option.opts[0].removeprefix("--").replace("-", "_") for option in command.params[1:]}
    keywords = {*inspect.signature(frontierbolt.crawl).parameters, *SETTING_KEYS}
    assert flags - {"set"} == keywords - {"settings", "progress", "options"}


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
    assert request("http://a.test/").arguments["urls"] == ["http://a.test/"]
    both = request(iter(["a.test", Path("-")])).arguments
    assert (both["urls"], both["seed_files"]) == (["a.test"], [str(tmp_path / "-")])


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
        ({"settings": {"frontierbolt.fetcher.headers": "Authorization: hunter2"}}, "--header"),
        ({"seeds": "ftp://a.test/"}, "ftp://a.test/"),
        ({"seeds": ["a.test", float("nan")]}, "seed 2 is of type float"),
        ({"seeds": __file__}, "as a Path"),
        ({"parser": local_class()}, "defined in a function"),
        ({"fetcher": type("Mine", (), {"__module__": "__main__"})}, "main script or a notebook"),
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


def test_iterating_without_a_block_raises(url):
    with pytest.raises(FrontierboltError, match=r"with frontierbolt\.crawl"):
        list(frontierbolt.crawl(url))


def test_read_pages_gives_the_latest_records():
    later = record("http://a.test/", title="New", fetched_at="2031-01-01T00:00:00.000Z")
    make_folder(Path("site"), [record("http://a.test/"), record("http://b.test/"), later])
    assert list(frontierbolt.read_pages("site")) == [record("http://b.test/"), later]
    with pytest.raises(FrontierboltError, match="no crawl in absent"):
        frontierbolt.read_pages("absent")
