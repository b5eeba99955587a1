"""Debian's manuals on real Storm, against what wget reaches."""

import html
import re
from collections import Counter
from urllib.parse import unquote, urljoin

import pytest

from support.crawls import records, run
from support.sites import MANUALS, serve_manual, wget_reaches

pytestmark = pytest.mark.slow

# What wget fetches to display a page, as opposed to what the page links to.
REQUISITE = re.compile(
    r"""<(?:img|script|link|input|object|embed)\b[^>]*?\b(?:src|href|data)=["']?([^"'\s>#]+)"""
    r"""|url\(["']?([^"')]+)|@import\s+["']([^"']+)""",
    re.IGNORECASE,
)


def crawl_and_compare(package, folder):
    """Returns the records by path, having checked every difference from wget."""
    with serve_manual(package) as server:
        theirs = {unquote(url): code for url, code in wget_reaches(server, "/index.html").items()}
        run("crawl", f"{server.url}/index.html", "--dir", folder, "--delay", 0)
        visits = server.visits()
    lines = records(folder)
    assert Counter(line["url"] for line in lines) == visits
    assert set(visits.values()) == {1}
    ours = {unquote(line["url"]): line for line in lines}

    requisites = set()
    for url in theirs:
        file = MANUALS[package] / url.removeprefix(f"{server.url}/").partition("?")[0]
        if file.suffix in (".html", ".css") and file.is_file():
            for groups in REQUISITE.findall(file.read_text("latin-1")):
                requisites.add(unquote(urljoin(url, html.unescape("".join(groups)))))
    only_theirs = theirs.keys() - ours.keys()
    # To a browser a backslash is a slash. wget sends it as it stands, and gets a 404.
    misread = {url for url in only_theirs if "\\" in url and theirs[url] == 404}
    assert only_theirs - requisites - misread == set()
    assert not any(url.endswith(".html") for url in only_theirs if theirs[url] == 200)
    assert ours.keys() - theirs.keys() == {url.replace("/\\", "/") for url in misread} - {*theirs}
    for url in ours.keys() & theirs.keys():
        line = ours[url]
        assert line["http_status"] == theirs[url], url
        assert line["status"] == {200: "FETCHED", 301: "REDIRECTION", 404: "ERROR"}[theirs[url]]
    return {url.removeprefix(f"{server.url}/"): line for url, line in ours.items()}


def test_python(tmp_path):
    pages = crawl_and_compare("python3.11-doc", tmp_path)
    assert len(pages) > 500


def test_sqlite(tmp_path):
    pages = crawl_and_compare("sqlite3-doc", tmp_path)
    assert len(pages) > 700


def test_apache_and_its_charsets(tmp_path):
    pages = crawl_and_compare("apache2-doc", tmp_path)
    beyond_ascii = Counter()
    for path, line in pages.items():
        if line["title"] is None:
            continue
        source = (MANUALS["apache2-doc"] / path / ("index.html" * path.endswith("/"))).read_bytes()
        charset = re.search(rb"charset=([\w-]+)", source)[1].decode().upper()
        title = re.search(rb"<title>(.*?)</title>", source, re.DOTALL)[1]
        assert line["title"] == " ".join(html.unescape(title.decode(charset)).split()), path
        beyond_ascii[charset] += not line["title"].isascii()
    assert all(beyond_ascii[charset] for charset in ("EUC-KR", "ISO-8859-1", "UTF-8"))
