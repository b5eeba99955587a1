"""The commands in the guides do what those pages say."""

import csv
import json
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pyarrow.parquet
import pytest

from support.commands import COMMAND
from support.crawls import Command, records
from support.intranet import USER, Intranet
from support.sites import serve

pytestmark = [pytest.mark.slow, pytest.mark.storm]

ROOT = Path(__file__).parents[2]
TEA = """<html lang=en><title>Tea</title><nav><a href="/">Back to the shop</a></nav>
<link rel=canonical href=/products/tea>
<script type="application/ld+json">{"@type": "Product", "name": "Tea", "offers": {}}</script>
<main><h1>Green tea</h1><p>Steep it for two minutes.<p class=price>4.50</p>
<div class=gallery><img src="/leaf.png"><img src="/cup.png"></div></main>"""
PAGES = {
    "/": '<a href="/products/tea">Tea</a> <a href="/products/tea?print">Print</a>'
    ' <a href="/tags/tea">More</a>',
    "/products/tea": TEA,
    "/products/tea?print": TEA,
    "/tags/tea": "<title>Tags</title><li class=product><h2>Black</h2>"
    '<li class=product><h2>Green</h2><a href="../products/tea" class=price>4,50 €</a>',
}


@pytest.fixture
def site():
    with serve(lambda path, headers: PAGES.get(path)) as site:
        yield site


def commands(guide):
    return re.findall(r"^\$ (.*)", (ROOT / "docs" / guide).read_text(), re.MULTILINE)


def follow(guide, site, folder):
    """Run a guide's commands in one shell, and return what they print."""
    script = "\n".join(commands(guide)).replace("https://example.org", site.url)
    script = script.replace("frontierbolt crawl ", "frontierbolt crawl --delay 0 ")
    shell = ["bash", "-ec", script.replace("frontierbolt ", f"{shlex.join(COMMAND)} ")]
    result = subprocess.run(shell, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def rows(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_a_corpus(site, tmp_path):
    shown = follow("corpus.md", site, tmp_path)

    files = [path.read_text() for path in (tmp_path / "corpus").iterdir()]
    (tea,) = (text for text in files if "Steep it" in text)
    assert tea.startswith("---\n") and "# Green tea" in tea and "Back to the shop" not in tea
    table = pyarrow.parquet.read_table(tmp_path / "corpus.parquet").to_pydict()
    assert list(table) == ["url", "title", "language", "markdown"]
    assert sorted(table["url"]) == [f"{site.url}/", f"{site.url}/products/tea"]
    assert "--exclude" in shown


def test_scraping(site, tmp_path):
    follow("scraping.md", site, tmp_path)

    products = [(row["name"], row["images"]) for row in rows(tmp_path / "products.csv")]
    assert [(name, json.loads(images)) for name, images in products] == [
        ("Green tea", ["/leaf.png", "/cup.png"])
    ] * 2
    assert rows(tmp_path / "prices.csv") == [{"name": "Green tea", "price": "4.5"}]
    listing = f"{site.url}/tags/tea"
    assert rows(tmp_path / "rows.csv") == [
        {"name": "Black", "price": "", "url": "", "page_url": listing},
        {"name": "Green", "price": "4.5", "url": f"{site.url}/products/tea", "page_url": listing},
    ]
    offers = (tmp_path / "offers.jsonl").read_text().splitlines()
    assert [*map(json.loads, offers)] == [{"@type": "Product", "name": "Tea", "offers": {}}] * 2
    assert set(site.visits().values()) == {1}


def test_a_site_behind_a_login(tmp_path):
    with Intranet() as site:
        site.write_cookies(tmp_path / "cookies.txt")
        follow("login.md", site, tmp_path)

    for folder, user in ("crawl", "me"), ("members", USER):
        texts = {record["url"]: record["text"] for record in records(tmp_path / folder)}
        assert texts[f"{site.url}/page/1/"] == f"For {user}"
    assert not site.requests["GET", "/logout/"]


def test_your_own_topology(site, tmp_path, embedded_frontier):
    project = shutil.copytree(ROOT / "examples/own-fetcher", tmp_path / "project")
    (project / "seeds.txt").write_text(f"{site.url}/\n")
    inject, run = (
        shlex.split(line.replace("localhost:7071", embedded_frontier.address))[1:]
        for line in commands("own-topology.md")
    )

    with Command(*inject, cwd=project) as command:
        command.finish()
    with Command(*run, cwd=project) as command:
        command.until(lambda: len(site.visits()) == len(PAGES), "every page")
        command.process.send_signal(signal.SIGINT)
        command.finish(130)

    assert set(site.visits()) == {site.url + path for path in PAGES}
