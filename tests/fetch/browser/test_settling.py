"""When a page is finished: the rule on its own, and then in real Chromium."""

import os
import signal
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from frontierbolt.fetch.browser.settling import PageState, Polls, Settling
from frontierbolt.fetch.transport import Request, Response
from support.rendering import HOSTS, NOTES, TRIMMED, page, script, shown
from support.servers import ROBOTS, reply

pytestmark = pytest.mark.slow

SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>'


@pytest.mark.parametrize(
    ("state", "is_receiving", "rounds"),
    [
        (PageState(True, False), False, 5),
        (PageState(True, False, 60), False, 5),
        (PageState(True, False, -1), False, 30),
        (PageState(True, True), False, 30),
        (PageState(True, False), True, 30),
        (PageState(False, False), False, None),
    ],
)
def test_the_rounds_that_a_page_gets(state, is_receiving, rounds):
    settling = Settling(wait_seconds=3)
    ends = (n for n in range(1, 99) if settling.is_finished_after(state, is_receiving=is_receiving))
    assert next(ends, None) == rounds


@pytest.mark.parametrize(
    ("query", "answer", "first_poll"),
    [
        ("", "{}", 1),
        ("t=179828160000{}", "{}", 1),
        ("r=0.1234567890{}", "{}", 1),
        ("n={}", "nothing new", 3),
        ("page={}", "items of page {}", None),
    ],
)
def test_a_poll_is_told_from_the_next_part_of_a_list(query, answer, first_poll):
    polls, found = Polls(), []
    for number in range(6):
        request = Request(f"http://a.test/api?{query.format(number)}")
        found += [number] * polls.is_poll(request)
        polls.record_answer(request, Response(200, body=answer.format(number).encode()))
    assert next(iter(found), None) == first_poll


@pytest.mark.parametrize(
    ("polled_at", "finished_at", "state", "is_polling"),
    [
        pytest.param([1, 2], 3, PageState(True, True), True, id="every second"),
        pytest.param([2], 2.5, PageState(True, False, 1.5), True, id="the next is too late"),
        pytest.param([1, 2], 2.5, PageState(True, False), False, id="it got its answer"),
        pytest.param([1, 2], 2.5, PageState(True, False, 300), False, id="and has a long timer"),
        pytest.param([0], 3, PageState(True, True), False, id="two widgets asked, and a clock"),
    ],
)
def test_whether_a_finished_page_is_still_polling(polled_at, finished_at, state, is_polling):
    now, request, settling = 0, Request("http://a.test/api"), Settling(wait_seconds=0)
    polls = Polls(lambda: now)
    polls.record_answer(request, Response(200))
    for now in polled_at:  # noqa: B007
        with polls.answering(request):
            polls.record_answer(request, Response(200))
    now = finished_at
    while not settling.is_finished_after(state, is_receiving=False):
        pass
    assert polls.go_on(settling.idle_seconds(state)) is is_polling


def test_a_page_that_reloads_while_it_is_parsed_is_whole_or_marked(fetcher, site):
    once = "if (!sessionStorage.seen) { sessionStorage.seen = 1; location.reload() }"
    for path, code in ("/once", once), ("/always", "location.reload()"):
        site.routes[path] = reply(body=f"<script>{code}</script><body><output>Content</output>")
    result = fetcher.get(f"{site.url}/once")
    assert (shown(result), result.metadata.get(TRIMMED)) == ("Content", None)
    assert fetcher.get(f"{site.url}/always").metadata[TRIMMED] == ["unspecified"]


def test_an_image_that_a_script_waits_for_is_loaded(site, render):
    names = ["inline", "late", "detached", "decoded", "forbidden", "plain"]
    site.routes |= {f"/{name}": reply(body=SVG, Content_Type="image/svg+xml") for name in names}
    site.routes["/moved"] = reply(302, Location="/detached")
    site.routes[ROBOTS] = reply(body="User-agent: *\nDisallow: /forbidden")
    result = render(
        """document.querySelector('#late').addEventListener('load', () => show('late '));
        const image = src => Object.assign(new Image(), {src});
        image('/moved').onload = event => show(`width${event.target.width} `);
        image('/decoded').decode().then(() => show('decoded '));
        image('/missing').onerror = () => show('error ');
        image('/forbidden').onload = () => show('blank ');""",
        """<img src=/inline onload="show('inline ')"><img id=late src=/late><img src=/plain>""",
    )
    assert set(shown(result).split()) == {"inline", "late", "width7", "decoded", "error", "blank"}
    assert TRIMMED not in result.metadata
    assert not {"/plain", "/forbidden"}.intersection(site.paths)


def test_a_page_that_polls_is_recorded_early_and_says_so(site, render):
    site.routes["/poll"] = reply(body=".")
    result = render(
        """setInterval(() => get('/poll?t=' + Date.now()), 200);
        (function again() { get('/poll').then(show).then(again) })()"""
    )
    assert (shown(result)[:3], result.metadata.get(TRIMMED)) == ("...", None)
    assert result.metadata[NOTES][0].startswith("the page was still polling")


def test_a_page_gets_the_start_of_an_event_stream_and_is_complete(fetcher, site):
    release = threading.Event()

    class Events(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Access-Control-Allow-Origin", "*")
            self.end_headers()
            if self.path != ROBOTS:
                self.wfile.write(b"data: first\n\n")
                release.wait(60)

    with ThreadingHTTPServer((next(HOSTS), 0), Events) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        url = "http://{}:{}/events".format(*server.server_address)
        site.routes["/"] = page(
            f"""const events = new EventSource('{url}');
            events.onmessage = event => show(event.data); events.onerror = () => show('lost')"""
        )
        try:
            result = fetcher.get(site.url)
        finally:
            release.set()
            server.shutdown()
    assert (shown(result), result.metadata.get(TRIMMED)) == ("first", None)
    assert NOTES not in result.metadata


def test_a_starved_page_that_works_in_slices_is_waited_for(site, render):
    """React's scheduler works so, and changes the document only at the end."""

    def starve():
        children = psutil.Process(os.getpid()).children(recursive=True)
        renderers = [each for each in children if "--type=renderer" in " ".join(each.cmdline())]
        for number, seconds in [(signal.SIGSTOP, 0.7), (signal.SIGCONT, 0.02)] * 5:
            for renderer in renderers:
                with suppress(psutil.Error):
                    renderer.send_signal(number)
            time.sleep(seconds)

    starving = threading.Thread(target=starve)

    def route():
        starving.start()
        return script(
            """const channel = new MessageChannel(); let slices = 300;
            channel.port1.onmessage = () => {
                for (const end = performance.now() + 5; performance.now() < end;);
                if (slices--) channel.port2.postMessage(0);
                else setTimeout(() => import('/nested.js'), 300);
            };
            channel.port2.postMessage(0)"""
        )

    site.routes |= {"/route.js": route, "/nested.js": script("show('drawn')")}
    result = render("onload = () => import('/route.js')")
    starving.join()
    assert (shown(result), result.metadata.get(TRIMMED)) == ("drawn", None)
