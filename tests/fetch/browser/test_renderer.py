"""Rendering in real Chromium. 127.0.1.x is allowed and stands for the web; 127.0.0.x is private."""

import contextlib
import gzip
import select
import socket
import threading

import pytest

from frontierbolt.parse.html import read_document
from support.rendering import HOSTS, RENDER, SEEDED, TRIMMED, page, script, shown
from support.servers import ROBOTS, Fetching, Site, held_until, in_turn, reply, secure_site
from support.tls import Authority

pytestmark = pytest.mark.slow


def test_data_from_requests_and_timers_is_waited_for(site, render):
    site.routes["/api"] = reply(body=gzip.compress("é".encode()), Content_Encoding="gzip")
    result = render(
        """setTimeout(() => show('never'), 60000);
        setTimeout(async () => {
            const text = await get('/api', {method: 'POST', body: new Uint8Array([0, 255])});
            setTimeout(() => show(text + '①'), 900);
        }, 900)""",
        "<noscript>Enable JavaScript</noscript>",
        ETag="1",
    )
    assert shown(result) == "é①"
    assert b"Enable JavaScript" not in result.body
    assert not {TRIMMED, "protocol.etag"} & result.metadata.keys()
    assert site.paths == [ROBOTS, "/", "/api"]
    assert (site.requests[2].method, site.requests[2].body) == ("POST", b"\x00\xff")
    assert site.requests[2].headers["User-Agent"] == "frontierbolt (web crawler)"


def test_a_page_is_requested_whole_although_its_source_has_not_changed(fetcher, site):
    fetcher.get(site.url, {"protocol.etag": ["1"]})
    assert "If-None-Match" not in site.requests[1].headers


def test_what_has_no_script_to_run_skips_the_browser(site):
    code = b"<script>document.write(1)</script>"
    site.routes = {
        ROBOTS: reply(body=code),
        "/text": reply(body=code, Content_Type="text/plain"),
        "/static": reply(body="<p>Static"),
        "/missing": reply(404, code),
    }
    with Fetching(RENDER | {"frontierbolt.browser.path": "false"}) as fetcher:
        results = fetcher.get_all([site.url + path for path in ("/text", "/static", "/missing")])
    assert [result.body for result in results] == [code, b"<p>Static", b""]


def test_declared_closed_roots_and_slots_that_a_script_fills_are_kept_in_order(render):
    result = render(
        """const host = document.querySelector('div');
        const root = host.attachShadow({mode: 'open', slotAssignment: 'manual'});
        root.innerHTML = '<slot></slot>one <slot></slot> three';
        root.children[1].assign(host.firstChild)""",
        "<div><b>two</b></div><p><template shadowrootmode='closed'>four</template></p>",
    )
    assert read_document(result.body.decode()).text == "one two three four"


def test_shadow_roots_and_the_url_of_relative_links_are_kept(site, render):
    result = render(
        """const outer = document.querySelector('div').attachShadow({mode: 'closed'});
        outer.innerHTML = '<p></p>';
        outer.firstChild.attachShadow({mode: 'open'}).innerHTML = '<a href=x>' + 6 * 7;
        history.pushState({}, '', '/app/');
        alert('blocks the page')""",
        "<div></div>",
    )
    inner = '<template shadowrootmode="open"><a href="x">42</a></template>'
    assert f'<template shadowrootmode="closed"><p>{inner}</p>'.encode() in result.body
    assert f'<base href="{site.url}/app/">'.encode() in result.body


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("text/html", '<meta charset=sjis><a href="/?q=日"></a>{}'),
        ("application/xhtml+xml", '<html xmlns="http://www.w3.org/1999/xhtml">{}</html>'),
    ],
)
def test_the_result_is_utf_8(fetcher, site, kind, body):
    body = body.format(
        "<output>日</output><script>document.querySelector('output').append(1)</script>"
    )
    encoded = body.encode("sjis" if "sjis" in body else "utf-8")
    site.routes["/"] = reply(body=encoded, Content_Type=kind)
    result = fetcher.get(site.url)
    assert shown(result) == "日1"
    assert result.metadata["protocol.content-type"] == [f"{kind}; charset=utf-8"]
    assert (b"?q=%93%FA" in result.body) is ("sjis" in body)


def test_modules_and_workers_load_through_redirects(site, render):
    site.routes |= {
        "/latest.js": reply(302, Location="/v2/main.js"),
        "/v2/main.js": script("import './start.js'"),
        "/v2/start.js": script("new Worker('/worker.js').onmessage = event => show(event.data)"),
        "/worker.js": script("fetch('/data').then(r => r.text()).then(postMessage)"),
        "/data": reply(body="from the worker"),
    }
    assert shown(render("", "<script type=module src=/latest.js></script>")) == "from the worker"


def test_scripts_are_cached_between_pages_but_data_is_not(site, render):
    site.routes |= {
        "/app.js": script("onload = () => get('/data').then(show)"),
        "/fresh.js": script("", Cache_Control="no-store"),
        "/data": in_turn(reply(body="one"), reply(body="two")),
    }
    markup = "<script src=/app.js></script><script src=/fresh.js></script>"
    assert [shown(render("", markup)) for _ in range(2)] == ["one", "two"]
    assert (site.paths.count("/app.js"), site.paths.count("/fresh.js")) == (1, 2)


def test_images_fonts_media_and_frames_are_not_loaded(site, render):
    markup = """<img src=/a.png><video src=/a.mp4 poster=/b.png autoplay></video>
        <iframe src=/frame></iframe><link rel=icon href=/icon><link rel=prefetch href=/next>
        <link rel=stylesheet href=/style.css><object data=/object></object>Text"""
    css = "@font-face {font-family: a; src: url(/a.woff)} * {font-family: a; background: url(/c)}"
    site.routes["/style.css"] = reply(body=css, Content_Type="text/css")
    result = render("navigator.sendBeacon('/beacon'); open('/popup'); show(1)", markup)
    assert (shown(result), result.metadata.get(TRIMMED)) == ("1", None)
    assert site.paths == [ROBOTS, "/", "/style.css"]


def test_navigation_is_a_redirect_that_the_browser_does_not_follow(site, render):
    result = render("setTimeout(() => location.replace('/next?a=1'), 100)")
    assert result.status == "REDIRECTION"
    assert result.metadata["_redirTo"] == [f"{site.url}/next?a=1"]
    assert site.paths == [ROBOTS, "/"]


def test_a_page_that_sets_a_cookie_and_reloads_is_requested_again(fetcher, site):
    gate = page("document.cookie = 'passed=1'; location.reload()")
    site.routes["/"] = in_turn(gate, page("show('inside'); location.reload()"))
    assert shown(fetcher.get(site.url)) == "inside"
    assert [visit.headers.get("Cookie") for visit in site.requests[1:]] == [None, "passed=1"]


def test_scripts_and_requests_share_the_sessions_cookies(fetcher, site, render):
    site.routes |= {
        "/hidden": reply(Set_Cookie="hidden=1; HttpOnly"),
        "/old": reply(Set_Cookie="old=2"),
        "/api": reply(Set_Cookie="api=3"),
    }
    fetcher.get_all([f"{site.url}/hidden", f"{site.url}/old"])
    result = render(
        """show(document.cookie + '|');
        document.cookie = 'old=; max-age=0';
        document.cookie = 'script=4';
        get('/api').then(() => { show(document.cookie); document.cookie = 'late=5' })"""
    )
    fetcher.get(f"{site.url}/later")
    assert shown(result) == "old=2|script=4; api=3"
    api, later = (set(visit.headers["Cookie"].split("; ")) for visit in site.requests[-2:])
    assert api == {"hidden=1", "script=4"}
    assert later == api | {"api=3", "late=5"}


def test_robots_txt_applies_to_a_pages_requests(site, other, render, caplog):
    site.routes[ROBOTS] = other.routes[ROBOTS] = reply(body="User-agent: *\nDisallow: /no")
    site.routes["/indirect"] = reply(302, Location="/no")
    result = render(f"['/no', '/indirect', '{other.url}/no', '{other.url}/yes'].map(u => get(u))")
    assert (site.paths, other.paths) == ([ROBOTS, "/", "/indirect"], [ROBOTS, "/yes"])
    assert result.metadata[TRIMMED] == ["unspecified"]
    assert f"{site.url}/no: robots.txt does not allow it" in caplog.text


def test_a_429_for_its_data_is_the_pages_own(site, render):
    site.routes["/api"] = reply(429, Retry_After=100)
    result = render("get('/api')")
    assert (result.status, result.metadata["fetch.statusCode"]) == ("FETCH_ERROR", ["429"])
    assert result.metadata["protocol.retry-after"] == ["100"]


def test_the_size_limit_holds_for_the_result_and_for_each_request(site, render):
    site.routes["/large"] = reply(body="x" * 100_001)
    result = render("get('/large').then(text => show(text + 'é'.repeat(60000)))")
    assert "<output>failedéé".encode() in result.body
    assert (len(result.body), result.metadata[TRIMMED]) == (100_000, ["length"])


def test_a_page_reaches_no_private_address_by_any_route(fetcher, site):
    with contextlib.ExitStack() as stack:
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.bind(tcp.getsockname())
        inside = "{}:{}".format(*tcp.getsockname())
        url = f"http://{inside}/"
        attempts = f"fetch('{url}').catch(() => 0); new WebSocket('ws://{inside}');"
        site.routes["/indirect"] = reply(302, Location=url)
        site.routes["/worker.js"] = script(attempts)
        site.routes["/"] = page(
            f"""{attempts}
            new Worker('/worker.js'); new SharedWorker('/worker.js');
            navigator.serviceWorker.register('/worker.js');
            new EventSource('{url}'); navigator.sendBeacon('{url}'); open('{url}');
            new WebTransport('https://{inside}/');
            const peer = new RTCPeerConnection({{iceServers: [
                {{urls: 'stun:{inside}'}},
                {{urls: 'turn:{inside}?transport=tcp', username: 'a', credential: 'b'}}]}});
            peer.createDataChannel('a'); peer.setLocalDescription();
            onpagehide = () => fetch('{url}', {{keepalive: true}});
            onload = () => document.querySelector('a').click();
            setTimeout(async () => show(await get('/indirect', {{mode: 'no-cors'}})), 1000)""",
            f"""<link rel=preconnect href={url}><link rel=prefetch href={url}>
            <script src={url}></script><iframe src={url}></iframe><a download href=/indirect></a>
            <iframe sandbox=allow-scripts srcdoc="<script>{attempts}</script>"></iframe>
            <script type=speculationrules>{{"prefetch": [{{"urls": ["{url}"]}}]}}</script>""",
        )
        assert shown(fetcher.get(site.url, SEEDED)) == "failed"  # as if a seed had linked to it
        assert select.select([tcp, udp], [], [], 0)[0] == []


def test_a_page_on_a_seeded_private_host_may_load_from_that_host(fetcher):
    with Site({"/": page("get('/api').then(show)"), "/api": reply(body="data")}) as inside:
        assert shown(fetcher.get(inside.url, SEEDED)) == "data"


def test_secrets_stay_with_their_origin_and_its_pages(site, other):
    login = {"http.custom.headers": ["X-Key: s3cret"], "frontierbolt.login.origins": [site.url]}
    site.routes["/api"] = reply(body="private", Set_Cookie="id=1")
    site.routes["/away"] = reply(302, Location=f"{other.url}/open")
    other.routes["/open"] = reply(body="open", Access_Control_Allow_Origin="*")
    site.routes["/"] = page("get('/api').then(show).then(() => get('/away')).then(show)")
    other.routes["/"] = page(f"get('{site.url}/api').then(show)")
    with Fetching(RENDER | login) as fetcher:
        assert shown(fetcher.get(site.url)) == "privateopen"
        assert shown(fetcher.get(other.url)) == "failed"  # the browser's cross-origin rules hold
    *own, foreign = site.requests
    assert {visit.headers["X-Key"] for visit in own} == {"s3cret"}
    assert foreign.path == "/api"
    for visit in foreign, *other.requests:
        assert not {"X-Key", "Cookie"} & visit.headers.keys()


def test_a_pages_requests_trust_the_users_authority(tmp_path):
    authority = Authority(tmp_path)
    routes = {"/": page("get('/api').then(show)"), "/api": reply(body="data")}
    config = RENDER | {"frontierbolt.cacert.file": str(authority.certificate)}
    with secure_site(authority, routes) as site, Fetching(config) as fetcher:
        assert shown(fetcher.get(site.url, SEEDED)) == "data"


@pytest.mark.parametrize(
    "endless",
    [
        "let n = 0; setInterval(() => get(`/part/${n++}`), 200)",
        "get('/held')",
        "while (true);",
        "setInterval(() => { while (true); })",
        "(function again() { Promise.resolve().then(again) })()",
    ],
)
def test_a_page_that_never_settles_is_kept_as_it_is_at_the_deadline(site, endless):
    release = threading.Event()
    site.routes["/held"] = held_until(release, reply())
    site.routes["/"] = page(f"show('so far'); {endless}")
    site.routes["/next"] = page("show('next')")
    with Fetching(RENDER | {"http.timeout": 9000}) as fetcher:
        result, following = fetcher.get_all([site.url, f"{site.url}/next"])
    release.set()
    assert (shown(result), result.metadata[TRIMMED]) == ("so far", ["time"])
    assert shown(following) == "next"


def test_a_page_that_keeps_changing_without_requests_is_complete(render):
    result = render("setInterval(() => show('.'), 100)")
    assert shown(result).startswith("...")
    assert TRIMMED not in result.metadata


def test_open_pages_are_bounded_and_waiting_does_not_use_up_the_deadline():
    config = RENDER | {"frontierbolt.browser.pages": 2, "http.timeout": 9000}
    routes = {"/": page("setTimeout(() => get('/last').then(() => show('done')), 2000)")}
    with contextlib.ExitStack() as stack, Fetching(config) as fetcher:
        sites = [stack.enter_context(Site(routes, host=next(HOSTS))) for _ in range(6)]
        results = fetcher.get_all([site.url for site in sites])
    assert {(shown(result), TRIMMED in result.metadata) for result in results} == {("done", False)}
    spans = [(site.requests[1].at, site.requests[2].at) for site in sites]
    assert max(sum(start <= at < end for start, end in spans) for at, _ in spans) == 2
