"""`frontierbolt.crawl` and `frontierbolt.read_pages`.

The runner works in a child process, as it does under the command, and the caller reads records
from the folder. So a slow reader cannot stall the crawl, and the caller's process gets none of
gRPC's threads and log lines, and keeps its own signal handlers, scheduling and `sys.path`.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Unpack

from frontierbolt.api.arguments import Urls, make_request, to_path
from frontierbolt.api.messages import CrawlSummary
from frontierbolt.api.running import RunningCrawl
from frontierbolt.api.wording import with_argument_names
from frontierbolt.errors import FrontierboltError
from frontierbolt.records.reading import latest_records
from frontierbolt.runner.options import CrawlOptions, PathName
from frontierbolt.runner.target import Target

__all__ = ["CrawlSummary", "RunningCrawl", "crawl", "read_pages"]


def crawl(
    seeds: Urls | Path | Iterable[str | Path] = (),
    *,
    dir: PathName = "crawl",
    demo: bool = False,
    retry: bool = False,
    refresh: bool = False,
    config: PathName | Iterable[PathName] = (),
    settings: Mapping[str, Any] | None = None,
    progress: bool = False,
    **options: Unpack[CrawlOptions],
) -> RunningCrawl:
    """Return a crawl that runs inside a `with` block, and yields each record as it is stored.

        with frontierbolt.crawl("https://example.org/", dir="site", max_pages=50) as pages:
            for page in pages:
                print(page["url"], page["title"])

    A seed is a URL, or the `Path` of a file of seeds. In a dict, each URL has the data that comes
    back in its record. Options are the flags of `frontierbolt crawl`, and `settings` is its
    `--set`. `extract`, `follow`, `discover` and `indexer` take functions. The same call resumes the
    crawl in `dir`.
    """
    switches = {"demo": demo, "retry": retry, "refresh": refresh}
    with _naming_arguments():
        request = make_request(
            seeds, dir, switches=switches, config=config, settings=settings, options=options
        )
    return RunningCrawl(request, progress=progress)


def read_pages(dir: PathName = "crawl") -> Iterator[dict[str, Any]]:
    """Return an iterator over the latest record of each URL in a crawl folder, in use or not."""
    with _naming_arguments():
        pages = Target(to_path("dir", dir), []).pages
    assert pages is not None
    return latest_records(pages)


@contextmanager
def _naming_arguments() -> Iterator[None]:
    try:
        yield
    except FrontierboltError as error:
        error.args = (with_argument_names(str(error)),)
        raise
