"""A continuous crawl that compacts its records, on real Storm."""

from collections import Counter

import pytest

import frontierbolt
from support.sites import Tree, serve
from support.stored import all_records

PAGES, VISITS = 10, 8


@pytest.mark.storm
@pytest.mark.slow
def test_the_records_stay_few_while_a_reader_gets_every_visit_once(tmp_path):
    settings = {
        "fetchInterval.default": 0.02,
        "frontierbolt.crawl.keep.visits": 1,
        "frontierbolt.pages.file.secs": 1,
        "frontierbolt.pages.file.bytes": 1,
    }
    seen = []
    with serve(Tree(PAGES)) as site:
        options = {"dir": tmp_path, "continuous": True, "delay": 0, "settings": settings}
        with frontierbolt.crawl(f"{site.url}/0", **options) as pages:
            for page in pages:
                seen.append((page["url"], page["fetched_at"]))
                if len(seen) == PAGES * VISITS:
                    pages.stop()
        requested = Counter(site.url + request.path for request in site.requests)

    assert len(set(seen)) == len(seen)
    assert Counter(url for url, _ in seen) == {url: requested[url] for url, _ in seen}
    kept = [record["url"] for record in all_records(tmp_path / "pages")]
    assert len(set(kept)) == PAGES
    assert len(kept) < len(seen) - PAGES
