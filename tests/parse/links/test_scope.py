import pytest

from frontierbolt.errors import SettingsError
from frontierbolt.parse.links.scope import seed_metadata
from frontierbolt.settings.status import MetadataSettings
from frontierbolt.status.transfer import MetadataRules, overridden
from support.parsing import SITE, anchors, read, sitemap_index, urlset


def redirect(location, metadata=None, **kwargs):
    metadata = {"_redirTo": [location], "fetch.statusCode": ["301"]} | (metadata or {})
    return read(status="REDIRECTION", metadata=metadata, **kwargs)


def next_metadata(result, url):
    """What the updater stores with one of the page's outlinks."""
    page = result.page
    inherited = MetadataRules(MetadataSettings()).inherited(page.url, page.metadata)
    return overridden(inherited, result.followed[url] or {})


@pytest.mark.parametrize(
    ("scope", "root", "link", "followed"),
    [
        ("host", "a.test", "https://A.test.:8443/", True),
        ("host", "a.test", "http://www.a.test/", False),
        ("host", "a.test", "http://a.test@b.test/", False),
        ("domain", "www.example.co.uk", "http://shop.example.co.uk/", True),
        ("domain", "www.example.co.uk", "http://other.co.uk/", False),
        ("domain", "one.github.io", "http://two.github.io/", False),
        ("domain", "192.0.2.1", "http://198.51.2.1/", False),
        ("domain", "intranet", "http://extranet/", False),
        ("any", "a.test", "http://b.test/", True),
    ],
)
def test_scope_is_the_seeds_and_not_the_pages(scope, root, link, followed):
    metadata, conf = {"frontierbolt.scope": [root]}, {"frontierbolt.scope": scope}
    assert read(anchors(link), metadata=metadata, conf=conf).drops["scope"] == (not followed)


def test_without_scope_metadata_the_scope_is_the_pages_host_and_links_inherit_it():
    result = read(anchors("/a", "http://b.test/"), metadata={"frontierbolt.scope": None})
    assert list(result.followed) == [f"{SITE}/a"]
    assert next_metadata(result, f"{SITE}/a")["frontierbolt.scope"] == ["site.test"]


def test_every_dropped_link_is_counted_under_its_reason():
    listed = {
        "scope": "http://b.test/docs",
        "too_long": f"{SITE}/docs/{'x' * 2048}",
        "repeated_path": f"{SITE}/docs/a/b/a/b/a/b/a",
        "excluded": f"{SITE}/docs/a.pdf",
        "not_included": f"{SITE}/shop",
        "filter": f"{SITE}/docs/unwanted",
    }
    kept = f"{SITE}/docs/a/a/a?a/a/a/a"
    result = read(
        anchors(kept, *listed.values(), "mailto:a@b.test", " JavaScript:go()", "http://["),
        conf={"frontierbolt.include": ["/docs", "/help"], "frontierbolt.exclude": r"\.pdf$"},
        follow=lambda url, page: "unwanted" not in url,
    )
    assert list(result.followed) == [kept]
    assert result.page.record["outlinks"] == [kept, *listed.values()]
    assert result.page.record["dropped"] == {reason: [url] for reason, url in listed.items()}
    assert result.drops == dict.fromkeys(listed, 1) | {"scheme": 2, "malformed": 1}


def test_a_bad_pattern_names_its_setting():
    with pytest.raises(SettingsError, match=r"frontierbolt\.exclude.*regular expressions"):
        read(conf={"frontierbolt.exclude": "*.pdf"})


@pytest.mark.parametrize(
    ("setting", "own", "followed"),
    [(2, None, True), (1, None, False), (-1, "1", False), (0, "-1", True), (1, "x", False)],
)
def test_depth(setting, own, followed):
    conf = {"frontierbolt.max.depth": setting}
    result = read(anchors("a"), metadata={"max.depth": own}, conf=conf)
    assert result.drops == ({} if followed else {"depth": 1})


def test_the_link_limit_counts_only_links_that_pass_the_filters():
    result = read(
        "<a href=/no rel=nofollow>" + anchors("http://b.test/", "/unwanted", 0, "0#again", 1, 2, 3),
        metadata={"fetch.sitemaps": [f"{SITE}/map"]},
        conf={"parser.emitOutlinks.max.per.page": 2},
        follow=lambda url, page: "unwanted" not in url,
    )
    assert list(result.followed) == [f"{SITE}/{name}" for name in ("map", 0, 1)]
    assert result.page.record["dropped"]["too_many"] == [f"{SITE}/2", f"{SITE}/3"]


def test_links_that_cannot_be_listed_are_mentioned_in_the_record():
    assert read(anchors("http://[", "x" * 20_000, "mailto:a@b.test")).page.record["incomplete"] == [
        "some links are missing from outlinks (1 malformed)",
        "some links are missing from outlinks (1 too_long)",
    ]


def test_a_long_base_cannot_multiply_a_page_into_a_huge_tuple():
    result = read(f"<base href=/{'a' * 8000}/>" + anchors(*range(2200)))
    assert sum(map(len, result.page.record["outlinks"])) <= 16 * 2**20
    assert result.drops["too_many"] > 0 and result.drops.total() == 2200
    assert f"({result.drops['too_many']} too_many)" in result.page.record["incomplete"][0]


def test_following_can_be_switched_off():
    no_links, no_redirects = {"parser.emitOutlinks": False}, {"redirections.allowed": False}
    assert read(anchors("a"), conf=no_links).drops == {"switched_off": 1}
    assert redirect("/a", conf=no_redirects).drops == {"switched_off": 1}
    assert redirect("/a", conf=no_links).followed


def test_a_redirects_target_takes_its_place():
    result = redirect("../new#x", {"isSitemap": ["true"]}, conf={"frontierbolt.max.depth": 1})
    record = result.page.record
    assert (record["status"], record["redirect_to"]) == ("REDIRECTION", f"{SITE}/new")
    target = next_metadata(result, f"{SITE}/new")
    assert (target["depth"], target["isSitemap"]) == (["1"], ["true"])


def test_a_seeds_redirects_move_its_scope_but_not_its_permission_for_private_addresses():
    url, metadata = f"{SITE}/", seed_metadata(f"{SITE}/") | {"depth": None}
    for target in "http://www.site.test/", "http://moved.test/":
        result = redirect(target, metadata, url=url, conf={"frontierbolt.include": "/docs/"})
        url, metadata = target, next_metadata(result, target)
    assert metadata["frontierbolt.scope"] == ["site.test", "www.site.test", "moved.test"]
    assert metadata["frontierbolt.private"] == ["site.test"]

    landing = read(anchors("/a"), url=url, metadata=metadata)
    inner = next_metadata(landing, "http://moved.test/a")
    assert redirect("http://elsewhere.test/", inner).drops == {"scope": 1}


def test_a_seed_from_another_tool_moves_its_scope_too():
    unmarked = {"depth": None, "frontierbolt.scope": None}
    assert redirect("http://b.test/", unmarked).followed
    assert not redirect("http://b.test/", unmarked, conf={"metadata.track.depth": False}).followed


def test_a_sitemap_beside_the_seed_does_not_move_the_scope():
    seed = read(metadata={"depth": ["0"], "fetch.sitemaps": [f"{SITE}/map"]})
    moved = redirect("http://b.test/", next_metadata(seed, f"{SITE}/map"))
    assert next_metadata(moved, "http://b.test/")["frontierbolt.scope"] == ["site.test"]


def test_a_sitemap_on_another_host_is_read_and_gains_no_permission():
    cdn, other = "http://cdn.test", "http://other.test"
    seed = read(metadata=seed_metadata(f"{SITE}/") | {"fetch.sitemaps": [f"{cdn}/index"]})
    its_robots = {"fetch.sitemaps": [f"{cdn}/its-own", f"{other}/map"]}
    index = read(
        sitemap_index(f"{cdn}/map", f"{SITE}/map", f"{other}/map"),
        url=f"{cdn}/index",
        metadata=next_metadata(seed, f"{cdn}/index") | its_robots,
    )
    assert list(index.followed) == [f"{cdn}/map", f"{SITE}/map"]
    metadata = next_metadata(index, f"{cdn}/map")
    assert metadata["frontierbolt.scope"] == metadata["frontierbolt.private"] == ["site.test"]
    sitemap = read(urlset(f"{SITE}/a", f"{cdn}/a"), url=f"{cdn}/map", metadata=metadata)
    assert list(sitemap.followed) == [f"{SITE}/a"]


def test_an_index_in_scope_may_list_sitemaps_on_any_host():
    result = read(sitemap_index("http://cdn.test/map"), metadata={"isSitemap": ["true"]})
    assert list(result.followed) == ["http://cdn.test/map"]


def test_an_endless_chain_of_redirects_ends_in_an_error():
    metadata = {}
    for hop in range(20):
        result = redirect(f"/{hop + 1}", metadata, url=f"{SITE}/{hop}")
        metadata = next_metadata(result, f"{SITE}/{hop + 1}")
    last = redirect("/21", metadata, url=f"{SITE}/20")
    assert (last.page.record["error"], last.followed) == ("more than 20 redirects in a row", {})


@pytest.mark.parametrize(
    ("location", "error"),
    [("#x", "to itself"), ("http://[", "to a malformed URL"), (None, "without a Location")],
)
def test_a_redirect_that_leads_nowhere_is_an_error(location, error):
    result = redirect(location)
    assert result.status == "ERROR" and error in result.page.record["error"]


def test_a_redirect_to_another_scheme_is_recorded_and_not_followed():
    result = redirect("ftp://site.test/file")
    assert result.page.record["redirect_to"] == "ftp://site.test/file"
    assert (result.status, result.followed, result.drops) == ("REDIRECTION", {}, {"scheme": 1})
