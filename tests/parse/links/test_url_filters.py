"""StormCrawler's URL filters: what they do to links, and how their files are found."""

import json
import re

import pytest

from frontierbolt.errors import SettingsError
from frontierbolt.parse.links.url_filters import UrlFilters
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.settings.files import read_config_file
from support.commands import run
from support.parsing import SITE, anchors, read

KEY = "urlfilters.config.file"
PACKAGE = "org.apache.stormcrawler.filtering."
REGEX, REWRITE = "regex.RegexURLFilter", "regex.RegexURLNormalizer"
NORMALISE, HOST = "basic.BasicURLNormalizer", "host.HostURLFilter"


def write(folder, filters):
    entries = [{"class": PACKAGE + name, "params": params} for name, params in filters.items()]
    folder.mkdir(parents=True, exist_ok=True)
    (path := folder / "urlfilters.json").write_text(json.dumps({f"{PACKAGE}URLFilters": entries}))
    return str(path)


def rewrite(pattern, substitution):
    return {"urlNormalizers": [{"pattern": pattern, "substitution": substitution}]}


@pytest.mark.parametrize(
    ("name", "params", "link", "result"),
    [
        ("basic.BasicURLFilter", {}, "/a/b/a", "/a/b/a"),
        ("basic.BasicURLFilter", {}, "/a/b/a/a", None),
        ("basic.BasicURLFilter", {"maxLength": "20"}, "/long", None),
        (NORMALISE, {}, "/a&b=1&c=2", "/a?b=1&c=2"),
        (NORMALISE, {}, "/a?z=1&b=2", "/a?z=1&b=2"),
        (NORMALISE, {"removeHashes": True}, f"/a?z=%E9%20&s={'f' * 32}&b", "/a?b&z=%E9+"),
        (NORMALISE, {"queryElementsToRemove": ["s"]}, "/a;s=1;v=2", "/a?v=2"),
        (REGEX, {"urlFilters": ["+keep", r"-(?i)\.zip\z", "+."]}, "/keep.zip", "/keep.zip"),
        (REGEX, {"urlFilters": ["+keep", r"-(?i)\.zip\z", "+."]}, "/a.ZIP", None),
        (REGEX, {"urlFilters": [r"-/\p{Upper}$", "+."]}, "/A", None),
        (REGEX, {"urlFilters": ["-/[a-z&&[^b]]$", "+."]}, "/a", None),
        (REGEX, {"urlFilters": ["-/[a-z&&[^b]]$", "+."]}, "/b", "/b"),
        (REGEX, {"urlFilters": ["-/[+--]$", "+."]}, "/,", None),
        (REGEX, {"urlFilters": ["-/((?i)a)b", "+."]}, "/Ab", None),
        (REGEX, {"urlFilters": ["-/((?i)a)b", "+."]}, "/AB", "/AB"),
        (REGEX, {"urlFilters": [r"+\Qa.b\E"]}, "/axb", None),
        (REWRITE, rewrite(r"/(?<n>\d+)/(\w)$", r"/$2\?n=${n}"), "/17/a", "/a?n=17"),
    ],
)
def test_a_filter_keeps_rewrites_or_drops_a_link(tmp_path, name, params, link, result):
    filters = UrlFilters(write(tmp_path, {name: params}))
    assert filters.apply(SITE + link, f"{SITE}/") == (result and SITE + result)


def test_hosts_and_domains(tmp_path):
    links = ["http://a.example.org/x", "http://b.example.org/", "http://example.com/"]
    for name, kept in ("ignoreOutsideHost", 1), ("ignoreOutsideDomain", 2):
        filters = UrlFilters(write(tmp_path, {HOST: {name: True}}))
        assert [url for url in links if filters.apply(url, links[0])] == links[:kept]


def test_depth(tmp_path):
    conf = {KEY: write(tmp_path, {"depth.MaxDepthFilter": {"maxDepth": 1}})}
    assert read(anchors("/a"), conf=conf).page.record["dropped"] == {"depth": [f"{SITE}/a"]}
    assert read(anchors("/a"), conf=conf, metadata={"max.depth": ["2"]}).followed


@pytest.mark.parametrize("place", [".", "src/main/resources"])
def test_a_project_is_read_from_any_folder(tmp_path, place):
    others = {"basic.SelfURLFilter": None, "sitemap.SitemapFilter": None}
    write(folder := tmp_path / place, {REWRITE: {}, REGEX: {}} | others)
    rules = "# no archives\r\n\r\n-\\.zip$ \r\n+.\r\n"
    (folder / "default-regex-filters.txt").write_bytes(rules.encode("utf-8-sig"))
    (folder / "default-regex-normalizers.xml").write_text(
        '<?xml version="1.0"?><regex-normalize><!-- a comment -->'
        "<regex><pattern>index\\.html$</pattern><substitution/></regex></regex-normalize>"
    )
    (tmp_path / "conf.yaml").write_text(f"config:\n  {KEY}: urlfilters.json\n")
    conf = read_config_file(tmp_path / "conf.yaml").values

    result = read(anchors("/a.zip", "/b/index.html"), conf=conf)
    assert list(result.followed) == [f"{SITE}/b/"]
    assert result.page.record["dropped"] == {"url_filter": [f"{SITE}/a.zip"]}
    assert not read(status="REDIRECTION", metadata={"_redirTo": ["/a.zip"]}, conf=conf).followed


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("regex.FastURLFilter", {}, "regex.FastURLFilter: this class is not supported"),
        (REGEX, {"regexFilterFile": "mine.txt"}, "cannot find mine.txt"),
        (REWRITE, {}, "cannot find default-regex-normalizers.xml"),
        (REGEX, {"urlFilters": ["+.", "zip"]}, "line 2: a rule must start with + or -"),
        (REGEX, {"urlFilters": [r"-\p{javaLowerCase}"]}, "unknown property"),
        (REWRITE, rewrite("a", "$1"), "the substitution $1"),
        ("depth.MaxDepthFilter", {"maxDepth": "deep"}, "maxDepth"),
    ],
)
def test_a_filter_that_cannot_be_applied_stops_the_parser(tmp_path, name, params, message):
    with pytest.raises(SettingsError, match=re.escape(message)):
        read(conf={KEY: write(tmp_path, {name: params})})


def test_crawl_names_a_missing_file_before_it_makes_a_folder(tmp_path):
    flags = ["--dir", tmp_path / "crawl", "--set", f"{KEY}=absent.json"]
    assert "cannot find absent.json" in run("crawl", "--demo", *flags, code=2).stderr
    assert not (tmp_path / "crawl").exists()


def test_a_folder_that_saved_the_setting_while_it_was_ignored_still_ignores_it(tmp_path):
    settings = {KEY: "urlfilters.json", "fetcher.server.delay": 2}
    (tmp_path / "crawl.json").write_text(json.dumps({"format": 1, "settings": settings}))
    folder = CrawlFolder(tmp_path)
    assert folder.saved_settings() == {"fetcher.server.delay": 2}
    folder.save_settings(settings)
    assert folder.saved_settings() == settings
