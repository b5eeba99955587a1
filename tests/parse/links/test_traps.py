"""Whole sites through the reader, in the frontier's order: traps end, and real pages remain."""

import random
import re
import zlib
from calendar import TextCalendar
from collections import deque
from datetime import date, timedelta
from urllib.parse import quote

import pytest

from frontierbolt.parse.hooks import PageHooks
from frontierbolt.parse.links.families import family_of
from frontierbolt.parse.links.traps import TrapDetector
from frontierbolt.parse.reader import PageReader
from support.parsing import SITE, fetch
from support.sites import Tree
from support.traps import GERMAN, MENU, Calendar, Shop, link, word

DETECT = {"frontierbolt.traps.detect": True}


def crawl(site, start="/", conf=DETECT, limit=4000, reads=1):
    """Return the paths that were fetched, and the families that were cut."""
    reader = PageReader(conf, PageHooks())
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


def test_filters_that_are_never_alone_in_a_query_end():
    shop = Shop()

    def site(path, _):
        return shop(path.replace("?in=all&", "?")).replace('"/shop?', '"/shop?in=all&')

    fetched, cut = crawl(site)
    assert shop.real <= fetched
    assert cut
    assert len(fetched) < 2000


def test_a_filtered_list_with_new_items_is_followed_to_its_end():
    def site(path, _):
        filters = [f"{word(n)}=1" for n in range(30)]
        if "?" not in path:
            return "".join(
                link(f"/shop?{q}") for q in [*filters, *(f"page={n}" for n in range(50))]
            )
        if not (match := re.fullmatch(r"/shop\?(\w+=1)(?:&page=(\d+))?", path)):
            return ""
        links = [f"/shop?{match[1]}&{other}" for other in filters]
        following = f"/shop?{match[1]}&page={min(int(match[2] or 1) + 1, 3)}"
        return word(zlib.crc32(path.encode())) + "".join(map(link, [*links, following]))

    assert sum(path.endswith("=1&page=3") for path in crawl(site)[0]) >= 30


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
        ("/rain?day={}", lambda n: f"Rain: {n * 4 % 15} mm"),
        ("/gallery/{}", '<img src="/photos/{}.jpg">'.format),
        ("/gallery?photo={}", '<img src="/wait.gif" data-src="/{}.jpg">'.format),
        ("/clips/{}", '<video><source src="/{}.webm"></video>'.format),
    ],
)
def test_a_long_list_is_crawled_whole(form, text):
    fetched, cut = crawl(chain(form, text), form.format(1))
    assert form.format(600) in fetched
    assert not cut


@pytest.mark.parametrize(("form", "step"), [("/page/{}/", 1), ("/list?tag=a&offset={}", 20)])
def test_an_endless_list_that_shows_its_page_number_ends(form, step):
    def site(path, _):
        n = int(re.search(r"\d+", path)[0])
        login = link(f"/login?next={quote(path, safe='')}")
        pager = link(form.format(max(1, n - step))) + link(form.format(n + step))
        return "" if "login" in path else f"Page {n // step}. Nothing found. {pager}{login}"

    fetched, cut = crawl(site, form.format(1))
    assert cut
    assert 700 < sum("login" not in path for path in fetched) < 1100


@pytest.mark.parametrize(
    ("days", "figures"),
    [(366, lambda n: f"{n % 9} mm"), (1500, lambda n: f"{100 + n % 37} mm, {200 + n % 41} hPa")],
)
def test_daily_figures_are_crawled_whole(days, figures):
    first = date(2020, 1, 1)

    def site(path, _):
        day = date.fromisoformat(path[-10:])
        following = min(day + timedelta(1), first + timedelta(days - 1))
        return f"<h1>{day}</h1>{figures((day - first).days)}" + link(f"/weather/{following}")

    fetched, cut = crawl(site, f"/weather/{first}")
    assert (len(fetched), cut) == (days, set())


def test_a_calendar_that_shows_the_days_of_each_month_ends():
    calendar = Calendar("/cal?month={y}-{m:02}")

    def site(path, _):
        month = re.search(r"(\d+)-(\d+)", path)
        return calendar(path) + (
            TextCalendar().formatmonth(*map(int, month.groups())) if month else ""
        )

    fetched, cut = crawl(site)
    assert calendar.real <= fetched
    assert cut
    assert len(fetched) < 500


@pytest.mark.parametrize("form", ["/node/{}", "/tree?id={}"])
def test_a_tree_of_pages_that_hold_only_links_is_crawled_whole(form):
    children = {number: [] for number in range(1500)}
    choose = random.Random(1)
    for number in range(1, 1500):
        children[choose.randrange(number)].append(number)

    def site(path, _):
        return "".join(link(form.format(n)) for n in children[int(re.search(r"\d+", path)[0])])

    fetched, cut = crawl(site, form.format(0))
    assert (len(fetched), cut) == (1500, set())


@pytest.mark.parametrize("name", ["{depth}{n}/", "{level}-{n}/"])
def test_a_tree_of_folders_that_hold_only_links_is_crawled_whole(name):
    def site(path, _):
        depth = path.count("/")
        names = [name.format(depth=depth, level=word(depth), n=n) for n in range(5)]
        return "".join(map(link, names)) if depth < 6 else ""

    fetched, cut = crawl(site, "/tree/")
    assert (len(fetched), cut) == (1 + 5 + 5**2 + 5**3 + 5**4, set())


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
