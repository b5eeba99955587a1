"""docs/pages.md and docs/links.md are true."""

import contextlib
import re
import sqlite3
from pathlib import Path

from frontierbolt.parse.links.scope import Drop
from frontierbolt.parse.urls import normalise
from frontierbolt.schema import FIELDS as RECORD_FIELDS
from frontierbolt.settings.catalogue import definition_for
from frontierbolt.status.outcome import Cause
from frontierbolt.testing import BoltHost
from support.parsing import FIELDS, SITE, anchors, fetch
from support.stored import latest_record

DOCS = Path(__file__).parents[2] / "docs"
DOC = "".join((DOCS / name).read_text(encoding="utf-8") for name in ("pages.md", "links.md"))


def test_the_table_of_urls():
    rows = re.findall(r"(?im)^\| `(http:\S+)` \| `(\S+)` \|", DOC)
    assert len(rows) == 5
    assert [normalise(written) for written, _ in rows] == [normal for _, normal in rows]


def test_every_reason_is_explained_and_every_setting_exists():
    table = DOC.partition("### Why a link is dropped")[2].partition("\n## ")[0]
    reasons = "".join(re.findall(r"(?m)^\| (.*?) \|", table))
    assert [reason for reason in Drop if f"`{reason}`" not in reasons] == []
    keys = set(re.findall(r"`((?:frontierbolt|parser|robots|sitemap|redirections)\.[\w.]+)`", DOC))
    assert len(keys) > 10
    assert [key for key in keys - RECORD_FIELDS.keys() if definition_for(key) is None] == []


def test_every_cause_is_explained():
    section = DOC.partition("### Causes")[2].partition("\n### ")[0]
    never_written = {Cause.MISSING_ANCHOR, Cause.NOT_RETRIED}
    assert {cause for cause in Cause if f"`{cause}`" not in section} == never_written


def test_the_example_of_hooks(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(re.search(r"```python\n(.*?)```", DOC, re.DOTALL)[1])
    monkeypatch.syspath_prepend(tmp_path)
    conf = {"frontierbolt.pages.dir": str(tmp_path), "recipes.titles": str(tmp_path / "titles.db")}
    markup = "<title>Soup</title><li class=ingredient>leeks</li>" + anchors("/print/soup", "/stew")
    with BoltHost("mine.Recipes", FIELDS, config=conf) as host:
        assert host.outcome(host.send(fetch(markup))) == "ack"
    assert host.emitted[0].values[3] == [f"{SITE}/stew"]
    assert latest_record(tmp_path, f"{SITE}/page")["ingredients"] == ["leeks"]
    with contextlib.closing(sqlite3.connect(tmp_path / "titles.db")) as database:
        assert database.execute("SELECT * FROM titles").fetchall() == [(f"{SITE}/page", "Soup")]
