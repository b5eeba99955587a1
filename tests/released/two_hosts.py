"""The two sites that the refreshed/ folder was crawled from."""

from contextlib import contextmanager

from support.sites import Tree, serve

PORT = 18572  # it is in the URLs that the folder holds
KEPT, FORGOTTEN = "127.0.0.1", "127.0.0.2"
TREE = Tree(12, branches=3)
EDITED, MISSING = "/2", "/3"  # the second has no page, so /10 and /11 cannot be reached


@contextmanager
def two_hosts(edition):
    """Serve the same tree on both hosts. Only the page EDITED differs between editions."""

    def answer(path, headers):
        if path == MISSING or (page := TREE(path, headers)) is None:
            return None
        version = edition if path == EDITED else 1
        etag = {"ETag": f'"{version}"'}
        if headers["If-None-Match"] == etag["ETag"]:
            return 304, etag, ""
        return 200, etag, f"{page}<h1>Edition {version} of {path}</h1>"

    with (
        serve(answer, host=KEPT, port=PORT) as kept,
        serve(answer, host=FORGOTTEN, port=PORT) as other,
    ):
        yield kept, other
