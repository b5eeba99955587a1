"""A command that a message suggests reaches the crawl that the user named."""

from pathlib import Path

import pytest

from frontierbolt.runner.target import Target
from frontierbolt.settings.layers import Layer
from support.commands import at, run

URL = "http://a.test/"


@pytest.mark.parametrize(
    ("directory", "given", "flags"),
    [
        ("crawl", {}, ""),
        ("x", {"urlfrontier.crawlid": "c"}, "--dir x --crawl-id c"),
        ("crawl", {"urlfrontier.address": ["a:1", "b:2"]}, "--dir crawl --frontier a:1,b:2"),
        (None, {"urlfrontier.host": "a"}, "--frontier a:7071"),
    ],
)
def test_the_flags_of_a_target(directory, given, flags):
    assert Target(directory and Path(directory), [Layer("", given)]).flags == flags.split()


def test_a_hint_has_the_folder(tmp_path):
    run("inject", URL, "--dir", "my x", cwd=tmp_path)
    shown = run("status", URL, "--dir", "my x", cwd=tmp_path).stdout
    assert "`frontierbolt crawl --dir 'my x'` resumes it" in shown


def test_a_hint_has_the_frontier_and_the_crawl(embedded_frontier):
    flags = at(embedded_frontier)
    run("pause", *flags)
    try:
        assert f"`frontierbolt resume {' '.join(flags)}`" in run("stats", *flags).stdout
    finally:
        run("resume", *flags)
