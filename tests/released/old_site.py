"""The site that the format-1 folder was crawled from."""

from support.sites import Tree

PORT = 18571  # it is in the URLs that the folder holds
TREE = Tree(30, branches=3)
EXTRAS = {
    "/moved": (301, {"Location": "/1"}, ""),
    "/gone": None,
    "/hidden": '<meta name="robots" content="noindex, nofollow"><a href="/0">home</a>',
    "/large": "<title>Large</title>" + "word " * 1000,
}


def answer(path, headers):
    """Serve a tree. Its first and last pages also link to one page of each special kind."""
    if path.removesuffix("-late") in EXTRAS:
        return EXTRAS[path.removesuffix("-late")]
    page = TREE(path, headers)
    if suffix := {"/0": '"', "/28": '-late"'}.get(path):
        page += "".join(f'<a href="{extra}{suffix}>x</a>' for extra in EXTRAS)
        page += '<a href="/29">excluded</a>'
    return page
