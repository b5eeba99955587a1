"""A crawl on real Storm that meets pages that kill its process."""

from pathlib import Path

import pytest

from support.crawls import records, run
from support.parsing import anchors
from support.sites import serve

pytestmark = [pytest.mark.storm, pytest.mark.slow]

TESTS = Path(__file__).parents[1]


def test_each_page_that_kills_the_process_is_an_error_and_the_crawl_goes_on(tmp_path):
    good, bad = [f"/{n}" for n in range(22)], ["/exit-in-extract", "/segfault-in-extract"]
    flags = "--dir", tmp_path, "--delay", 0, "--parser", "support.deadly:DeadlyParser"
    with serve(lambda path, headers: None if "." in path else anchors(*good, *bad)) as site:
        result = run("crawl", f"{site.url}/0", *flags, cwd=TESTS)

    causes = {r["url"].removeprefix(site.url): r.get("cause") for r in records(tmp_path)}
    assert causes == dict.fromkeys(good) | dict.fromkeys(bad, "crash")
    assert result.err.count("The topology died") == 4 + 2
    assert "Segmentation fault" in result.err
    assert not (tmp_path / ".crashes").exists()  # so `--retry` tries them again
