"""A plain streamparse bolt, which knows nothing of frontierbolt."""

from collections.abc import Iterator
from functools import lru_cache
from html.parser import HTMLParser
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urldefrag, urljoin
from urllib.request import Request, urlopen
from urllib.robotparser import RobotFileParser

from streamparse import Bolt, Stream, Tuple

AGENT = "own-fetcher"
MAX_BYTES = 1_000_000


class Fetcher(Bolt):
    """Emits StormCrawler's status stream: a tuple for each link, then one for the page."""

    outputs = (Stream(name="status", fields=["url", "metadata", "status"]),)

    def process(self, tup: Tuple) -> None:
        url = tup.values.url
        try:
            status = self.visit(url)
        except HTTPError as error:
            status = "ERROR" if error.code in (404, 410) else "FETCH_ERROR"
        except (OSError, HTTPException, ValueError):
            status = "FETCH_ERROR"
        # The metadata goes back as it came: it says which queue of which crawl the URL is in.
        self.emit([url, tup.values.metadata, status], stream="status")

    def visit(self, url: str) -> str:
        site = urljoin(url, "/")
        if not robots_of(site).can_fetch(AGENT, url):
            return "ERROR"
        for link in Links(download(url)).resolved(url):
            if link.startswith(site):
                self.emit([link, {}, "DISCOVERED"], stream="status")
        return "FETCHED"


class Links(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.hrefs: list[str] = []
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (href := dict(attrs).get("href")):
            self.hrefs.append(href)

    def resolved(self, base: str) -> Iterator[str]:
        return (urldefrag(urljoin(base, href)).url for href in self.hrefs)


def download(url: str) -> str:
    with urlopen(Request(url, headers={"User-Agent": AGENT}), timeout=10) as response:
        body: bytes = response.read(MAX_BYTES)
    return body.decode(errors="replace")


@lru_cache(maxsize=1000)
def robots_of(site: str) -> RobotFileParser:
    rules = RobotFileParser()
    try:
        rules.parse(download(f"{site}robots.txt").splitlines())
    except HTTPError as error:
        if error.code >= 500:
            raise
        rules.parse([])  # no robots.txt, so no rules
    return rules
