"""A site and the settings are edited between a crawl and its refresh, on Storm."""

import json
import zlib

import pytest

from support import commands, crawls
from support.parsing import anchors
from support.sites import serve

MAX_LINKS = "parser.emitOutlinks.max.per.page"


def product(origin, clock):
    return f"<main data-origin={origin}><h1>robots</h1><p>Coffee</main><footer>{clock}</footer>"


@pytest.mark.slow
@pytest.mark.storm
@pytest.mark.timeout(600)
def test_a_refresh_follows_the_edits_and_keeps_what_the_seed_gave(tmp_path):
    pages = {
        "/": anchors("/peru", "/same", "/gone"),
        "/list": anchors(*(f"/{n}" for n in range(5))),
        "/peru": product("Peru", 1),
        "/same": product("Chad", 1),
        **{f"/{n}": f"{n}{anchors('/too-deep')}" for n in range(5)},
        "/too-deep": anchors("/never"),
    }

    def answer(path, headers):
        if path not in pages:
            return None
        etag = {"ETag": str(zlib.crc32(pages[path].encode()))}
        is_current = headers.get("If-None-Match") == etag["ETag"]
        return (304, etag, "") if is_current else (200, etag, pages[path])

    def export(*options, code=0):
        lines = commands.run("export", *options, cwd=tmp_path, code=code).stdout.splitlines()
        return {row["url"].removeprefix(site.url): row for row in map(json.loads, lines)}

    with serve(answer) as site:
        seeds = f"{site.url}/\n{site.url}/list\tmax.depth=1\tsku=7\tapi_token=s3cret\n"
        (tmp_path / "seeds.txt").write_text(seeds)
        options = ["--check-links", "--markdown", "--delay", "0", "--set", f"{MAX_LINKS}=3"]
        options += ["--field", "cause=h1", "--field", "origin=main::attr(data-origin)"]
        crawls.run("crawl", "--seeds", "seeds.txt", *options, cwd=tmp_path)
        assert list(export("--broken", "--fail", code=1)) == ["/gone"]
        assert {"/peru", "/same"} <= export("--unique").keys()

        pages["/"] = anchors("/peru", "/same")
        pages |= {"/peru": product("Cuba", 2), "/same": product("Chad", 2)}
        crawls.run("crawl", "--refresh", "--set", f"{MAX_LINKS}=9", cwd=tmp_path)

    assert export("--broken", "--fail") == {}
    changes = {path: row["change"] for path, row in export("--changed").items()}
    assert changes == {"/": "changed", "/peru": "changed", "/3": "new", "/4": "new"}
    latest = export()
    assert "/too-deep" not in latest
    assert (latest["/peru"]["cause"], latest["/peru"]["origin"]) == ("robots", "Cuba")
    assert latest["/list"]["frontierbolt.origin"]["fields"] == {"sku": ["7"]}
    assert "s3cret" not in json.dumps(crawls.records(tmp_path / "crawl"))
