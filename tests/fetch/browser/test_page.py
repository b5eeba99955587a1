"""Waiting for a selector, scrolling, and the user's hook, in real Chromium."""

import asyncio
import contextlib
import select
import socket

import pytest

from frontierbolt.bolts import FetcherBolt, Page
from frontierbolt.parse.revisits import Revisits
from frontierbolt.testing import BoltHost
from support.crawls import run
from support.rendering import NOTES, RENDER, SEEDED, TRIMMED, notes, page, shown
from support.servers import ROBOTS, Fetching, Site, reply

pytestmark = pytest.mark.slow

WAIT_FOR, SCROLL = "frontierbolt.browser.wait.for", "frontierbolt.browser.scroll"
PATIENT = RENDER | {"http.timeout": 55_000}
TALL = "<div style='height: 3000px'></div>"
BATCHES = "let n = 0; const more = () => n < 3 && document.body.append(new Option(show(n++)));"


@pytest.fixture(scope="module")
def scroller():
    with Fetching(PATIENT | {SCROLL: True}) as fetcher:
        yield fetcher


@pytest.fixture(scope="module")
def interacting():
    """Return a function that fetches a site's page with a hook."""
    hooks = {}
    with Fetching(PATIENT, interact=lambda page, request: hooks[request.url](page)) as fetcher:

        def fetch(site, hook):
            hooks[f"{site.url}/"] = hook
            return fetcher.get(site.url, SEEDED)

        yield fetch


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--render", "--wait-for", "a::text"], "--wait-for: frontierbolt.browser.wait.for is 'a:"),
        (["--wait-for", "a"], "--wait-for needs --render"),
        (["--scroll"], "--scroll needs --render"),
    ],
)
def test_wrong_usage_is_refused_before_anything_starts(tmp_path, site, arguments, message):
    assert message in run("crawl", site.url, *arguments, cwd=tmp_path, code=2).err
    assert (list(tmp_path.iterdir()), site.paths) == ([], [])


@pytest.mark.parametrize("setting", [{WAIT_FOR: "p"}, {SCROLL: True}])
def test_changing_them_voids_validators(setting):
    page = Page("http://a.test/", b"", {"protocol.etag": ["1"]}, {})
    Revisits(RENDER).finish_record(page)
    assert Revisits(RENDER).metadata_for(page.record, conditional=True) == {"protocol.etag": ["1"]}
    assert Revisits(RENDER | setting).metadata_for(page.record, conditional=True) == {}


def test_a_page_without_scripts_is_checked_for_the_selector_without_waiting(site):
    site.routes |= {"/with": reply(body="<p>Here"), "/without": reply(body="<b>Not here")}
    with Fetching(PATIENT | {WAIT_FOR: "p"}) as fetcher:
        found, lacking = fetcher.get_all([f"{site.url}/with", f"{site.url}/without"])
    assert (notes(found), notes(lacking)) == (
        [],
        ["nothing matched 'p' in this page without scripts"],
    )
    assert b"Not here" in lacking.body and lacking.metadata[TRIMMED] != ["time"]


def test_a_401_for_a_script_is_marked_only_if_the_crawl_has_credentials(site):
    routes = {"/": page("get('/api')"), "/api": reply(401)}
    site.routes |= routes
    config = {"http.custom.headers": ["X-Key: 1"], "frontierbolt.login.origins": [site.url]}
    with Site(routes) as public, Fetching(PATIENT | config) as fetcher:
        results = fetcher.get_all([site.url, public.url])
    assert list(map(notes, results)) == [[f"a request failed: {site.url}/api: HTTP 401"], []]


def test_a_selector_is_waited_for_also_in_a_shadow_root_and_while_the_page_polls(site):
    site.routes["/"] = page(
        """const root = document.querySelector('div').attachShadow({mode: 'closed'});
        setInterval(() => get('/poll'), 200);
        setTimeout(() => { root.innerHTML = `<b title='"'></b>`; show('late') }, 1500)""",
        "<div></div>",
    )
    config = PATIENT | {WAIT_FOR: """[title='"']""", "frontierbolt.browser.wait.secs": 0}
    with Fetching(config) as fetcher:
        result = fetcher.get(site.url)
    assert (shown(result), notes(result)) == ("late", [])


@pytest.mark.parametrize(
    ("markup", "code"),
    [
        pytest.param("", "onscroll = more", id="too short to scroll"),
        pytest.param(
            f"{TALL}<hr>{TALL}{TALL}",
            """new IntersectionObserver(([entry]) => entry.isIntersecting && more())
                .observe(document.querySelector('hr'))""",
            id="behind an element that stays in view",
        ),
        pytest.param(
            f"<style>html {{scroll-behavior: smooth}}</style>{TALL}<hr>{TALL}{TALL}",
            """const {y} = document.querySelector('hr').getBoundingClientRect();
            const check = () => scrollY < y && y < scrollY + innerHeight && show('012');
            let timer; onscroll = () => { clearTimeout(timer); timer = setTimeout(check, 200) }""",
            id="in the middle, on a timer",
        ),
        pytest.param(
            f"{TALL}<div id=box style='height: 900px; overflow: auto'>{TALL}<hr></div>{TALL}",
            """new IntersectionObserver(([entry]) => entry.isIntersecting && show('012'))
                .observe(document.querySelector('hr'))""",
            id="in a box far down",
        ),
    ],
)
def test_scrolling_reaches_content_that_is(scroller, site, markup, code):
    site.routes["/"] = page(BATCHES + code, markup)
    result = scroller.get(site.url)
    assert (shown(result)[:3], notes(result)) == ("012", [])


def test_an_endless_feed_is_cut_at_the_size_limit(scroller, site):
    site.routes["/"] = page("onscroll = () => document.body.append(new Option('x'.repeat(4e4)))")
    result = scroller.get(site.url)
    assert (len(result.body), result.metadata[TRIMMED]) == (100_000, ["length"])
    assert notes(result)[0].startswith("scrolling stopped at http.content.limit")


def test_a_list_that_drops_its_rows_is_marked(scroller, site):
    code = "onscroll = () => document.querySelector('nav').replaceChildren()"
    links = "".join(f"<a href=/{number}></a>" for number in range(30))
    site.routes["/"] = page(code, f"<nav>{links}</nav>{TALL}")
    assert notes(scroller.get(site.url)) == ["the page removed 30 links while it was scrolled"]


def test_what_is_unfinished_at_the_deadline_is_marked_and_the_page_is_kept(site, other):
    async def interact(page, request):
        if request.url.startswith(other.url):
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.Event().wait()
            await asyncio.Event().wait()

    endless = f"onscroll = () => document.body.insertAdjacentHTML('beforeend', `{TALL}`)"
    site.routes["/"] = page(f"show('so far'); {endless}")
    other.routes["/"] = page("show('so far')", "<p class=never>")
    config = RENDER | {"http.timeout": 12_000, WAIT_FOR: ".never", SCROLL: True}
    with Fetching(config, interact=interact) as fetcher:
        feed, hung = fetcher.get_all([site.url, other.url])
    for result in feed, hung:
        assert (shown(result), result.metadata[TRIMMED]) == ("so far", ["time"])
    assert notes(feed) == [
        "nothing matched '.never' within http.timeout",
        "scrolling stopped at http.timeout, before the end of the page",
    ]
    assert notes(hung)[0] == "interact did not return within http.timeout"


def test_what_a_hook_starts_is_waited_for_also_on_a_page_without_scripts(interacting, site):
    site.routes |= {"/": reply(body="<output></output>"), "/api": reply(body="data")}
    code = """void fetch('/api').then(r => r.text()).then(text =>
        setTimeout(() => document.querySelector('output').append(text), 700))"""
    result = interacting(site, lambda page: page.evaluate(code))
    assert (shown(result), notes(result)) == ("data", [])


@pytest.mark.parametrize(
    ("error", "note"),
    [
        (TimeoutError("a\rb\nc"), "TimeoutError: a\rb"),
        (SystemExit(3), "PageError: SystemExit: 3"),
        (asyncio.CancelledError(), "PageError: CancelledError: "),
    ],
)
def test_a_page_whose_hook_raises_is_kept_and_marked(interacting, site, error, note):
    async def hook(page):
        raise error

    site.routes["/"] = page("show('kept')")
    result = interacting(site, hook)
    assert (shown(result), notes(result)) == ("kept", [f"interact raised {note}"])


def test_a_hook_neither_leaves_the_page_nor_reaches_a_private_address(interacting, site):
    async def hook(page):
        for link in await page.locator("a").all():
            await link.click(no_wait_after=True)
        extra = await page.context.new_page()
        for attempt in page.goto(f"{site.url}/next"), extra.goto(url), page.request.get(url):
            with pytest.raises(Exception, match=r"ERR_|disposed|closed"):
                await attempt
        await page.evaluate(f"get('{url}').then(show)")

    with socket.create_server(("127.0.0.1", 0)) as private:
        url = "http://{}:{}/".format(*private.getsockname())
        links = f"<a href={url} target=_blank>a</a><a href=/file download>b</a><a href={url}>c</a>"
        site.routes |= {"/": page("", links), "/file": reply(302, Location=url)}
        result = interacting(site, hook)
        assert select.select([private], [], [], 0)[0] == []
    assert (shown(result), site.paths) == ("failed", [ROBOTS, "/"])
    assert notes(result) == [
        f"a request failed: {site.url}/next: a scroll or a hook may not leave the page"
    ]


class Attribute(FetcherBolt):
    interact = True


class Method(FetcherBolt):
    async def interact(self, url, payload):
        payload["X-From"] = "its own"

    async def prepare_request(self, request):
        await self.interact(request.url, request.headers)


class Mixin:
    def interact(self):
        return "its own"


class Mixed(FetcherBolt, Mixin):
    def prepare_request(self, request):
        request.headers["X-From"] = self.interact()


@pytest.mark.parametrize("bolt", [Attribute, Method, Mixed])
def test_a_subclass_keeps_its_own_use_of_the_name(bolt, site):
    site.routes["/"] = page("show(1)")
    with BoltHost(bolt, ["url"], config=RENDER | {"fetcher.server.delay": 0}) as host:
        assert host.outcome(host.send([site.url])) == "ack"
        *_, metadata, status = host.emitted[-1].values
    assert (status, metadata.get(NOTES)) == ("FETCHED", None)
    assert site.requests[-1].headers.get("X-From") == (None if bolt is Attribute else "its own")
