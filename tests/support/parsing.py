"""Fetcher tuples for the parser's tests, and the public files that some of them read."""

import base64
from pathlib import Path

import pytest

from frontierbolt.crashes.guard import Guard
from frontierbolt.parse.hooks import PageHooks
from frontierbolt.parse.reader import PageReader
from frontierbolt.records.sink import SinkGroup

PUBLIC_DATA = Path(__file__).parents[3] / "shared" / "data"
needs_public_data = pytest.mark.skipif(
    not PUBLIC_DATA.is_dir(), reason="crawler-commons' test files are not in ../shared/data"
)

FIELDS = ["url", "content", "metadata", "status"]
SITE = "http://site.test"


def fetch(content="", url=f"{SITE}/page", status="FETCHED", metadata=None, kind="text/html"):
    """The fetcher's tuple, by default for a page that is one link away from its seed."""
    body = content.encode() if isinstance(content, str) else content
    usual = {"depth": ["1"], "frontierbolt.scope": ["site.test"], "fetch.statusCode": ["200"]}
    if kind:
        usual["protocol.content-type"] = [kind]
    return [url, base64.b64encode(body).decode(), usual | (metadata or {}), status]


def read(*args, conf=None, **options):
    hooks = {name: options.pop(name) for name in PageHooks._fields if name in options}
    return PageReader(conf or {}, PageHooks(**hooks)).read(*fetch(*args, **options))


def anchors(*links):
    return "".join(f'<a href="{link}">link</a>' for link in links)


def urlset(*urls):
    entries = "".join(f"<url><loc>{url}</loc></url>" for url in urls)
    return f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>'


def sitemap_index(*urls):
    entries = "".join(f"<sitemap><loc>{url}</loc></sitemap>" for url in urls)
    return f"<sitemapindex>{entries}</sitemapindex>"


def store(results, sinks):
    """Write the final results to the sinks, and sync as the parser does. Return any outage."""
    group = SinkGroup(sinks, Guard())
    for result in results:
        if result.final:
            group.write(result)
    return group.sync()
