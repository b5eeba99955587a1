"""A small document of each kind, and what must hold for any bytes that are read in its place."""

import gzip
import json
import random
import re
from typing import NamedTuple

from frontierbolt.fetch.robots import Robots
from frontierbolt.parse.hooks import PageHooks
from frontierbolt.parse.page import notes_of
from frontierbolt.parse.reader import PageReader
from frontierbolt.parse.urls import normalise
from frontierbolt.status.outcome import Kind, kind_of_url
from parse.test_pdf import lines, pdf
from support.parsing import SITE, fetch, sitemap_index

WORD = "Café"  # every page has it, and every document links to LINK if it can have links
LINK = f"{SITE}/next"

HTML = """<!DOCTYPE html><html lang=fr><meta charset="utf-8"><title>Café</title><base href="/d/">
<META name=robots content="all"><meta http-equiv=refresh content="9; url=/later">
<link rel=canonical href="//site.test/c"><script src=a.js>if (a<b) {}</script><!-- no -->
<main><h1 id=top>Café &amp; &#x74;ea</h1><a href="../next#top" rel=next>on</a>
<a href="http://[::1]:80/é?q=%C3&utm_source=x">v6</a><img src=i.png srcset="j.png 2x" alt=i>
<table><tr><th>a<td><pre><code class="language-c">b</code></pre></table><ol><li><tt>c</tt></ol>
<template shadowrootmode=open><p>d</p></template><svg><a xlink:href="s"/></svg></main>""".encode()
XHTML = """<?xml version="1.0" encoding="iso-8859-1"?><html xmlns="http://www.w3.org/1999/xhtml">
<head><meta name="a"/><title/><script/></head><body><![CDATA[Café <b>]]><br/>&nbsp;
<a href="/next"/></body></html>""".encode("latin-1")
SITEMAP = f"""<?xml version="1.0" encoding="UTF-8"?><!DOCTYPE urlset [<!ENTITY e "x">]>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9" xmlns:x="x"><url><loc>{LINK}</loc>
<x:link rel="alternate" href="{SITE}/é"/></url><url><loc><![CDATA[{SITE}/?a&b]]></loc></url>
</urlset>"""
RSS = f"""<rss><channel><title>Café</title><item><link>{LINK}</link></item>
<item><guid isPermaLink="true">{SITE}/?a=1&amp;b</guid></item></channel></rss>""".encode()
ATOM = b"""<feed xmlns="http://www.w3.org/2005/Atom" xml:base="/d/"><title>News</title>
<entry xml:base="../"><link href="next"/><link rel="edit" href="e"/></entry></feed>"""
ROBOTS = f"""\ufeffUser-agent: *\r\nDisallow: /\n\nUser-agent: ourbot/1.0 # us\nCrawl-delay: 1.5e0
Disallow: /*.pdf$\nDisallow: /d/\nAllow: /d/index.html\nDisallow: /é?a=%2F/\nSitemap: {LINK}
""".encode()


class Sample(NamedTuple):
    body: bytes
    content_type: str | None
    conf: dict = {}
    metadata: dict = {}


LISTED = {"isSitemap": ["true"]}
FIELDS = ["heading=h1", "links[]=a::attr(href)", "words[]=main ::text"]
SAMPLES = {
    "html": Sample(HTML, "text/html"),
    "untyped": Sample(HTML, None),
    "link check": Sample(HTML, "text/html", {"frontierbolt.check.links": True}),
    "markdown": Sample(HTML, "text/html", {"frontierbolt.markdown": True}),
    "fields": Sample(HTML, "text/html", {"frontierbolt.fields": FIELDS}),
    "xhtml": Sample(XHTML, "application/xhtml+xml"),
    "text": Sample("# Café\r\n\nA <meta> tag, and 日本語.".encode(), "text/plain"),
    "utf-16 text": Sample("Café 🙂".encode("utf-16"), "text/plain"),
    "json": Sample('{"name": "Café", "tags": [1, "\\ud83d<meta>"]}'.encode(), "application/json"),
    "sitemap": Sample(SITEMAP.encode(), "application/xml", {}, LISTED),
    "utf-16 sitemap": Sample(SITEMAP.encode("utf-16"), "application/xml", {}, LISTED),
    "gzipped sitemap": Sample(gzip.compress(SITEMAP.encode(), mtime=0), None, {}, LISTED),
    "sitemap index": Sample(sitemap_index(LINK).encode(), "text/xml", {}, LISTED),
    "text sitemap": Sample(f"# Ours\n{LINK}\r\n{SITE}/é\n".encode(), "text/plain", {}, LISTED),
    "rss": Sample(RSS, "application/rss+xml", {}, {"isFeed": ["true"]}),
    "atom": Sample(ATOM, "application/atom+xml", {}, {"isFeed": ["true"]}),
    "pdf": Sample(pdf(lines(b"Caf\xe9"), lines(b"Two"), title=b"(Menu)"), "application/pdf"),
}

# A page may be refused for these reasons. Any other shows that something raised by accident.
REFUSALS = re.compile(
    "the content is neither a sitemap nor a feed|the XML is damaged|the file is cut short"
    "|the sitemap has no URL|a URL has bytes that are not valid|the sitemap or feed is larger"
    "|elements are nested|a tag has more than"
    r"|the PDF has no page|reading the PDF failed: Failed to load document|only part of the PDF"
    "|some links are missing|converting the page to Markdown failed: Invalid input: binary data"
)
SPLICES = [
    b"<",
    b">",
    b"&",
    b'"',
    b"%",
    b"\0",
    b"\xff",
    b"\xed\xa0\x80",
    b"&#xD800;",
    b"<meta",
    b"//[",
]


def reader_for(sample):
    """A function that reads a body in the sample's place, checks its record and returns that."""
    reader = PageReader(sample.conf, PageHooks())

    def read(body):
        result = reader.read(*fetch(body, kind=sample.content_type, metadata=sample.metadata))
        record = result.page.record
        for problem in [record.get("error"), *notes_of(record)]:
            assert problem is None or REFUSALS.match(problem), (body, problem)
        stored = [record, result.page.metadata, result.followed]
        assert json.loads(json.dumps(stored, ensure_ascii=False).encode()) == stored, body
        pages = {url for url in result.followed if kind_of_url(url) is Kind.PAGE}
        assert pages <= set(record["outlinks"]), body
        assert all(normalise(url) == url for url in record["outlinks"]), body
        return record

    return read


def read_robots(body):
    robots = Robots.parse(body, f"{SITE}/robots.txt", ["ourbot"], trimmed=False)
    assert 0 <= robots.crawl_delay < float("inf"), body
    assert all(normalise(url) == url for url in robots.sitemaps), body
    return [robots.allows(f"{SITE}{path}") for path in ("/", "/d/", "/d/index.html", "/a.pdf")]


def prefixes(body):
    return (body[:length] for length in range(len(body)))


def mutations(body, count):
    """Yield copies in which a few short runs of bytes are lost, repeated or replaced."""
    chance = random.Random(len(body))
    for _ in range(count):
        changed = bytearray(body)
        for _ in range(chance.randint(1, 4)):
            at, source = chance.randrange(len(body)), chance.randrange(len(body))
            new = b"", chance.randbytes(1), body[source : source + 30], chance.choice(SPLICES)
            changed[at : at + chance.choice([0, 1, 8])] = chance.choice(new)
        yield bytes(changed)
