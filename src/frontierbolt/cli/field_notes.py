"""What the summaries of `crawl` and `reparse` say about fields that stayed empty."""

from collections.abc import Iterator, Mapping
from typing import Any

from frontierbolt.cli.terminal import plain
from frontierbolt.hints import command_line
from frontierbolt.parse.fields.matches import NOINDEX, SEARCHED, unmatched
from frontierbolt.settings.content import ContentSettings
from frontierbolt.settings.link_check import LinkCheckSettings
from frontierbolt.text import counted

_IGNORE_NOINDEX = "--set http.robots.meta.skip=true --set http.robots.headers.skip=true"


def field_notes(
    matches: Mapping[str, int], conf: Mapping[str, Any], *, again: str
) -> Iterator[tuple[str, str]]:
    """Yield a label and a sentence for each note. The command `again` reads the pages anew."""
    content = ContentSettings.read(conf)
    for phrase in unmatched(matches, content):
        yield "no match", plain(f"{phrase} on {counted(matches[SEARCHED], 'page')}")
    wants_only_links = LinkCheckSettings.read(conf).enabled and not content.field_names
    if matches.get(NOINDEX) and not wants_only_links:
        pages = counted(matches[NOINDEX], "page")
        yield "noindex", f"the text and fields of {pages} were withheld, as the site asks"
        yield "", f"to keep them: {command_line(f'{again} {_IGNORE_NOINDEX}')}"
