"""`submit` and `stop`, up to the cluster's door. tests/cluster/test_submit.py goes through it."""

import io
import json
import os
import subprocess
import sys
import time
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from frontierbolt.embedded import EmbeddedFrontier
from frontierbolt.runner.cluster.deployment import Deployment
from frontierbolt.runner.folder import CrawlFolder
from support.commands import dead_address, json_lines, make_folder, record, run, running
from support.frontiers import connect
from support.nimbus import FAILURE, FakeNimbus

DONE, WAITING, SEED = (f"http://a.test/{name}" for name in ("done", "waiting", "seed"))
SECRET = "s3cr3t-" + "0123"  # in two parts, so that no source file holds it
HOOKS = """
from frontierbolt.bolts import ParserBolt

class Parser(ParserBolt):
    def extract(self, page):
        import iniconfig, mine.helper
"""
FILTERS = {
    "org.apache.stormcrawler.filtering.URLFilters": [
        {
            "class": "org.apache.stormcrawler.filtering.regex.RegexURLFilter",
            "params": {"regexFilterFile": "rules/regex.txt"},
        }
    ]
}


def tried_folder(home):
    """A folder in which a one-off crawl has fetched one page, and has another waiting."""
    folder = make_folder(home / "crawl", [record(DONE)], {"frontierbolt.markdown": True})
    with (
        EmbeddedFrontier(folder / "frontier.db") as server,
        connect(server.address, "DEFAULT") as c,
    ):
        c.discover(WAITING, metadata={"tag": ["kept"]})
    done = {"known": {"info": {"url": DONE, "key": "a.test", "crawlID": "DEFAULT"}}}
    run("inject", "-", stdin=json.dumps(done), cwd=home)
    return folder


def flags(nimbus, frontier, home):
    return "--nimbus", nimbus.address, "--frontier", frontier.address, "--pages", home / "shared"


@pytest.fixture
def nimbus():
    with FakeNimbus() as fake:
        yield fake


def test_everything_that_cannot_work_is_named_at_once(tmp_path):
    make_folder(tmp_path / "crawl", settings={"frontierbolt.max.pages": 50})
    wrong = "--frontier", "localhost", "--user", f"me:{SECRET}", "--nimbus", "nimbus.test"
    wrong += "--set", "frontierbolt.crawl.keep.visits=1"
    refusal = run("submit", SEED, *wrong, cwd=tmp_path, code=2).stderr
    for name in "--pages", "--max-pages 50", "localhost:7071", "keep.visits", "basicauth.password":
        assert name in refusal
    assert SECRET not in refusal
    assert CrawlFolder(tmp_path / "crawl").saved_settings() == {"frontierbolt.max.pages": 50}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--set", "fetcher.server.dealy=1"], "did you mean fetcher.server.delay"),
        (["--platform", "windows"], "such as linux-x86_64-py3.12"),
        (["--retry"], "requeue --errors"),
    ],
)
def test_wrong_usage(tmp_path, arguments, words):
    assert words in run("submit", SEED, *arguments, cwd=tmp_path, code=2).stderr
    assert not (tmp_path / "crawl").exists()


@pytest.mark.slow
def test_a_cluster_that_cannot_take_the_crawl(tmp_path, nimbus, embedded_frontier):
    def refusal(*more):
        arguments = *flags(nimbus, embedded_frontier, tmp_path), *more
        return run("submit", SEED, *arguments, cwd=tmp_path, code=1).stderr

    with dead_address() as address:
        assert f"cannot reach Nimbus at {address}" in refusal("--nimbus", address)
    assert "2 of the cluster's 2 slots are free" in refusal("--workers", 3)
    nimbus.configs["crawl"] = {"urlfrontier.address": embedded_frontier.address}
    assert "did not submit" in refusal()
    assert "crawl already works on the crawl 'DEFAULT'" in refusal("--name", "other")
    assert not (tmp_path / "crawl").exists()


def test_stop_leaves_another_topology_of_the_same_name_alone(tmp_path, nimbus):
    folder = CrawlFolder(make_folder(tmp_path / "crawl"))
    Deployment(nimbus.address, "crawl", "ours").save(folder)
    nimbus.configs["crawl"] = {}
    assert "frontierbolt stop" in run("crawl", cwd=tmp_path, code=1).stderr
    assert "has no topology" in run("stop", cwd=tmp_path).stdout
    assert "crawl" in nimbus.configs
    assert Deployment.of(folder) is None


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    """A submission that is killed as Nimbus takes it, and is then repeated."""
    home = tmp_path_factory.mktemp("operator")
    tried_folder(home)
    files = {
        "mine/__init__.py": "",
        "mine/hooks.py": HOOKS,
        "mine/helper.py": "import beside",
        "mine/.env": SECRET,
        "mine/secrets.yaml": f"http.custom.headers: ['X-Key: {SECRET}']",
        "beside.py": "",
        "unused.py": "",
        "urlfilters.json": json.dumps(FILTERS),
        "rules/regex.txt": "-private\n+.",
    }
    for name, text in files.items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(text)
    with FakeNimbus() as nimbus, EmbeddedFrontier(home / "big.db") as frontier:
        arguments = "submit", SEED, *flags(nimbus, frontier, home), "--continuous"
        arguments += "--parser", "mine.hooks:Parser", "--workers", 2
        arguments += "--each", "li", "--field", "price=b::number", "--json-ld"
        arguments += "--set", "frontierbolt.secrets.file=mine/secrets.yaml"
        arguments += "--set", "urlfilters.config.file=urlfilters.json"
        with running(*arguments, cwd=home) as process:
            nimbus.on_submit = process.kill
            assert process.wait(120) < 0, process.stderr.read()
        nimbus.on_submit = lambda: None
        stderr = run(*arguments, cwd=home, code=1).stderr
        with zipfile.ZipFile(io.BytesIO(nimbus.jar)) as jar:
            jar.extractall(home / "worker")
        yield SimpleNamespace(
            home=home, nimbus=nimbus, stderr=stderr, resources=home / "worker/resources"
        )


@pytest.mark.slow
def test_a_topology_that_fails_is_reported_and_removed(sent):
    assert f"fetcher on w1: java.lang.RuntimeException: {FAILURE}" in sent.stderr
    assert "Any.java" not in sent.stderr
    assert not sent.nimbus.configs
    assert Deployment.of(CrawlFolder(sent.home / "crawl")) is None


@pytest.mark.slow
def test_the_folder_points_to_the_copies(sent):
    (sent.home / "crawl/frontier.db").unlink()
    (sent.home / "crawl/pages/1.jsonl").unlink()
    listed = json_lines(run("list", "--json", cwd=sent.home).stdout)
    items = {item["known"]["info"]["url"]: item["known"] for item in listed}
    assert set(items) == {DONE, WAITING, SEED}
    assert int(items[DONE]["refetchableFromDate"]) > time.time()  # it is to be revisited
    assert items[WAITING]["info"]["metadata"]["tag"] == {"values": ["kept"]}
    assert [page["url"] for page in json_lines(run("export", cwd=sent.home).stdout)] == [DONE]
    assert "submit" not in run("config", "--changed", cwd=sent.home).stderr


@pytest.mark.slow
def test_the_config_has_the_folders_settings_and_no_secret(sent):
    config = sent.nimbus.config
    assert config["frontierbolt.markdown"] is config["frontierbolt.traps.detect"] is True
    assert "frontierbolt.revisit" not in config
    assert (config["topology.workers"], config["frontierbolt.crawl.tasks"]) == (2, 4)
    assert config["frontierbolt.login.origins"] == ["http://a.test"]
    assert SECRET not in json.dumps(config) + repr(sent.nimbus.definition)
    files = [*(sent.home / "worker").rglob("*"), *(sent.home / "crawl").rglob("*")]
    assert not [path for path in files if path.is_file() and SECRET.encode() in path.read_bytes()]


def on_the_worker(sent, code, path=None):
    """Run Python as a component's script does."""
    script = '. ./_frontierbolt/setup.sh; exec "$python" -S -c "$0"'
    return subprocess.run(
        ["/bin/sh", "-c", script, code],
        cwd=sent.resources,
        env={"PATH": path or os.pathsep.join([str(Path(sys.executable).parent), os.defpath])},
        capture_output=True,
        text=True,
    )


@pytest.mark.slow
def test_the_jar_holds_all_that_the_hooks_need(sent):
    filters = sent.nimbus.config["urlfilters.config.file"]
    result = on_the_worker(
        sent,
        "import sys, mine.hooks, trafilatura; mine.hooks.Parser.extract(None, None)\n"
        "from frontierbolt.parse.links.url_filters import UrlFilters\n"
        f"print(UrlFilters({filters!r}).apply('http://a.test/private', ''))\n"
        "print([p for p in sys.path if 'site-packages' in p])",
    )
    assert result.stdout.split() == ["None", "[]"], result.stderr
    assert not (sent.resources / "unused.py").exists()
    assert not (sent.resources / "_frontierbolt/lib/pandas").exists()
    assert sent.nimbus.config["topology.multilang.serializer"] == "frontierbolt.Serializer"
    assert (sent.home / "worker/frontierbolt/Serializer.class").exists()


@pytest.mark.slow
def test_a_worker_reads_items_with_the_config_and_the_jar(sent):
    result = on_the_worker(
        sent,
        "from frontierbolt.parse.fields.select import ContentSettings, Resolver, select_fields\n"
        f"settings, resolve = ContentSettings.read({sent.nimbus.config!r}), Resolver({SEED!r})\n"
        "print(select_fields('<li><b>$5</b>', settings, resolve, is_xhtml=False).values)",
    )
    assert result.stdout == "{'items': [{'price': 5}], 'json_ld': []}\n", result.stderr


@pytest.mark.slow
def test_a_worker_with_the_wrong_python_or_none_says_so(sent, tmp_path):
    (line,) = on_the_worker(sent, "", str(tmp_path)).stderr.splitlines()
    assert "the worker has no python3." in line
    (tmp_path / "python3").write_text("#!/bin/sh\necho linux-x86_64-py3.6")
    (tmp_path / "python3").chmod(0o755)
    (line,) = on_the_worker(sent, "", str(tmp_path)).stderr.splitlines()
    assert f"{tmp_path}/python3 on the worker is linux-x86_64-py3.6" in line


@pytest.mark.slow
def test_a_worker_that_lacks_the_shared_folder_says_so(sent):
    shared, away = sent.home / "shared", sent.home / "away"
    shared.rename(away)
    shared.mkdir()
    try:
        assert "is not the folder that `submit` sees" in on_the_worker(sent, "").stderr
    finally:
        shared.rmdir()
        away.rename(shared)
