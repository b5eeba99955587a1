"""One crawl, on real Storm, of a site with every hazard of content and safety."""

import gzip
import subprocess
import sys
import time
import zlib
from collections import Counter
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import brotli
import pytest
from warcio import ArchiveIterator

from frontierbolt.metrics import read_metrics
from support.crawls import records, run
from support.parsing import anchors, sitemap_index, urlset
from support.sites import Server, serve

pytestmark = pytest.mark.slow

MIB = 2**20
SETTINGS = {
    "http.timeout": 5000,
    "max.fetch.errors": 2,
    "frontierbolt.warc.file.bytes": 20_000,
    "frontierbolt.private.allow": "127.0.2.2",  # where the seed redirects to
}


def page(body="", kind="text/html", status=200, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return status, {"Content-Type": kind} | headers, body.encode() if type(body) is str else body


def moved(location, status=302):
    return page(status=status, Location=location)


def fetched(**fields):
    return {"status": "FETCHED", **fields}


def error(words, **fields):
    return {"status": "ERROR", "error": words, **fields}


def hazards(site, outside):
    """Path: (response, expected record). The first group is linked from the home page."""
    leaf = page("leaf"), fetched(text="leaf")
    redirection = {"status": "REDIRECTION"}
    titled = b"<title>packed</title>"
    entities = '<!DOCTYPE x [<!ENTITY e "expanded">]>' + urlset(
        f"{site}/&e;", f"{site}/in/entities"
    )
    linked = {
        "/base": (page("<base href=/based/>" + anchors("leaf")), fetched()),
        "/frames": (page("<frameset><frame src=/in/frame></frameset>"), fetched()),
        "/embeds": (page("<iframe src=/in/iframe></iframe><area href=/in/area>"), fetched()),
        "/refresh": (
            page("<meta http-equiv=refresh content='0;url=/in/refresh'>"),
            fetched(redirect_to=f"{site}/in/refresh"),
        ),
        "/spellings": (page(anchors("/%7ex?b=1&a=%25", "/./~x?b=1&amp;a=%25#y")), fetched()),
        "/chain": (moved("chain2", 301), redirection | {"redirect_to": f"{site}/chain2"}),
        "/loop": (moved("/loop2"), redirection),
        "/self": (moved("/self"), error("to itself")),
        "/endless/0": (moved("1"), redirection),
        "/away": (moved(f"{outside}/"), redirection | {"dropped": {"scope": [f"{outside}/"]}}),
        "/file": (moved("file:///nowhere"), redirection | {"outlinks": []}),
        "/bom": (page("\ufeff<title>é</title>", "text/html;charset=koi8-r"), fetched(title="é")),
        "/header": (
            page(
                "<meta charset=utf-8><title>Я</title>".encode("koi8-r"), "text/html;charset=koi8-r"
            ),
            fetched(title="Я"),
        ),
        "/meta": (page("<meta charset=euc-kr><title>한".encode("euc-kr")), fetched(title="한")),
        "/latin": (page("<meta charset=latin1><title>é".encode("latin-1")), fetched(title="é")),
        "/text": (
            page("<style>s</style><p>a<b>b</b></p><p>c</p><script>s</script>"),
            fetched(text="ab c"),
        ),
        "/gzip": (page(gzip.compress(titled), Content_Encoding="gzip"), fetched(title="packed")),
        "/zlib": (page(zlib.compress(titled), Content_Encoding="deflate"), fetched(title="packed")),
        "/br": (page(brotli.compress(titled), Content_Encoding="br"), fetched(title="packed")),
        "/paper.pdf": (
            page(anchors("/never"), "application/pdf"),
            fetched(content_type="application/pdf", text=None, outlinks=[]),
        ),
        "/404": (page(anchors("/never"), status=404), error("404", http_status=404)),
        "/410": (page(status=410), error("410", http_status=410)),
        "/500": (page(status=500), error("500", http_status=500)),
        "/barred": (None, error("robots.txt", http_status=None)),
        "/noindex": (
            page("<meta name=robots content=noindex>" + anchors("/in/noindex")),
            fetched(noindex=True, text=None),
        ),
        "/nofollow": (page(anchors("/never"), X_Robots_Tag="nofollow"), fetched(nofollow=True)),
        "/trap/": (page(anchors("a/")), fetched()),
        "/links": (
            page(anchors("/" + "x" * 3000, "/never.zip", "mailto:a@b.test", "http://[")),
            fetched(
                dropped={"too_long": [f"{site}/{'x' * 3000}"], "excluded": [f"{site}/never.zip"]}
            ),
        ),
        "/escapes": (
            page("<title>\x1b[2J</title><a href='/in/\x1b[2J'>"),
            fetched(title="\x1b[2J"),
        ),
        "/surrogate": (page(b"<a href='/in/&#xD800;'>\xed\xa0\x80"), fetched()),
        "/nested": (page("<div>" * 200_000), error("nested more than 2000 deep")),
        "/huge": (page(bytes(11 * MIB), "video/mp4"), fetched(truncated=True)),
        "/bomb": (
            page(gzip.compress(b" " * 200 * MIB), Content_Encoding="gzip"),
            fetched(truncated=True, text=""),
        ),
        "/drip": ("drip", error("no complete answer")),
    }
    maps = [f"{site}/maps/{name}" for name in ("xml", "gz", "txt", "bomb", "entities", "large")]
    others = {
        "/home": (page(anchors(*linked)), fetched(depth=0)),
        "/chain2": (moved("/in/chain", 307), redirection | {"depth": 1}),
        "/loop2": (moved("/loop"), redirection),
        **{f"/endless/{n}": (moved(str(n + 1)), redirection) for n in range(1, 20)},
        "/endless/20": (moved("21"), error("more than 20 redirects")),
        **{"/trap/" + "a/" * n: (page(anchors("a/")), fetched()) for n in (1, 2, 3)},
        "/maps/index": (page(sitemap_index(*maps), "text/xml"), fetched(outlinks=maps)),
        "/maps/xml": (page(urlset(f"{site}/in/xml"), "text/xml"), fetched()),
        "/maps/gz": (page(gzip.compress(urlset(f"{site}/in/gz").encode()), "a/gzip"), fetched()),
        "/maps/txt": (page(f"{site}/in/txt\n", "text/plain"), fetched()),
        "/maps/bomb": (
            page(gzip.compress(b"<urlset>" + b" " * 200 * MIB), "application/gzip"),
            error("larger than"),
        ),
        "/maps/entities": (page(entities, "text/xml"), fetched(outlinks=[f"{site}/in/entities"])),
        "/maps/large": (
            page(urlset(*(f"{site}/{n}.zip" for n in range(50_000)), f"{site}/in/large"), "a/xml"),
            fetched(),
        ),
        "/rss": (
            page("<rss><channel><item><link>/in/rss</link></item></channel></rss>", "text/xml"),
            fetched(),
        ),
        "/atom": (page("<feed><entry><link href='/in/atom'/></entry></feed>", "a/xml"), fetched()),
        "/based/leaf": leaf,
        "/~x?b=1&a=%25": leaf,
    }
    leaves = "frame iframe area refresh chain noindex xml gz txt entities large rss atom"
    names = [*leaves.split(), "%1B%5B2J", "%EF%BF%BD"]
    return linked | others | {f"/in/{name}": leaf for name in names}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked[self.path] += 1
        response = self.server.responses.get(self.path) or page(status=404)
        dripping = response == "drip"
        status, headers, body = page(bytes(600)) if dripping else response
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        for piece in [b"x"] * len(body) if dripping else [body]:
            self.wfile.write(piece)
            time.sleep(dripping)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hazards")
    with (
        Server(Handler, "127.0.2.2") as site,
        serve(lambda *_: "private", host="127.0.2.3") as outside,
    ):
        table = hazards(site.url, outside.url)
        robots = f"User-agent: *\nDisallow: /barred\nSitemap: {site.url}/maps/index\n"
        robots += f"Sitemap: {outside.url}/map\n"
        site.responses = {path: response for path, (response, _) in table.items()}
        site.responses["/robots.txt"] = page(robots, "text/plain")
        site.asked = Counter()
        moves = {"/": f"{site.url}/home", "/inward": f"{outside.url}/inward"}

        def old_home(path, headers):
            return (301, {"Location": moves[path]}, "") if path in moves else None

        with serve(old_home, host="127.0.2.1") as old:
            seeds = [f"{old.url}/", f"{old.url}/inward", f"{site.url}/rss", f"{site.url}/atom"]
            options = [
                word for item in SETTINGS.items() for word in ("--set", "{}={}".format(*item))
            ]
            options += ["--dir", folder, "--delay", 0, "--warc", "--exclude", r"\.zip$"]
            command = run("crawl", *seeds, *options)
    return SimpleNamespace(
        folder=folder, table=table, site=site, old=old, outside=outside, command=command
    )


def test_each_hazard_has_the_right_record(crawl):
    lines = {line["url"]: line for line in records(crawl.folder)}
    elsewhere = {f"{crawl.old.url}/", f"{crawl.old.url}/inward", f"{crawl.outside.url}/inward"}
    elsewhere.add(f"{crawl.outside.url}/map")
    assert lines.keys() == {crawl.site.url + path for path in crawl.table} | elsewhere
    assert len(records(crawl.folder)) == len(lines)
    for path, (_, expected) in crawl.table.items():
        line = lines[crawl.site.url + path]
        for field, value in expected.items():
            assert value in line[field] if field == "error" else line[field] == value, (path, line)


def test_only_temporary_failures_are_requested_twice(crawl):
    once = dict.fromkeys([*crawl.table.keys() - {"/barred"}, "/robots.txt"], 1)
    # A timeout while the fetcher's own process stood still does not count as the page's error.
    excused = read_metrics(crawl.folder / "metrics")["fetcher"].get("interrupted", 0)
    assert crawl.site.asked == once | {"/500": 2, "/drip": 2 + excused}


def test_neither_a_seeds_redirect_nor_a_sitemap_reaches_a_private_address(crawl):
    lines = [line for line in records(crawl.folder) if line["url"].startswith(crawl.outside.url)]
    assert [line["status"] for line in lines] == ["ERROR"] * 2
    assert all("private address" in line["error"] for line in lines)
    assert crawl.outside.requests == []


def test_dropped_links_are_counted(crawl):
    counts = read_metrics(crawl.folder / "metrics")["parser"]
    assert {name: n for name, n in counts.items() if name.startswith("dropped_")} == {
        "dropped_excluded": 50_001,
        "dropped_long_chain": 1,
        "dropped_malformed": 2,
        "dropped_nofollow": 1,
        "dropped_repeated_path": 1,
        "dropped_scheme": 2,
        "dropped_scope": 1,
        "dropped_too_long": 1,
    }


def test_no_escape_code_reaches_the_terminal_or_a_log(crawl):
    logs = [path.read_text(errors="replace") for path in crawl.folder.glob("logs/*.log")]
    assert logs and "\x1b" not in "".join([crawl.command.out, crawl.command.err, *logs])


def test_the_archive_holds_every_response(crawl):
    paths = sorted(crawl.folder.glob("pages/*.warc.gz"))
    subprocess.run([sys.executable, "-m", "warcio.cli", "check", *paths], check=True)
    bodies = {}
    for path in paths:
        with path.open("rb") as file:
            for record in ArchiveIterator(file):
                if record.rec_type == "response":
                    bodies[record.rec_headers["WARC-Target-URI"]] = record.content_stream().read()
    assert len(paths) > 1
    assert bodies.keys() == {line["url"] for line in records(crawl.folder) if line["http_status"]}
    assert bodies[f"{crawl.site.url}/br"] == b"<title>packed</title>"
