"""`crawl` on a site with a trap: it ends, says what it cut, and can be told to go on."""

import re
import shlex

import pytest

from support.crawls import run
from support.sites import serve
from support.traps import Calendar, link


@pytest.mark.storm
@pytest.mark.slow
def test_a_calendar_is_cut_and_can_be_allowed(tmp_path):
    calendar = Calendar("/cal?month={y}-{m:02}")

    def answer(path, headers):
        return calendar(path) + link("/about?utm_source=menu&ref=top")

    with serve(answer) as site:
        flags = ["--dir", tmp_path, "--delay", 0, "--strip-param", "ref"]
        summary = run("crawl", site.url, *flags).out
        first = site.visits()
        assert {site.url + path for path in calendar.real} <= first.keys()
        assert len(first) < 300
        assert not any("/about?" in url for url in first)
        family = site.url.removeprefix("http://") + "/cal?month=*"
        assert f"{family} brought nothing new: 2 links dropped" in summary

        tracked = f"{site.url}/about?gclid=1&ref=2"
        assert "Fetched." in run("status", tracked, "--dir", tmp_path).out
        year, month = map(int, max(url for url in first if "month=" in url)[-7:].split("-"))
        cut = f"{site.url}/cal?month={year + month // 12}-{month % 12 + 1:02}"
        assert f"allow={family}" in run("status", cut, "--dir", tmp_path).out

        command = re.search(r"frontierbolt (crawl --set .*)", summary)[1]
        run(*shlex.split(command), "--max-pages", 20)
        second = site.visits() - first
        assert cut in second
        assert len(second) == 20
        assert not second.keys() & first.keys()
