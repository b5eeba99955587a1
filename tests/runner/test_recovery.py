"""The advice for a damaged crawl folder works when it is followed to the letter."""

import re
import shlex
import subprocess

import pytest

from frontierbolt.embedded.database import move_if_damaged
from frontierbolt.records.reading import latest_records
from support.commands import COMMAND, make_folder, record, run
from support.sites import Tree, serve

SEED = "http://a.test/"


def follow(message, *options):
    [advice] = set(re.findall("`(.*?)`", message))
    script = advice.replace("frontierbolt crawl", f"{shlex.join(COMMAND)} crawl")
    result = subprocess.run(
        f"{script} {shlex.join(options)}", shell=True, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stderr


@pytest.mark.storm
@pytest.mark.slow
def test_a_crawl_that_was_cut_short_is_completed_after_both_files_are_damaged(tmp_path):
    folder, tree = tmp_path / "my crawl", Tree(60)

    def answer(path, headers):
        if headers["If-None-Match"]:
            return 304, {}, ""
        return (page := tree(path, headers)) and (200, {"ETag": '"1"'}, page)

    def fetched():
        return len(list(latest_records(folder / "pages")))

    with serve(answer) as site:
        run("crawl", f"{site.url}/0", "--dir", folder, "--delay", 0, "--max-pages", 5)
        (folder / "crawl.json").write_text('{"format": 1, "sett')
        damaged = run("export", "--dir", folder, code=1).stderr
        assert "no saved settings" in follow(damaged, "--delay", "0", "--max-pages", "5")
        assert fetched() < 60

        (folder / "frontier.db").write_bytes(b"not a database" * 1000)
        follow(run("crawl", "--dir", folder, code=1).stderr, "--max-pages", "-1")
    assert fetched() == 60


def test_damage_inside_the_frontier_is_named_and_found(tmp_path):
    folder = make_folder(tmp_path, [record(SEED)])
    run("inject", "-", "--dir", folder, stdin="".join(f"{SEED}{n}\n" for n in range(3000)))
    database = folder / "frontier.db"
    assert move_if_damaged(database) is None
    with database.open("r+b") as file:
        file.seek(4096 * 20)
        file.write(b"x" * 4096 * 20)
    advice = f"`frontierbolt crawl --refresh --dir {folder}` rebuilds it"
    assert advice in run("list", "--dir", folder, code=1).stderr

    assert move_if_damaged(database) == folder / "frontier.db.damaged"
    assert "`frontierbolt crawl --refresh" in run("crawl", "--dir", folder, code=1).stderr
