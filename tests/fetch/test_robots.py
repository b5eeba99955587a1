from pathlib import Path

import pytest

from frontierbolt.fetch.robots import Robots

SITE = "http://a.test"
SAMPLES = Path(__file__).parents[3] / "shared" / "data" / "robots"


def parse(text, name="mybot", trimmed=False):
    body = text.encode() if isinstance(text, str) else text
    return Robots.parse(body, f"{SITE}/robots.txt", {name}, trimmed=trimmed)


def sample(file, name="mybot"):
    if not SAMPLES.is_dir():
        pytest.skip("needs crawler-commons' robots.txt samples")
    return parse((SAMPLES / f"{file}.txt").read_bytes(), name)


def allowed(robots, paths):
    return " ".join(path for path in paths.split() if robots.allows(SITE + path))


@pytest.mark.parametrize(
    ("agent", "applies"),
    [
        *(
            (agent, True)
            for agent in ("mybot", "MyBot", "mybot/1.0", "mybot (+url)", "mybot*", "*")
        ),
        *((agent, False) for agent in ("my", "bot", "mybot-news", "mybot2", "*bot", "")),
    ],
)
def test_a_group_applies_by_its_whole_product_token(agent, applies):
    assert parse(f"User-agent: {agent}\nDisallow: /").allows(f"{SITE}/a") is not applies


def test_an_empty_group_of_our_own_overrides_the_general_one():
    robots = parse("User-agent: mybot\nDisallow:\n\nUser-agent: *\nDisallow: /\nCrawl-delay: 9")
    assert (allowed(robots, "/a"), robots.crawl_delay) == ("/a", 0)


def test_allowing_an_index_page_does_not_allow_its_folder():
    robots = parse("User-agent: *\nDisallow: /d/\nAllow: /d/index.html\nDisallow: /d/index.html?")
    paths = "/d/ /d/index.html /d/index.html/ /d/index.html?q /e/"
    assert allowed(robots, paths) == "/d/index.html /d/index.html/ /e/"


def test_wildcards_escapes_and_ties():
    robots = parse(
        "User-agent: *\nDisallow: /*.pdf$\nDisallow: /ツ\nDisallow: /%7Ex # why\n"
        "Disallow: /tie\nAllow: /tie\nDisallow: /*?id="
    )
    paths = "/a.pdf /a.pdfs /%E3%83%84 /~x /tie /a?id=1 /a?b"
    assert allowed(robots, paths) == "/a.pdfs /tie /a?b"


@pytest.mark.parametrize(
    "rule", ["https://foo.bar", "https%3A%2F%2Ffoo.bar", "https%3a%2f%2ffoo.bar"]
)
def test_a_query_matches_whether_or_not_it_is_escaped(rule):
    robots = parse(f"User-agent: *\nDisallow: /foo/bar?baz={rule}")
    paths = "/foo/bar?baz=https%3A%2F%2Ffoo.bar /foo/bar?baz=https://foo.bar /foo/bar?baz=https"
    assert allowed(robots, paths) == "/foo/bar?baz=https"
    assert allowed(robots, "/foo%2Fbar?baz=https://foo.bar")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r", "\r\n"])
def test_byte_order_marks_and_line_ends(encoding, newline):
    robots = parse(f"User-agent: *{newline}Disallow: /a".encode(encoding))
    assert allowed(robots, "/a /b") == "/b"


def test_bytes_that_are_not_text_spoil_only_their_line():
    assert allowed(parse(b"User-agent: *\n\xff\x00\xfe\nDisallow: /a # caf\xe9"), "/a /b") == "/b"


def test_the_rule_at_which_a_file_was_cut_is_left_out():
    assert allowed(parse("User-agent: *\nDisallow: /a\nDisallow: /", trimmed=True), "/a /b") == "/b"


@pytest.mark.parametrize(
    ("text", "seconds"), [("45.5", 45.5), ("x", 0), ("-1", 0), ("inf", 0), ("nan", 0), ("", 0)]
)
def test_crawl_delay(text, seconds):
    assert parse(f"User-agent: *\nCrawl-delay: {text}").crawl_delay == seconds


def test_another_crawlers_delay_is_not_ours():
    robots = parse("User-agent: *\nCrawl-delay: 1\n\nUser-agent: other\nCrawl-delay: 600")
    assert robots.crawl_delay == 1


def test_sitemaps_go_to_one_url_however_often_it_asks():
    robots = parse("Sitemap: /s.xml\nSitemap: ftp://a.test/s\nSitemap:\nsitemap: /s.xml")
    asked = [robots.sitemaps_for(url) for url in ("first", "second", "first")]
    assert asked == [[f"{SITE}/s.xml"], [], [f"{SITE}/s.xml"]]


@pytest.mark.parametrize(
    ("rules", "forbidden", "others"),
    [
        (b"Disallow: /caf%E9", "/caf%E9 /caf%e9s", "/caf%E8 /caf%C3%A9 /caf%EF%BF%BD /caf%25E9"),
        (b"Disallow: /caf\xe9", "/caf%E9", "/caf%E8"),
        (b"Disallow: /%E3%83", "/%E3%83%84", "/%E3%82%84"),
        (b"Disallow: /\nAllow: /%B0%A1", "/%B0%A2", "/%B0%A1 /robots.txt"),
        (b"Disallow: /a%2Fb", "/a%2fb", "/a/b /a%252Fb"),
        (b"Disallow: /a%2A", "/a* /a%2A", "/ab"),
        (b"Disallow: /a$b", "/a$b /a%24b", "/a"),
        (b"Disallow: /$", "/", "/a /?q"),
        (b"Disallow: /*ab$", "/ab /abab", "/aba"),
        (b"Disallow: /ab*b$", "/abb", "/ab"),
        (b"Disallow: /a**b*c", "/abc /a/b/c/d", "/acb"),
        (b"Disallow: *.gif", "/a.gif?x", "/a.GIF"),
        (b"Disallow: /a?", "/a? /a?b", "/a"),
        (b"Disallow: /a*$", "/a /ab", "/b"),
        (b"Allow: /p\nDisallow: /*.htm", "/page.htm", "/page"),
        (b"Disallow: /\nAllow: /$", "/a", "/"),
        (b"Disallow: /a\nAllow: /a/b\nDisallow: /a/b/c", "/a /a/b/c", "/a/b /A"),
        (b"Disallow: /a\nUser-agent: x\nDisallow: /b\nUser-agent: *\nDisallow: /c", "/a /c", "/b"),
        (b"Crawl-delay: 1\nUser-agent: x\nSitemap: /s\nDisallow: /a", "/a", "/b"),
        (b"Disallow: /a\n\n# note\nUnknown: x\n  DISALLOW : /b", "/a /b", "/c"),
        (b"Dissallow: /a\nDisallow /b\nDisallow: c", "/a /b", "/c"),
        (b"Disallow: /a\nUser agent: mybot\nDisallow: /b", "/b", "/a"),
    ],
)
def test_conformance(rules, forbidden, others):
    robots = parse(b"Disallow: /before-any-group\nUser-agent: *\n" + rules)
    assert allowed(robots, f"{forbidden} {others}") == others


EXAMPLE = "/a.gif /example/page.html /example/other /publications/a /a"


@pytest.mark.parametrize(
    ("file", "name", "paths", "expected"),
    [
        ("rfc9309-example-simple-robots", "mybot", EXAMPLE, "/publications/a /a"),
        ("rfc9309-example-simple-robots", "foobot", EXAMPLE, "/example/page.html"),
        ("rfc9309-example-simple-robots", "barbot", "/example/page.html /a.gif", "/a.gif"),
        ("rfc9309-example-simple-robots", "quxbot", EXAMPLE, EXAMPLE),
        ("rfc9309-example-rule-group-merging", "examplebot", "/foo /bar /baz /a", "/a"),
        ("rfc9309-example-rule-group-merging", "mybot", "/foo /bar /baz", "/baz"),
        (
            "rfc9309-example-longest-match-robots",
            "foobot",
            "/example/page/ /example/page/disallowed.gif",
            "/example/page/",
        ),
        ("crawl-delay-group-merging", "mybot", "/private/ /login/", "/login/"),
        ("crawl-delay-group-merging", "yourbot", "/private/ /login/ /a", "/a"),
        ("extensions-group-merging", "mybot", "/private/ /login/ /a", "/a"),
        ("extensions-group-merging", "other", "/llms.txt /a", "/llms.txt"),
        ("extension-robots", "mybot", "/private/ /secret/ /admin/", "/secret/ /admin/"),
        ("merge-rules", "wget", "/foo/bar /tmp/bar", "/foo/bar"),
        ("precedence-of-rules", "testy", "/foo /foo/bar /foo/baz", "/foo/bar"),
        ("precedence-of-rules", "wget", "/ /foo /index.html /a", "/foo /index.html"),
        ("format-errors-robots", "bot1", "/whitespace-before-colon/ /no-colon/ /a", "/a"),
        ("format-errors-robots", "bot2", "/no-colon-useragent/ /no-colon/", "/no-colon/"),
        ("directive-typos-robots", "bot1", "/desallow/ /dissalow/ /useragent/", "/useragent/"),
        ("directive-typos-robots", "bot4", "/useragent-no-colon/ /a", "/a"),
        ("malformed-path", "mybot", "/wiki/Wikipedia_talk:Mediation_Committee/ /wiki", "/wiki"),
        ("many-user-agents", "outfoxbot", "/a", ""),
        ("robots-with-utf8-bom", "mybot", "/profile /a/output/print /a", "/a"),
        ("robots-with-utf16le-bom", "mybot", "/profile /a/output/print /a", "/a"),
        ("robots-with-utf16be-bom", "mybot", "/profile /a/output/print /a", "/a"),
        ("www.flot.com-robots", "mybot", "/admin/ /a", "/a"),
    ],
)
def test_rules_of_sample_files(file, name, paths, expected):
    assert allowed(sample(file, name), paths) == expected


def test_delays_and_sitemaps_of_sample_files():
    names = "mybot", "yourbot", "other"
    assert [sample("crawl-delay-group-merging", name).crawl_delay for name in names] == [10, 0, 30]
    assert sample("astore.amazon.com-robots").crawl_delay == 5
    assert sample("relative-sitemap-robots").sitemaps == [f"{SITE}/sitemap.xml"]
    assert sample("sitemap-robots-dedup").sitemaps == ["http://example.org/sitemap.xml"]
    assert sample("sitemap-robots").sitemaps == [
        "http://domain.com/sitemap.xml",
        "http://domain.com/dir/MixedCased-sitemap.xml",
    ]
