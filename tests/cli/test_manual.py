"""Runs every example in docs/commands.md around one real crawl."""

import csv
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from support.commands import COMMAND, run
from support.sites import serve

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
EXAMPLE = re.compile(r"```sh\n(.*?)```\n(?:```text\n(.*?)```)?", re.DOTALL)
SITE = {
    "/": '<a href="/old-menu">Menu</a> <a href="https://social.example/shop">Follow us</a>',
    "/about": '<title>=About</title><a href="/old-menu">Menu</a>',
}


def words(text):
    return text.split()


@pytest.mark.storm
@pytest.mark.slow
def test_the_examples(tmp_path, embedded_frontier):
    shutil.copy(Path(__file__).parents[1] / "settings" / "crawler-conf.yaml", tmp_path)
    (tmp_path / "urlfilters.json").write_text('{"org.apache.stormcrawler.filtering.URLFilters":[]}')
    with serve(lambda path, headers: SITE.get(path)) as site:

        def here(text):
            text = text.replace("https://example.org", site.url).replace("example.org", "127.0.0.1")
            return text.replace("frontier.example:7071", embedded_frontier.address)

        def check(commands, expected):
            script = here(commands).replace("frontierbolt ", f"{shlex.join(COMMAND)} ")
            shell = ["bash", "-eo", "pipefail", "-c", script]
            result = subprocess.run(shell, cwd=tmp_path, capture_output=True, text=True)
            assert result.returncode == 0, result.stderr
            if expected:
                assert words(result.stderr + result.stdout) == words(here(expected))
            return result.stdout

        seeds = f"Name;Website\nHome;{site.url}\nAbout;{site.url}/about\nMenu;ask the shop\n"
        (tmp_path / "seeds.csv").write_text(seeds)
        seeding, *looking = EXAMPLE.findall(PAGE.read_text())
        check(*seeding)
        # A Java crawl's settings, but for those that would slow this one down or keep it going.
        quick = "--delay", "0", "--set", "fetchInterval.default=-1"
        run("crawl", "--config", "crawler-conf.yaml", *quick, cwd=tmp_path)
        shown = "".join(check(*example) for example in looking)

    assert site.requests[-1].headers["User-Agent"].startswith("menu-bot/1.10")
    assert re.search(rf"{site.url}/old-menu,ERROR,404,.*,{site.url}/about\n", shown)
    with (tmp_path / "pages.csv").open(encoding="utf-8-sig") as file:
        assert "'=About" in [row["title"] for row in csv.DictReader(file)]
    assert run("list", "--dir", tmp_path / "home").stdout == run("list", cwd=tmp_path).stdout != ""
