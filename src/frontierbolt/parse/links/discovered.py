"""Checks what the `discover` hook returns."""

from frontierbolt.parse.errors import PageError
from frontierbolt.parse.links.outlinks import MAX_CHARACTERS
from frontierbolt.status.data import DATA, urls_with_data, with_data
from frontierbolt.status.metadata import Metadata


def discovered_links(returned: object) -> dict[str, Metadata]:
    """Return each link with the metadata that carries its data, or raise `PageError`."""
    links: dict[str, Metadata] = {}
    room = MAX_CHARACTERS
    for link, data in urls_with_data(returned):
        if link is None:  # as in `[answer.get("next")]` on the last page
            room -= 1
        elif not isinstance(link, str):
            raise PageError(f"discover returned {link!r:.80}: return URLs or (url, data) pairs")
        else:
            try:
                own = with_data(data)
            except ValueError as error:
                raise PageError(f"discover returned {link!r:.200}, but {error}") from None
            links[link] = links.get(link) or own
            room -= 1 + len(link) + sum(map(len, own.get(DATA, ())))
        if room < 0:
            raise PageError(f"discover returned over {MAX_CHARACTERS >> 20} MiB of URLs and data")
    return links
