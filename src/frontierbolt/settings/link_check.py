"""Settings for checking links."""

import re
from dataclasses import dataclass

from frontierbolt.patterns import check_patterns
from frontierbolt.settings.definition import Group, setting


def statuses_in(entries: tuple[str, ...]) -> frozenset[int]:
    """Return the HTTP statuses that entries such as `403`, `401,403` and `500-599` name."""
    statuses: set[int] = set()
    for part in ",".join(entries).split(",") if entries else ():
        match = re.fullmatch(r"([1-9][0-9]{2})(?:-([1-9][0-9]{2}))?", part.strip())
        if not (named := match and range(int(match[1]), int(match[2] or match[1]) + 1)):
            raise ValueError("HTTP statuses such as 403, or ranges such as 500-599")
        statuses.update(named)
    return frozenset(statuses)


@dataclass(frozen=True)
class LinkCheckSettings(Group):
    """Link checking"""

    enabled: bool = setting(
        "frontierbolt.check.links",
        False,
        "Also request the links that are not followed, and each page's images, scripts and styles.",
        shapes_records=True,
    )
    timeout_seconds: float = setting(
        "frontierbolt.check.timeout.secs",
        10.0,
        "How long a linked site may take to answer. `http.timeout` applies if it is shorter.",
        at_least=0.1,
    )
    accept: tuple[str, ...] = setting(
        "frontierbolt.check.accept",
        (),
        "HTTP statuses that do not make a link broken, such as `403` or `500-599`.",
        check=statuses_in,
    )
    ignored_anchors: tuple[str, ...] = setting(
        "frontierbolt.check.ignore.anchors",
        (),
        "Regular expressions. A link, with its `#anchor`, that contains a match needs no anchor.",
        check=check_patterns,
    )
