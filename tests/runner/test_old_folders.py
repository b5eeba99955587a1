"""Every release must open and resume the folders of those before it. Never remake a fixture."""

import json
import shutil
from pathlib import Path

import pytest

from support.crawls import records, run
from support.sites import Tree, serve

PORT = 18571  # in the URLs that the folder holds


@pytest.mark.storm
def test_a_folder_of_format_1_opens_and_resumes(tmp_path):
    """It has seven of twelve pages, from `crawl --delay 0 --max-pages 7 --exclude '/11$'`."""
    folder = shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "crawl")
    stats = json.loads(run("stats", "--json", cwd=tmp_path).out)
    assert (stats["completed"], stats["scheduled"]) == (7, 4)
    before = {record["url"] for record in records(folder)}
    with next((folder / "pages").iterdir()).open("a") as file:
        file.write('{"url": "a line that a kill left torn')

    tree = Tree(12)
    with serve(tree, port=PORT) as site:
        run("crawl", cwd=tmp_path)

    wanted = tree.urls(site) - {f"{site.url}/11"}
    assert site.visits() == dict.fromkeys(wanted - before, 1)
    assert sorted(record["url"] for record in records(folder)) == sorted(wanted)
    assert len(run("export", cwd=tmp_path).out.splitlines()) == len(wanted)
