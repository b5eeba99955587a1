"""What was released keeps working: public names and arguments, commands, flags and settings.

The tests of the released folders hold the fields' values, and the counters of an ordinary crawl.
"""

import ast
from collections import Counter
from pathlib import Path

import frontierbolt
from frontierbolt.schema import FIELDS
from released.surface import surface

MODULES = [
    ast.parse(path.read_text())
    for path in Path(frontierbolt.__file__).parent.rglob("*.py")
    if path.parent.name != "stubs"
]

# Counters that only a fault or an option brings out. The tests of each component provoke them.
RARE_COUNTERS = {
    *("abandoned", "ack.malformed", "ack.unexpected", "alerts", "blocks", "delays", "duplicates"),
    *("exception", "exceptions", "fallbacks", "given_back", "ignored", "interrupted", "invalid"),
    *("metadata.ignored", "pages.condemned", "parse exception", "postponed", "query.errors"),
    *("refused", "rejected", "replayed", "robots.forbidden", "timeSpentThrottling"),
    *("write.expired", "write.interrupted", "write.refused", "write.skipped"),
    *("dropped", "empty_shells", "incomplete", "pdfs_skipped", "set_aside"),
    *("pages_gone", "pages_refused", "pages_replayed", "pages_unchanged"),
    *("render.crashes", "render.pages", "render.requests", "store_calls", "store_up"),
}
RECORD_FIELDS = {
    *("url", "status", "http_status", "content_type", "title", "depth", "referrer", "fetched_at"),
    *("error", "redirect_to", "outlinks", "text", "dropped", "nofollow", "noindex", "truncated"),
    *("canonical", "language", "content_hash", "incomplete", "markdown"),
    *("validators", "unchanged", "change"),
}


def nodes(kind):
    return [node for module in MODULES for node in ast.walk(module) if isinstance(node, kind)]


def test_the_released_surface_is_still_there():
    released = Path(__file__).with_name("surface.txt").read_text().splitlines()
    assert set(released) - surface() == set()


def test_the_rare_counters_keep_their_names():
    assert RARE_COUNTERS - {node.value for node in nodes(ast.Constant)} == set()


def test_the_record_fields_keep_their_names():
    assert RECORD_FIELDS - FIELDS.keys() == set()


def test_each_class_name_means_one_thing():
    names = Counter(node.name for node in nodes(ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
