"""Writes large crawl folders for the benchmarks, with the parser and the sinks of a real crawl."""

from collections.abc import Iterator
from pathlib import Path

from frontierbolt.parse.body import encode_body
from frontierbolt.parse.hooks import PageHooks
from frontierbolt.parse.page import Page
from frontierbolt.parse.reader import PageReader
from frontierbolt.records.folder import open_folder
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.status.schedule import iso_instant

CHANGED_EVERY = 10  # one page in this many has changed at its last visit

_FIRST_VISIT = 1_700_000_000
_PAGES_PER_HOST = 150
_PAGES_PER_SYNC = 2000
_TEXT = "word " * 200


def url_of(number: int) -> str:
    host, page = divmod(number, _PAGES_PER_HOST)
    return f"https://host-{host}.test/{page}"


def write_folder(path: Path, urls: int, visits: int, *, warc: bool = False) -> Path:
    """Write `visits` records for each of `urls` pages, an hour apart. Each has 1 kB of text."""
    with CrawlFolder.claim(path) as folder:
        settings = ParserSettings(pages_dir=str(folder.pages), warc=warc, file_bytes=32 * 2**20)
        sinks = open_folder(settings, "1")
        for count, page in enumerate(_pages(urls, visits), 1):
            for sink in sinks:
                sink.write(page)
                if count % _PAGES_PER_SYNC == 0 or count == urls * visits:
                    sink.sync()
        for sink in sinks:
            sink.close()
    return path


def _pages(urls: int, visits: int) -> Iterator[Page]:
    """One page is parsed, and the others are copies of it, which is much quicker."""
    markup = f"<title>Page</title><p>{_TEXT}</p>" + "".join(f"<a href=/{n}></a>" for n in range(10))
    metadata = {
        "depth": ["1"],
        "url.path": [url_of(0)],
        "frontierbolt.scope": ["host-0.test"],
        "fetch.statusCode": ["200"],
        "protocol.content-type": ["text/html"],
        "protocol.etag": ['"1"'],
    }
    reader = PageReader({}, PageHooks())
    model = reader.read(url_of(0), encode_body(markup.encode()), metadata, "FETCHED").page
    response = {"protocol._response.headers_": ["HTTP/1.1 200 OK\r\nContent-Type: text/html"]}
    for visit in range(visits):
        fetched_at = iso_instant(_FIRST_VISIT + 3600 * visit)
        for number in range(urls):
            has_changed = visit == visits - 1 and number % CHANGED_EVERY == 0
            own = {"url": url_of(number), "fetched_at": fetched_at}
            record = model.record | own | {"content_hash": f"{number}-{has_changed}"}
            yield Page(own["url"], markup.encode(), response, record)
