"""docs/crawling.md says what the command does."""

import re
import shlex
from pathlib import Path

import pytest

from frontierbolt.cli.crawl import command
from frontierbolt.runner.options import SETTING_KEYS
from support.crawls import Command, lines_written, records
from support.sites import Tree, serve

MANUAL = (Path(__file__).parents[2] / "docs" / "crawling.md").read_text()


def test_every_flag_is_listed_with_its_setting():
    rows = re.findall(r"^\| (.*`--.*) \| (.*) \|$", MANUAL, re.MULTILINE)
    for option in command.params[1:]:
        (settings,) = (settings for flags, settings in rows if f"`{option.opts[0]}`" in flags)
        assert SETTING_KEYS.get(option.name, "") in settings


@pytest.mark.slow
@pytest.mark.storm
@pytest.mark.timeout(900)
def test_the_examples_run(tmp_path):
    tree = Tree(30)

    def answer(path, headers):
        home = '<h1>Home</h1><a href="/0">tree</a> <a href="/docs/">docs</a>'
        return {"/": home, "/docs/": "<title>Docs</title>"}.get(path) or tree(path, headers)

    (tmp_path / "headings.py").write_text(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1])
    with serve(answer) as site:
        (tmp_path / "seeds.csv").write_text(f"name,url\nHome,{site.url}/\n")
        for line in re.findall(r"^\$ frontierbolt (.*)", MANUAL, re.MULTILINE):
            words = shlex.split(line.replace("https://example.org", site.url))
            with Command(*words, "--delay", 0, cwd=tmp_path) as crawl:
                if "--continuous" in words:
                    folder = tmp_path / words[words.index("--dir") + 1]
                    crawl.until(lambda folder=folder: lines_written(folder) == 32, "every page")
                    crawl.process.terminate()
                crawl.finish(130 if "--continuous" in words else 0)

    assert len(records(tmp_path / "crawl")) == 32
    assert [record["url"] for record in records(tmp_path / "docs")] == [
        f"{site.url}/",
        f"{site.url}/docs/",
    ]
    assert records(tmp_path / "headings")[0]["headings"] == ["Home"]
