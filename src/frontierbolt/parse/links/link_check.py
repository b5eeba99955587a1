"""The reader's side of link checking: which checks a page leads to, and what a check found."""

import math

from frontierbolt.parse.content import ContentReader, HtmlLinks
from frontierbolt.parse.links.outlinks import MAX_CHARACTERS, Outlinks
from frontierbolt.parse.links.redirects import read_redirect
from frontierbolt.parse.links.references import References, fragments_by_url, is_local_file
from frontierbolt.parse.links.scope import Drop
from frontierbolt.parse.page import Page, note_incomplete
from frontierbolt.parse.urls import has_other_scheme, host_of, normalise, stays_on_loopback
from frontierbolt.schema import LINK_CHECK, SETS_COOKIE
from frontierbolt.status.checks import as_check
from frontierbolt.status.metadata import PRIVATE_HOSTS, REDIRECT_TO, Status, first, values_of
from frontierbolt.text import counted

_NEVER_CHECKED = (Drop.FILTER, Drop.LONG_CHAIN)


def add_checks(page: Page, outlinks: Outlinks, html: HtmlLinks | None) -> None:
    """Add a check for each of a page's resources, and for each link that is not followed."""
    if html is None:
        _note_fragment_of_redirect(page, outlinks)
        for url in outlinks.found:
            _add_check(page, outlinks, url)
        return
    references = References(html.markup)
    links = list(dict.fromkeys([*html.links, *references.resources]))
    urls = _within_limits(links, html, outlinks)
    page.record[LINK_CHECK] = details = _details(html, references, urls)
    if left_out := len(links) - len(urls):
        details["over_limit"] = left_out
        note_incomplete(page, f"the limit on links left {counted(left_out, 'link')} unchecked")
    own = [page.record.get("redirect_to"), *urls.values()]
    for url in dict.fromkeys(filter(None, own)):
        if url != outlinks.url and not has_other_scheme(url):
            _add_check(page, outlinks, url)


def _within_limits(links: list[str], html: HtmlLinks, outlinks: Outlinks) -> dict[str, str | None]:
    """Return each link's URL, until the URLs are more or longer than a page's links may be."""
    urls: dict[str, str | None] = {}
    distinct = {outlinks.url: outlinks.url}  # so links to a long URL's anchors share one string
    limit, room = outlinks.settings.max_links, MAX_CHARACTERS
    for link in links:
        url = outlinks.url_of(link, html.resolve)
        if url and url not in distinct:
            room -= len(url)
            if room < 0 or len(distinct) > (math.inf if limit < 0 else limit):
                break
        urls[link] = url and distinct.setdefault(url, url)
    return urls


def read_check(page: Page, status: Status, outlinks: Outlinks, content: ContentReader) -> None:
    """Read the response to a check. Of its links, only a redirect's target is checked in turn."""
    url = outlinks.url
    if status is Status.FETCHED and (markup := content.whole_markup(page, url)):
        page.record[LINK_CHECK] = {"anchors": References(markup).anchors}
    elif status is Status.REDIRECTION:
        if page.metadata.pop(SETS_COOKIE, None):
            page.record[SETS_COOKIE] = True
            if normalise(first(page.metadata, REDIRECT_TO) or "", url) == url:
                page.record["redirect_to"] = url  # a loop, but not the page's fault
                return
        read_redirect(page, outlinks, outlinks.list_redirect)
        add_checks(page, outlinks, None)


def _add_check(page: Page, outlinks: Outlinks, url: str) -> None:
    if url in outlinks.followed or outlinks.found.get(url) in _NEVER_CHECKED:
        return
    if outlinks.may_request(url):
        own = outlinks.same_depth() if url == page.record.get("redirect_to") else {}
        if stays_on_loopback(outlinks.url, url):
            hosts = [*values_of(page.metadata, PRIVATE_HOSTS), host_of(url)]
            own[PRIVATE_HOSTS] = list(dict.fromkeys(hosts))
        outlinks.follow(as_check(url), own or None)


def _details(
    html: HtmlLinks, references: References, urls: dict[str, str | None]
) -> dict[str, object]:
    """Return what `export --broken` needs to know about an HTML page, besides its outlinks."""
    unusable = [link for link, url in urls.items() if not url]
    return {
        "anchors": references.anchors,
        "fragments": fragments_by_url(html.links, urls.get),
        "resources": list(dict.fromkeys(filter(None, map(urls.get, references.resources)))),
        "malformed": [
            link for link in unusable if is_local_file(link) or not has_other_scheme(link)
        ],
    }


def _note_fragment_of_redirect(page: Page, outlinks: Outlinks) -> None:
    target, location = page.record.get("redirect_to"), first(page.metadata, REDIRECT_TO) or ""
    if target in outlinks.found and "#" in location:
        page.record[LINK_CHECK] = {"fragments": fragments_by_url([location], lambda _: target)}
