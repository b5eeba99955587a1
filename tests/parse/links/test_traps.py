"""Whole sites through the reader, in the frontier's order: traps end, and real pages remain."""

import random
import re
import zlib
from collections import deque

import pytest

from frontierbolt.parse.links.families import family_of
from frontierbolt.parse.links.traps import TrapDetector
from frontierbolt.parse.reader import PageReader
from support.parsing import SITE, fetch
from support.sites import Tree
from support.traps import GERMAN, MENU, Calendar, Shop, link, word

DETECT = {"frontierbolt.traps.detect": True}


def crawl(site, start="/", conf=DETECT, limit=4000, reads=1):
    """Return the paths that were fetched, and the families that were cut."""
    reader = PageReader(conf, lambda url, page: True, lambda page: {})
    queue, known, fetched, cut = deque([SITE + start]), {SITE + start}, set(), set()
    while queue and len(fetched) < limit:
        url = queue.popleft()
        fetched.add(path := url.removeprefix(SITE))
        html = site(path, {}) or ""
        result = reader.read(*fetch(html, url))
        for _ in range(reads - 1):
            earlier, result = result, reader.read(*fetch(html, url))
            assert earlier.followed.keys() <= result.followed.keys()
        queue += [link for link in result.followed if link not in known]
        known.update(result.followed)
        dropped = result.page.record.get("dropped", {})
        cut.update(family_of(link).pattern for link in dropped.get("trap", ()))
    return fetched, cut


@pytest.mark.parametrize(
    ("site", "family"),
    [
        (Calendar("/cal?month={y}-{m:02}"), "/cal?month=*"),
        (Calendar("/cal?year={y}&month={m}"), "/cal?*&*"),
        (Calendar("/events/{y}/{m}/"), "/events/*/*/"),
        (Calendar("/termine?v={n}", names=GERMAN.split()), "/termine?v=*"),
        (Shop(), "/shop?*&*"),
        (Shop(filters=8, values=5), "/shop?*&*"),
    ],
)
def test_a_trap_ends_and_its_real_pages_are_reached(site, family):
    fetched, cut = crawl(site)
    assert site.real <= fetched
    assert f"site.test{family}" in cut
    assert len(fetched) < 500


@pytest.mark.parametrize(
    "site", [Calendar("/events/{y}/{m:02}", days=True), Shop(filters=3, in_path=True)]
)
def test_a_trap_whose_new_pages_have_many_links_ends_later(site):
    fetched, cut = crawl(site)
    assert site.real <= fetched
    assert cut
    assert len(fetched) < 1500


def test_translations_that_look_like_combined_filters_are_all_reached():
    def site(path, _):
        page = re.match(r"/\?id=\d+", path)
        if page is None:
            return "".join(link(f"/?id={n}") + link(f"/?lang={word(n % 12)}") for n in range(40))
        others = "".join(link(f"{page[0]}&lang={word(n)}") for n in range(12))
        return word(zlib.crc32(path.encode())) + others

    assert len(crawl(site)[0]) == 1 + 12 + 40 * 13


@pytest.mark.parametrize(
    "page",
    [
        lambda path: link("a/") + link("b/") + link("c/"),
        lambda path: f"Level {path.count('/')}" + link(f"{path.count('/')}/"),
        lambda path: path + "".join(link(f"{zlib.crc32(path.encode()) + n:x}/") for n in (1, 2)),
        lambda path: "No results" + link(f"?page={int(path.partition('=')[2] or 1) + 1}"),
    ],
    ids=["relative links", "numbered levels", "random segments", "empty pages"],
)
def test_growing_urls_end(page):
    fetched, cut = crawl(lambda path, _: page(path), "/maze/")
    assert cut
    assert len(fetched) < 500


def chain(form, text, last=600):
    def site(path, _):
        if not path.startswith(start := form.removesuffix("{}")) or not path[-1].isdigit():
            return None
        number = int(path.removeprefix(start))
        return MENU + text(number) + link(form.format(min(number + 1, last)))

    return site


@pytest.mark.parametrize(
    ("form", "text"),
    [
        ("/{}", "Page {}".format),
        ("/list?page={}", "Page {}".format),
        ("/list?kind=a&from={}", lambda n: f"Item {1500 + n}"),
        ("/a/b/c/d/e/f/{}", "Page {}".format),
        ("/item/{}", lambda n: f"Item {n} costs {' '.join(map(str, range(n % 7, 700, 7)))}"),
        ("/photos?from={}", lambda n: link(f"/photo/{n}", "")),
        ("/diary?day={}", word),
        ("/rates?day={}", lambda n: f"Rate {random.Random(n).random():.5f}"),
    ],
)
def test_a_long_list_is_crawled_whole(form, text):
    fetched, cut = crawl(chain(form, text), form.format(1))
    assert form.format(600) in fetched
    assert not cut


@pytest.mark.parametrize("reads", [1, 2])
def test_a_tree_of_numbered_pages_is_crawled_whole_even_if_every_page_is_replayed(reads):
    assert crawl(Tree(1200), "/0", reads=reads) == ({f"/{n}" for n in range(1200)}, set())


def test_a_replay_is_not_counted_twice():
    form = "/cal?month={y}-{m:02}"
    assert crawl(Calendar(form), reads=2) == crawl(Calendar(form))


def test_pages_that_differ_only_in_two_numbers_are_crawled_whole():
    def site(path, _):
        if path == "/":
            return "".join(link(f"/read?book={n}&page=1") for n in range(30))
        book, page = map(int, re.findall(r"\d+", path))
        return f"Book {book}, page {page}" + link(f"/read?book={book}&page={min(page + 1, 30)}")

    assert len(crawl(site)[0]) == 1 + 30 * 30


def test_index_pages_without_new_words_are_followed_to_their_chapters():
    def site(path, _):
        numbers = re.findall(r"\d+", path)
        if len(numbers) == 2:
            return word("0".join(numbers))
        if numbers:
            return "".join(link(f"{path}&chapter={n}", n) for n in range(30))
        return "".join(link(f"/?book={n}", n) for n in range(30))

    assert len(crawl(site)[0]) == 1 + 30 + 30 * 30


@pytest.mark.parametrize(
    "conf", [{}, DETECT | {"frontierbolt.traps.allow": "site.test/cal?month=*"}]
)
def test_nothing_is_cut_by_default_or_if_the_family_is_allowed(conf):
    fetched, cut = crawl(Calendar("/cal?month={y}-{m:02}"), conf=conf, limit=600)
    assert (len(fetched), cut) == (600, set())


def test_memory_is_bounded_and_forgetting_cuts_nothing():
    detector = TrapDetector([], max_hashes=500)
    for n in range(2000):
        site = f"http://host{n % 40}.test"
        assert not detector.links_to_cut(f"{site}/{n}", word(n), [f"{site}/{n + 40}"])
        assert 0 < detector.size <= 500
