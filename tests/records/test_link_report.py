"""Which failed URLs are still broken links after the site has been edited and visited again."""

from itertools import count

import pytest

from frontierbolt.records.index import RecordIndex
from frontierbolt.records.lines import LinesSink
from frontierbolt.records.link_report import LinkReport
from support.parsing import SITE, anchors, read

_times = count(1)


def visit(path, referrer, status="FETCHED", code=200, links=(), **metadata):
    metadata |= {"fetch.time": [next(_times)], "fetch.statusCode": [code]}
    metadata |= {"url.path": [SITE + referrer]} if referrer else {}
    return read(anchors(*links), url=SITE + path, status=status, metadata=metadata).page


def home(*links):
    return visit("/", None, links=links)


def moved(path, referrer, target):
    return visit(path, referrer, "REDIRECTION", 301, _redirTo=[target])


def failed(path, referrer, code=404, **metadata):
    return visit(path, referrer, "ERROR", code, **metadata)


def report(folder, pages, *, checks_links=True):
    sink = LinesSink(folder, "1", 2**30)
    for page in pages:
        sink.write(page)
    sink.sync()
    sink.close()
    with RecordIndex.open(folder) as index:
        return LinkReport(index, checks_links=checks_links)


def paths(rows):
    return [row["url"].removeprefix(SITE) for row in rows]


SITES = {
    "linked": ([home("/x"), failed("/x", "/")], ["/x"]),
    "link removed": ([home("/x"), failed("/x", "/"), home()], []),
    "link moved": ([home("/a"), failed("/x", "/"), visit("/a", "/", links=["/x"])], ["/x"]),
    "through a redirect": ([home("/r"), moved("/r", "/", "/x"), failed("/x", "/r")], ["/r"]),
    "redirect unlinked": ([home(), moved("/r", "/", "/x"), failed("/x", "/r")], []),
    "loop": ([home("/a"), moved("/a", "/", "/b"), moved("/b", "/a", "/a")], ["/a"]),
    "loop unlinked": ([home(), moved("/a", "/", "/b"), moved("/b", "/a", "/a")], []),
    "page removed": ([home(), failed("/a", "/"), failed("/x", "/a")], []),
    "page failing": ([home("/a"), failed("/a", "/", 500), failed("/x", "/a")], ["/a", "/x"]),
    "seed": ([failed("/", None)], ["/"]),
    "seed's redirect": ([moved("/", None, "/x"), failed("/x", "/")], ["/"]),
    "sitemap in robots.txt": ([home(), failed("/map", "/", isSitemap=["true"])], ["/map"]),
}


@pytest.mark.parametrize("checks_links", [True, False])
@pytest.mark.parametrize("name", SITES)
def test_a_failure_counts_while_something_may_lead_to_it(tmp_path, name, checks_links):
    pages, broken = SITES[name]
    assert paths(report(tmp_path, pages, checks_links=checks_links).broken) == broken


def test_a_check_is_left_out_once_its_link_is_removed(tmp_path):
    checks = [failed(f"{path}#frontierbolt-check", "/") for path in ("/kept", "/removed")]
    assert paths(report(tmp_path, [*checks, home("/kept")]).broken) == ["/kept"]


def test_a_loop_of_a_page_and_a_check_is_broken(tmp_path):
    pages = [home("/a"), moved("/a", "/", "/b"), moved("/b#frontierbolt-check", "/a", "/a")]
    [row] = report(tmp_path, pages).broken
    assert (row["error"], row["linked_from"][0]) == ("a redirect loop", f"{SITE}/")


def test_the_code_decides_what_was_not_checked_and_the_sentence_does_not(tmp_path):
    def error(path, cause, sentence):
        return failed(path, "/", 0, **{"frontierbolt.cause": [cause], "error.cause": [sentence]})

    pages = [error("/a", "robots", "reworded"), error("/b", "no_response", "robots.txt: reset")]
    found = report(tmp_path, [home("/a", "/b"), *pages])
    assert (paths(found.unchecked), paths(found.broken)) == (["/a"], ["/b"])
