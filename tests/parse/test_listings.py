import gzip
import html
import re

import pytest

from support.parsing import (
    PUBLIC_DATA,
    SITE,
    anchors,
    needs_public_data,
    read,
    sitemap_index,
    urlset,
)

A, B = f"{SITE}/a", f"{SITE}/b"
SITEMAP = {"isSitemap": ["true"]}
SEED = {"isSeed": ["true"], "depth": ["0"]}
NOTICE = "<br />\n<b>Notice</b>: Undefined index in <b>map.php</b> on line <b>3</b><br />\n"
DISCOVERY = {"sitemap.discovery": True}

SITEMAPS = {
    "xml": urlset(A, B).encode(),
    "gzip": gzip.compress(urlset(A, B).encode()),
    "text": f"\ufeff# pages\r\n{A}\r\n\r\n  {B}  ".encode(),
    "gzipped text": gzip.compress(f"{A}\n{B}\n".encode()),
    "utf-16": f"<?xml version='1.0' encoding='UTF-16'?>{urlset(A, B)}".encode("utf-16"),
    "prolog": f"\n<?xml version='1.0'?><?style x?><!-- <html> -->{urlset(A, B)}".encode(),
    "cdata": urlset(f"<![CDATA[{A}]]>", f"\n {B}\n").encode(),
    "cut short": urlset(A, B, f"{SITE}/half-a-url").encode()[:-25],
    "gzip cut short": gzip.compress(urlset(A, B).encode())[:-6],
    "utf-8 that declares utf-16": f"<?xml version='1.0' encoding='UTF-16'?>{urlset(A, B)}".encode(),
    "utf-16 with no mark": f"<?xml version='1.0'?>{urlset(A, B)}".encode("utf-16-be"),
    "utf-16 text": f"{A}\n{B}".encode("utf-16"),
    "unknown encoding": f"<?xml version='1.0' encoding='nonsense'?>{urlset(A, B)}".encode(),
    "php notice": f"{NOTICE}<?xml version='1.0'?>{urlset(A, B)}\n".encode(),
    "plain notice": f"Warning: x & y\n\ufeff{urlset(A, B)}".encode(),
    "notice inside": urlset(A, B).replace("<url>", f"{NOTICE}<url>").encode(),
}
FEEDS = {
    "rss": f"""<rss><channel><title>News</title><link>{SITE}/</link>
        <item><guid>{SITE}/id</guid><link>{A}</link></item><item><guid>{B}</guid></item>
        <item><guid isPermaLink="false">{SITE}/id</guid></item></channel></rss>""",
    "rss 1": f"""<rdf:RDF xmlns:rdf="urn:r" xmlns="urn:s"><channel><title>News</title></channel>
        <item><link>{A}</link></item><item><link>/b</link></item></rdf:RDF>""",
    "atom": """<feed xmlns="http://www.w3.org/2005/Atom" xml:base="/x/"><title>News</title>
        <link href="home"/><entry><link href="../a"/><link rel="edit" href="e"/></entry>
        <entry xml:base="/"><link rel="alternate" href="b"/></entry></feed>""",
}


@pytest.mark.parametrize("metadata", [SITEMAP, SEED], ids=["announced", "seed"])
@pytest.mark.parametrize("name", SITEMAPS)
def test_a_sitemap_is_known_by_its_content(name, metadata):
    result = read(SITEMAPS[name], metadata=metadata, kind="text/html")
    assert result.followed == {A: None, B: None}
    assert result.page.metadata["isSitemap"] == ["true"]
    assert ("incomplete" in result.page.record) == ("cut short" in name)


@pytest.mark.parametrize("name", SITEMAPS)
def test_with_discovery_a_sitemap_is_read_even_if_a_link_led_to_it_first(name):
    result = read(SITEMAPS[name], conf=DISCOVERY, kind="text/html")
    assert result.followed == {A: None, B: None}


def test_with_discovery_a_linked_feed_is_read_but_not_flagged():
    result = read(FEEDS["rss"], conf=DISCOVERY, kind="text/xml")
    assert list(result.followed) == [A, B] and "isFeed" not in result.page.metadata


@pytest.mark.parametrize(
    "content",
    [
        f"{A}\nis our home page",
        f"print('{urlset(A)}')",
        f"<html><body><textarea>{urlset(A)}",
        "<div><feed></feed></div>",
    ],
)
def test_other_files_are_not_mistaken_for_sitemaps(content):
    result = read(content, conf=DISCOVERY, kind="text/plain")
    assert (result.status, result.followed) == ("FETCHED", {})
    assert not result.page.metadata.keys() & {"isSitemap", "isFeed"}


@pytest.mark.parametrize(
    "content",
    [NOTICE * 2000 + urlset(A, B) + NOTICE, f"{NOTICE}{A}\n{B}\n"],
    ids=["xml", "text"],
)
def test_a_flagged_sitemap_may_come_after_any_amount_of_text(content):
    assert list(read(content, metadata=SITEMAP).followed) == [A, B]


def test_the_declared_encoding_is_used():
    content = f"<?xml version='1.0' encoding='latin1'?>{urlset(f'{SITE}/é')}".encode("latin-1")
    assert list(read(content, metadata=SITEMAP).followed) == [f"{SITE}/%C3%A9"]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (urlset(A) + urlset(B), "the XML is damaged: Extra content"),
        (urlset(A, B).replace("</url>", ""), "the XML is damaged"),
        (gzip.compress(f"{A}\n{B}".encode())[:-9], "the file is cut short"),
        (urlset(A, f"{SITE}/é").encode("latin-1"), "not valid in the file's encoding"),
        (f"{A}\nftp.site.test\n", "missing from outlinks (1 malformed)"),
        (anchors(A), "neither a sitemap nor a feed"),
    ],
)
def test_a_damaged_sitemap_says_so_in_its_record(content, problem):
    result = read(content, metadata=SITEMAP)
    assert A in result.followed and problem in result.page.record["incomplete"][0]


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (NOTICE, "neither a sitemap nor a feed"),
        (NOTICE.encode() + gzip.compress(urlset(A).encode()), "neither a sitemap nor a feed"),
        ("<urlset><url><lo", "the XML is damaged"),
        ("<urlset xmlns=", "the XML is damaged"),
        (f"<urlset><url><link>{A}</link></url></urlset>", "no URL in a <loc>"),
    ],
)
def test_a_damaged_sitemap_with_no_links_is_an_error(content, error):
    assert error in read(content, metadata=SITEMAP).page.record["error"]


def test_an_empty_sitemap_is_not_damaged():
    assert not read(urlset(), metadata=SITEMAP).page.record.keys() & {"error", "incomplete"}


def with_alternates(urls, alternates_of):
    def entry(url):
        links = (f'<x:link rel="alternate" href="{each}"/>' for each in alternates_of(url))
        return f"<url><loc>{url}</loc>{''.join(links)}</url>"

    return f"<urlset xmlns:x='urn:x'>{''.join(map(entry, urls))}</urlset>"


def test_repeated_alternates_do_not_count_towards_the_limit():
    urls = [f"{SITE}/{page}/{language}" for page in range(3000) for language in range(10)]
    content = with_alternates(urls, lambda url: [f"{url[:-1]}{n}" for n in range(10)])
    result = read(content, metadata=SITEMAP)
    assert (list(result.followed), result.drops) == (urls, {})


def test_the_limit_cuts_alternates_first():
    content = with_alternates([A, B], lambda url: [f"{url}/de", f"{url}/fr"])
    result = read(content, metadata=SITEMAP, conf={"frontierbolt.sitemap.max.links": 3})
    assert list(result.followed) == [A, B, f"{A}/de"]


def test_a_long_xml_base_cannot_multiply_a_feed():
    entries = "".join(f"<entry><link href='{n}'/></entry>" for n in range(1000))
    content = f"<feed xml:base='/{'a' * 999}/'>{entries}</feed>"
    result = read(content, metadata=SEED, conf={"frontierbolt.sitemap.content.limit": 100_000})
    assert len(result.followed) < 100 and "too_many" in result.page.record["incomplete"][0]


@pytest.mark.parametrize(
    "conf", [{"parser.emitOutlinks": False}, {"parser.emitOutlinks.max.per.page": 0}]
)
def test_the_settings_for_outlinks_apply_only_to_html(conf):
    for content in urlset(A, B), sitemap_index(A, B), FEEDS["rss"]:
        assert list(read(content, metadata=SEED, conf=conf).followed) == [A, B]
    page = read(anchors(A), metadata={"fetch.sitemaps": [B]}, conf=conf)
    assert list(page.followed) == [B]


@pytest.mark.parametrize("name", FEEDS)
def test_a_feed_gives_its_entries(name):
    result = read(FEEDS[name], metadata=SEED, kind="application/xml")
    assert list(result.followed) == [A, B]
    assert result.page.record["title"] == "News"
    assert result.page.metadata["isFeed"] == ["true"]


def test_an_index_leads_to_sitemaps_at_its_own_depth():
    conf = {"frontierbolt.max.depth": 0, "frontierbolt.include": "/docs/"}
    result = read(sitemap_index(A), metadata=SEED, conf=conf)
    assert result.followed == {A: SITEMAP | {"depth": ["0"], "frontierbolt.hops": ["1"]}}


def test_a_chain_of_indexes_ends():
    result = read(sitemap_index(A), metadata=SITEMAP | {"frontierbolt.hops": ["20"]})
    assert result.page.record["dropped"] == {"long_chain": [A]}


def test_without_discovery_xml_that_was_merely_linked_is_not_parsed():
    result = read(urlset(A), kind="application/xml")
    assert (result.status, result.followed) == ("FETCHED", {})


def test_what_is_announced_as_a_sitemap_may_be_something_else():
    assert list(read(anchors(A), metadata=SITEMAP).followed) == [A]
    assert read("", metadata=SITEMAP, kind="text/xml").status == "FETCHED"
    error = read("<error/>", metadata=SITEMAP, kind="text/xml").page.record["error"]
    assert error == "the content is neither a sitemap nor a feed"


def test_bare_ampersands_survive():
    result = read(urlset(f"{A}?x&y=1&amp;z", f"<![CDATA[{B}?x&amp;y]]>"), metadata=SITEMAP)
    assert list(result.followed) == [f"{A}?x&y=1&z", f"{B}?x&amp;y"]


def test_a_truncated_list_does_not_yield_half_a_url():
    metadata = SITEMAP | {"protocol.http.trimmed": ["true"]}
    assert list(read(f"{A}\n{SITE}/hal", metadata=metadata).followed) == [A]


def test_no_entity_is_resolved(tmp_path):
    (tmp_path / "file").write_text("contents")
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    doctype = f'<!DOCTYPE x [<!ENTITY f SYSTEM "file://{tmp_path}/file"><!ENTITY e0 "a">{laughs}]>'
    result = read(doctype + urlset(f"{SITE}/&f;", f"{SITE}/&e10;", B), metadata=SITEMAP)
    assert result.page.record["outlinks"] == [B]
    assert result.drops == {"malformed": 2}


def test_the_size_cap_applies_after_unzipping():
    content = gzip.compress(urlset(A).encode() + b" " * 2_000_000)
    conf = {"frontierbolt.sitemap.content.limit": 1_000_000}
    result = read(content, metadata=SITEMAP, conf=conf)
    assert result.page.record["error"] == "the sitemap or feed is larger than 1000000 bytes"


def test_a_seed_that_is_some_other_archive_is_only_recorded():
    conf = {"frontierbolt.sitemap.content.limit": 1000}
    content = gzip.compress(bytes(100_000))
    assert read(content, metadata=SEED, kind="application/gzip", conf=conf).status == "FETCHED"


@pytest.mark.parametrize("write", [urlset, lambda *urls: "\n".join(urls)], ids=["xml", "text"])
def test_links_past_the_limit_are_counted(write):
    content = write(*(f"{SITE}/{n}" for n in range(10)))
    result = read(content, metadata=SITEMAP, conf={"frontierbolt.sitemap.max.links": 3})
    assert len(result.page.record["dropped"]["too_many"]) == 7
    assert (len(result.followed), result.drops) == (3, {"too_many": 7})


@needs_public_data
def test_crawler_commons_sitemaps():
    files = [path for path in (PUBLIC_DATA / "sitemaps").rglob("*") if path.is_file()]
    assert len(files) >= 17
    for path in files:
        content = path.read_bytes()
        text = (gzip.decompress(content) if path.suffix == ".gz" else content).decode("utf-8-sig")
        if path.name == "atom.xml":
            pattern = r'href="(\S+atom03(?:\.html)?)"'
        elif text.startswith("http") or path.name == "sitemap.index.xml":
            pattern = r"(?m)^(http\S+)"
        else:
            pattern = r"<(?:sit:)?loc>\s*(\S+?)\s*</"
        expected = {html.unescape(url) for url in re.findall(pattern, text)}
        result = read(content, metadata=SITEMAP, conf={"frontierbolt.scope": "any"})
        assert expected and result.followed.keys() == expected, path.name


@pytest.mark.parametrize("emoji", ["&#xD83D;&#xde00;", "&#55357;&#56832;"])
def test_references_to_surrogates_do_not_cost_a_feed_its_links(emoji):
    feed = (
        f"<rss><channel><title>&#xD55C;{emoji}</title><item><link>/a</link></item></channel></rss>"
    )
    record = read(feed, metadata={"isFeed": ["true"]}).page.record
    assert (record["title"], record["outlinks"]) == ("한\ufffd\ufffd", [f"{SITE}/a"])
