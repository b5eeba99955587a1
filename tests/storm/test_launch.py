"""Local mode on a Storm whose private members have changed."""

import zipfile

import pytest

from frontierbolt.storm.local.cache import cache_dir
from frontierbolt.storm.local.jars import storm_jars
from frontierbolt.storm.local.java import find_java
from support.crawls import records, run
from support.sites import Tree, serve

pytestmark = [pytest.mark.storm, pytest.mark.slow]


def renamed(jar, class_file, name, folder):
    """A copy of the jar in which one class has another name for its private member."""
    constant = len(name).to_bytes(2) + name.encode()
    with zipfile.ZipFile(jar) as source, zipfile.ZipFile(folder / jar.name, "w") as copy:
        for entry in source.namelist():
            data = source.read(entry)
            if entry == class_file:
                assert constant in data
                data = data.replace(constant, constant[:-1] + b"_")
            copy.writestr(entry, data)
    return folder / jar.name


@pytest.mark.parametrize(
    ("class_name", "member"),
    [("nimbus/Nimbus", "mkAssignments"), ("supervisor/ReadClusterState", "launcher")],
    ids=["method", "field"],
)
def test_a_crawl_runs_on_a_storm_that_lacks_a_private_member(
    tmp_path, monkeypatch, class_name, member
):
    (server,) = [jar for jar in storm_jars() if jar.name.startswith("storm-server")]
    changed = renamed(server, f"org/apache/storm/daemon/{class_name}.class", member, tmp_path)
    listings = {path.name: path.read_text() for path in cache_dir().glob("*.txt")}
    monkeypatch.setenv("JAVA_HOME", str(find_java().path.parents[1]))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    cache_dir().mkdir(parents=True, exist_ok=True)
    for name, listing in listings.items():
        (cache_dir() / name).write_text(listing.replace(str(server), str(changed)))

    tree = Tree(10)
    with serve(tree) as site:
        crawl = run("crawl", f"{site.url}/0", "--delay", 0, cwd=tmp_path)
    assert "will take a few seconds longer" in crawl.err
    assert {record["url"] for record in records(tmp_path / "crawl")} == tree.urls(site)
