"""The crawl as an experienced Scrapy user would write it for speed, saving the same fields.

It reads links by XPath, since LinkExtractor is several times slower, and builds no request for a
link that it has seen. Unlike ours, this crawl syncs nothing to disk and cannot be resumed.
"""

from datetime import UTC, datetime
from typing import ClassVar
from urllib.parse import urljoin, urlsplit

import scrapy
from lxml import etree


class ManualSpider(scrapy.Spider):
    name = "manual"
    custom_settings: ClassVar = {
        "CONCURRENT_REQUESTS": 64,
        "DOWNLOAD_DELAY": 0,
        "ROBOTSTXT_OBEY": True,
        "COOKIES_ENABLED": False,
        "HTTPPROXY_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
        "LOG_LEVEL": "WARNING",
    }

    def __init__(self, seeds, **options):
        super().__init__(**options)
        self.seeds = seeds.split()
        self.seen = set(self.seeds)

    async def start(self):
        for seed in self.seeds:
            yield scrapy.Request(seed)

    def parse(self, response):
        root = response.selector.root
        hrefs = dict.fromkeys(
            href.partition("#")[0] for href in root.xpath("//a/@href", smart_strings=False)
        )
        links = (urljoin(response.url, href) for href in hrefs)
        outlinks = [link for link in links if link.startswith(("http://", "https://"))]
        etree.strip_elements(root, "script", "style", with_tail=False)
        yield {
            "url": response.url,
            "status": "FETCHED",
            "http_status": response.status,
            "content_type": response.headers["Content-Type"].decode(),
            "title": " ".join(root.findtext(".//title", "").split()),
            "text": " ".join(" ".join(root.find("body").itertext()).split()),
            "outlinks": outlinks,
            "depth": response.meta["depth"],
            "referrer": (response.request.headers.get("Referer") or b"").decode() or None,
            "fetched_at": datetime.now(UTC).isoformat(),
        }
        site = f"http://{urlsplit(response.url).netloc}/"
        for link in outlinks:
            if link.startswith(site) and link not in self.seen:
                self.seen.add(link)
                yield scrapy.Request(link)
