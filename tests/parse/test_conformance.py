"""Cases from the URL standard and the sitemap protocol, which need no outside files."""

import pytest

from frontierbolt.parse.urls import normalise
from support.parsing import SITE, read, sitemap_index, urlset

BASE = "http://h.test/one/two/three?q"
LINKS = {
    "": BASE,
    "#part": BASE,
    "?r": "http://h.test/one/two/three?r",
    "x": "http://h.test/one/two/x",
    ".": "http://h.test/one/two/",
    "../x": "http://h.test/one/x",
    "../../../../x": "http://h.test/x",
    "%2e%2E/x": "http://h.test/one/x",
    "..x/y..": "http://h.test/one/two/..x/y..",
    "/x?a/../b": "http://h.test/x?a/../b",
    "/a//b": "http://h.test/a//b",
    "//other.test": "http://other.test/",
    "\\\\other.test\\x": "http://other.test/x",
    "http:x": "http://h.test/one/two/x",
    "https:other.test": "https://other.test/",
    " \t/a\nb c ": "http://h.test/ab%20c",
    "/é?é": "http://h.test/%C3%A9?%C3%A9",
    "/%7e%2f%e9": "http://h.test/~%2F%E9",
    "HTTP://H.Test:80/X": "http://h.test/X",
    "https://h.test:80": "https://h.test:80/",
    "http://me:word@h.test./": "http://h.test/",
    "http://bücher.test": "http://xn--bcher-kva.test/",
    "http://0x7f.1": "http://127.0.0.1/",
    "http://[0:0::1]:81": "http://[::1]:81/",
    "http://h.test:65536/": None,
    "http://a b.test/": None,
    "http://[::1": None,
    "http://1.2.3.256/": None,
    "mailto:me@h.test": None,
}

A = f"{SITE}/a"
IMAGE = f'<i:image xmlns:i="urn:image"><i:loc>{SITE}/picture</i:loc></i:image>'
SITEMAPS = {
    "entities": (urlset(f"{A}?b=1&amp;c=&#50;"), [f"{A}?b=1&c=2"]),
    "outside ASCII": (urlset(f"{SITE}/ü"), [f"{SITE}/%C3%BC"]),
    "repeats and gaps": (urlset(A, "", A), [A]),
    "no namespace": (f"<urlset><url><loc>{A}</loc></url></urlset>", [A]),
    "prefix": (f'<s:urlset xmlns:s="urn:s"><s:url><s:loc>{A}</s:loc></s:url></s:urlset>', [A]),
    "extension": (urlset(A).replace("<loc>", f"{IMAGE}<loc>"), [A]),
    "bad date": (urlset(A).replace("<loc>", "<lastmod>soon</lastmod><loc>"), [A]),
    "index": (sitemap_index(f"{A}.xml.gz"), [f"{A}.xml.gz"]),
    "empty": (urlset(), []),
}


@pytest.mark.parametrize("link", LINKS)
def test_a_link_resolves_as_in_a_browser(link):
    assert normalise(link, BASE) == LINKS[link]


@pytest.mark.parametrize("case", SITEMAPS)
def test_a_sitemap_lists_its_pages(case):
    content, expected = SITEMAPS[case]
    result = read(content, metadata={"isSitemap": ["true"]}, kind="application/xml")
    assert result.page.record["outlinks"] == expected
