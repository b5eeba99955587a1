"""`forget`, and runs that have nothing left to fetch. None of this starts Storm."""

import json
import shutil
from pathlib import Path

from released import old_site
from support.crawls import run


def test_a_forgotten_host_stays_out_until_that_is_undone(tmp_path):
    shutil.copytree(Path(old_site.__file__).with_name("format-1"), tmp_path / "crawl")

    def output(*arguments):
        return run(*arguments, cwd=tmp_path).out

    def waiting():
        items = [json.loads(line)["known"] for line in output("list", "--json").splitlines()]
        infos = [item["info"] for item in items if "refetchableFromDate" in item]
        return {info["url"]: info["metadata"]["frontierbolt.scope"] for info in infos}

    before = waiting()
    assert "dropped 17 waiting URLs" in output("forget", "--host", "127.0.0.1")
    assert "Dropped without a request" in output("status", min(before))
    assert waiting() == {}

    output("forget", "--host", "127.0.0.1", "--undo")
    summary = output("crawl", "--max-pages-per-host", 16, "--exclude", "nothing")
    assert "17 queued URLs on a host that is at --max-pages-per-host" in summary
    assert waiting() == before

    output("forget", "--host", "127.0.0.1")
    assert "16 queued URLs on a forgotten host" in output("crawl", "--refresh")


def test_a_retry_with_no_errors_leaves_the_queued_urls_due(tmp_path):
    shutil.copytree(Path(old_site.__file__).with_name("format-1"), tmp_path / "crawl")
    for path in tmp_path.glob("crawl/pages/*.jsonl"):
        lines = path.read_text().splitlines(keepends=True)
        path.write_text("".join(line for line in lines if json.loads(line)["status"] != "ERROR"))

    before = run("list", "--json", cwd=tmp_path).out
    assert "There are no errors to retry" in run("crawl", "--retry", cwd=tmp_path).err
    assert run("list", "--json", cwd=tmp_path).out == before
