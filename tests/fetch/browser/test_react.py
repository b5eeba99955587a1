"""A real React build, through the real command. It needs Debian's esbuild and node-react-dom."""

import json
import subprocess
from pathlib import Path

import pytest

from support.crawls import records, run
from support.rendering import page, script
from support.servers import Fetching, Site, reply

pytestmark = [pytest.mark.slow, pytest.mark.storm]

PRODUCTS = [f"Product {number}" for number in range(90)]
SHELL = "<!doctype html><div id=root></div><script defer src=/shop.js></script>"
HOOK = """
from frontierbolt.bolts import FetcherBolt

class Shopper(FetcherBolt):
    async def interact(self, page, request):
        if request.url.endswith("/broken"):
            raise ValueError("no prices in ①")
        more = page.get_by_role("button", name="Load more")
        while await more.count():
            rows = await page.locator(".product").count()
            await more.dispatch_event("click")
            await page.locator(".product").nth(rows).wait_for()
"""


@pytest.fixture(scope="module")
def shop():
    command = ["esbuild", "--bundle", "--minify", "--jsx=automatic", "shop.jsx"]
    environment = {"NODE_PATH": "/usr/share/nodejs", "PATH": "/usr/bin"}
    bundle = subprocess.check_output(command, cwd=Path(__file__).parent, env=environment)
    routes = {
        f"/api/{first}/{size}": reply(body=json.dumps(PRODUCTS[first : first + size]))
        for first in range(0, 90, 5)
        for size in (5, 10, 20)
    }
    routes |= {
        "/": reply(body=SHELL),
        "/slower": reply(body=f"{SHELL}<script>slowness = 600_000</script>"),  # for a busy machine
        "/shop.js": script(bundle),
        "/broken": page("show('Kept')", "<div id=slow><p></div>"),
    }
    with Site(routes) as site:
        yield site


def test_rendering_alone_gets_20_products(shop):
    with Fetching({"frontierbolt.render": True}) as fetcher:
        body = fetcher.get(f"{shop.url}/slower").body
    assert body.count(b'class="product"') == 20


def test_a_wait_a_scroll_and_a_hook_get_all_90(shop, tmp_path):
    (tmp_path / "shopper.py").write_text(HOOK)
    command = run(
        *("crawl", shop.url, f"{shop.url}/broken", "--render", "--warc", "--delay", 0),
        *("--wait-for", "#slow p", "--scroll", "--fetcher", "shopper:Shopper"),
        *("--field", "products[]=.product", "--set", "http.timeout=100000"),
        *("--set", "topology.message.timeout.secs=200"),
        cwd=tmp_path,
    )
    assert "incomplete    1 record" in command.out + command.err
    crawled = records(tmp_path / "crawl")
    run("reparse", cwd=tmp_path)
    for found in crawled, records(tmp_path / "crawl"):
        whole, broken = sorted(found, key=lambda record: record["url"])
        assert sorted(whole["products"]) == sorted(PRODUCTS)
        assert not {"incomplete", "truncated"} & whole.keys()
        assert broken["text"] == "Kept"
        assert broken["incomplete"] == ["interact raised ValueError: no prices in ①"]
