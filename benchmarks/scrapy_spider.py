"""The crawl as an experienced Scrapy user would write it for speed, saving the same fields.

It reads links by XPath, since LinkExtractor is several times slower, and builds no request for a
link that it has seen. Unlike ours, this crawl syncs nothing to disk and cannot be resumed.
"""

import gc
from datetime import UTC, datetime
from typing import ClassVar
from urllib.parse import urljoin, urlsplit

import scrapy
from lxml import etree


class ManualSpider(scrapy.Spider):
    name = "manual"
    custom_settings: ClassVar = {
        "ROBOTSTXT_OBEY": True,
        "CONCURRENT_ITEMS": 1,  # by default, each response starts 100 tasks
        "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue",  # scans no hosts
        "DUPEFILTER_CLASS": "scrapy.dupefilters.BaseDupeFilter",  # `seen` does its work
        "STATS_CLASS": "scrapy.statscollectors.DummyStatsCollector",
        "DOWNLOADER_STATS": False,
        "COOKIES_ENABLED": False,
        "HTTPPROXY_ENABLED": False,
        "METAREFRESH_ENABLED": False,
        "REFERER_ENABLED": False,
        "RETRY_ENABLED": False,
        "WARN_ON_GENERATOR_RETURN_VALUE": False,
        "REMOTE_CONTROL_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
    }

    def __init__(self, seeds, **options):
        super().__init__(**options)
        self.seeds = seeds.split()
        self.seen = set(self.seeds)
        gc.freeze()  # as our own processes do
        gc.set_threshold(20_000)

    async def start(self):
        for seed in self.seeds:
            yield scrapy.Request(seed)

    def parse(self, response, referrer=None):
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
            "referrer": referrer,
            "fetched_at": datetime.now(UTC).isoformat(),
        }
        site = f"http://{urlsplit(response.url).netloc}/"
        for link in outlinks:
            if link.startswith(site) and link not in self.seen:
                self.seen.add(link)
                yield scrapy.Request(link, cb_kwargs={"referrer": response.url})
