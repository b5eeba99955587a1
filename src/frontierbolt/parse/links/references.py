"""Reads what link checking needs from an HTML page: its anchors, resources and fragments."""

import re
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import unquote

from selectolax.lexbor import LexborHTMLParser

from frontierbolt.parse.composition import compose
from frontierbolt.parse.links.srcset import images_in
from frontierbolt.parse.trial import parse_tree

_RELATIONS = ("stylesheet", "icon", "apple-touch-icon", "manifest", "preload", "modulepreload")
_RESOURCES = {  # attribute: the elements in which it names a resource
    "src": ":is(img, script, source, track, audio, video, embed, input[type=image i])[src]",
    "href": ", ".join(f"link[href][rel~={relation} i]" for relation in _RELATIONS),
    "poster": "video[poster]",
    "data": "object[data]",
}
_LOCAL_FILE = re.compile(r"[\x00-\x20]*(?:file|[a-z]):", re.IGNORECASE)  # or a drive, as in C:\
_ROUTE_MARKS = ("/", "!")  # a script reads such a fragment, and no element is named by it


class References:
    """The anchors that one HTML document defines, and the resources that it uses."""

    def __init__(self, markup: str) -> None:
        tree = parse_tree(markup)
        compose(tree)
        names = [*_values(tree, "[id]", "id"), *_values(tree, "a[name]", "name")]
        self.anchors = list(dict.fromkeys(names))
        self.resources = [link for link in _resources(tree) if link.partition("#")[0].strip()]


def is_local_file(link: str) -> bool:
    """Return whether the link names a file on a disk, which a page on the web cannot open."""
    return bool(_LOCAL_FILE.match(link))


def fragments_by_url(
    links: Iterable[str], resolve: Callable[[str], str | None]
) -> dict[str, list[str]]:
    """Return the fragments that must name an anchor, under the URL that they are in."""
    fragments: dict[str, set[str]] = {}
    for link in links:
        fragment = link.strip().partition("#")[2].partition(":~:")[0]  # less any text fragment
        needs_anchor = unquote(fragment).lower() not in ("", "top")
        if needs_anchor and not fragment.startswith(_ROUTE_MARKS) and (url := resolve(link)):
            fragments.setdefault(url, set()).add(fragment)
    return {url: sorted(names) for url, names in fragments.items()}


def _resources(tree: LexborHTMLParser) -> Iterator[str]:
    for attribute, selector in _RESOURCES.items():
        yield from _values(tree, selector, attribute)
    for srcset in _values(tree, "img[srcset], source[srcset]", "srcset"):
        yield from images_in(srcset)


def _values(tree: LexborHTMLParser, selector: str, attribute: str) -> list[str]:
    return [value for node in tree.css(selector) if (value := node.attrs.get(attribute))]
