"""`inject`, and moving a crawl with it."""

import gzip
import json
import re
import time

from frontierbolt.embedded.child import FrontierProcess
from frontierbolt.testing import Message, ScriptedFrontier
from support.commands import at, json_lines, needs_listing, on_a_terminal, run, running
from support.frontiers import connect


def test_counts_and_what_is_stored(frontier):
    frontier.discover("http://old.test/")
    seeds = [
        "HTTP://My_Host.test:80/a/../b#top\ttag=x",
        "old.test:80",
        "\x1b[2J",
        f"http://{'x.' * 200}test/",
        *(f"http://many.test/{n % 600}" for n in range(700)),
    ]
    result = run("inject", "-", *at(frontier), stdin="\n".join(seeds))

    assert result.stdout == "601 new, 101 already known, 2 rejected\n"
    assert "standard input, line 3: not a URL" in result.stderr
    assert "line 4: the queue key is over 255" in result.stderr
    assert "\x1b" not in result.stderr
    assert frontier.stats().size == 602
    # The reference server would accept this queue with its underscore, and never serve it.
    assert frontier.lease(key="my%5fhost.test") == ["http://my_host.test/b"]


def test_the_key_follows_the_settings_and_the_metadata_is_kept(embedded_frontier):
    by_domain = "--set", "partition.url.mode=byDomain"
    run("inject", "-", *at(embedded_frontier), *by_domain, stdin="www.a.co.uk\ttag=x\ttag=y")
    info = embedded_frontier.records()["https://www.a.co.uk/"].info
    assert info.key == "a.co.uk"
    assert info.metadata["tag"].values == ["x", "y"]
    assert info.metadata["frontierbolt.scope"].values == ["www.a.co.uk"]


def test_a_crawl_moves_to_another_frontier_and_back(frontier, embedded_frontier, tmp_path):
    needs_listing(frontier)
    with connect(embedded_frontier.address, "my%5fcrawl") as laptop:
        laptop.update("http://a.test/done", 0)
        laptop.update("http://a.test/later", 4_000_000_000, metadata={"k": ["é\t\x9b", ""]})
        laptop.update("http://Odd.test/as is", 5, key="own%5fkey", metadata={"depth": ["2"]})
        laptop.discover("http://b.test/new_one", metadata={"url.path": ["x", "y"]})
        before = laptop.records()
        dump = run("list", "--json", "--frontier", laptop.address, "--crawl-id", "my_crawl").stdout

    up = run("inject", "-", *at(frontier), stdin=dump)
    assert up.stdout == "0 new, 0 already known, 4 restored, 0 rejected\n"
    assert frontier.lease(key="own%5fkey") == ["http://Odd.test/as is"]
    dump = run("list", "--json", *at(frontier)).stdout
    run("inject", "-", "--dir", tmp_path / "home", "--crawl-id", "my_crawl", stdin=dump)
    with (
        FrontierProcess(tmp_path / "home/frontier.db") as home,
        connect(home.address, "my%5fcrawl") as back,
    ):
        assert back.records() == before


def test_an_item_keeps_its_crawl_and_gets_a_date_that_sorts(embedded_frontier):
    info = {"url": "http://a.test/", "crawlID": embedded_frontier.crawl_id}
    line = json.dumps({"known": {"info": info, "refetchableFromDate": "1900000000000"}})
    run("inject", "-", "--frontier", embedded_frontier.address, stdin=line)
    assert embedded_frontier.records()["http://a.test/"].refetchable_from_date == 9_999_999_999


def test_it_falls_back_on_single_writes():
    with ScriptedFrontier(Message.ack) as frontier:
        frontier.refuse("PutDiscovered", "UNIMPLEMENTED")
        seeds = "".join(f"http://a.test/{n}\n" for n in range(600))
        result = run("inject", "-", "--frontier", frontier.address, stdin=seeds)
        assert (result.stdout, result.stderr) == ("600 new, 0 already known, 0 rejected\n", "")
        assert len(frontier.stored) == 600


def test_a_frontier_that_dies_ends_it_even_while_input_is_awaited():
    with (
        ScriptedFrontier(Message.ack) as frontier,
        running("inject", "-", "--frontier", frontier.address) as process,
    ):

        def send(*paths):
            expected = len(frontier.received) + len(paths)
            print(*(f"http://a.test/{path}" for path in paths), sep="\n", file=process.stdin)
            process.stdin.flush()
            while len(frontier.received) < expected:
                assert process.poll() is None
                time.sleep(0.02)

        send("a", "b")
        frontier.script = None
        send("c", "d", "e")
        frontier.stop()
        assert process.wait(15) == 1
        (line,) = process.stderr.read().splitlines()
    assert f"{frontier.address} failed with 3 unconfirmed and the rest unread, after 2 new" in line


def test_a_frontier_that_dies_between_writes_ends_it_too(embedded_frontier):
    with running("inject", "-", *at(embedded_frontier)) as process:
        print("http://a.test/", file=process.stdin, flush=True)
        while not embedded_frontier.stats().size:
            time.sleep(0.02)
        embedded_frontier.server.stop()
        _, errors = process.communicate("http://b.test/\n", timeout=15)
    assert process.returncode == 1
    assert re.search("failed with [12] unconfirmed", errors)


def test_what_precedes_the_damage_in_a_file_goes_in(embedded_frontier, tmp_path):
    path = tmp_path / "seeds.gz"
    path.write_bytes(gzip.compress(b"http://a.test/\nhttp://b.test/\n")[:-8])
    result = run("inject", path, *at(embedded_frontier), code=1)
    assert "cut-off gzip" in result.stderr
    assert embedded_frontier.stats().size == 2


def test_no_seeds_is_a_failure(embedded_frontier):
    result = run("inject", "-", *at(embedded_frontier), stdin="# none\n", code=1)
    assert "no seeds in standard input" in result.stderr


def test_a_terminal_gets_a_progress_bar(tmp_path):
    path = tmp_path / "seeds.txt"
    path.write_text("a.test\nb.test\n")
    shown = on_a_terminal("inject", path, "--dir", tmp_path / "new")
    assert "100%" in shown
    assert shown.endswith("2 new, 0 already known, 0 rejected\r\n")
    items = json_lines(run("list", "--json", "--dir", tmp_path / "new").stdout)
    assert [item["known"]["info"]["key"] for item in items] == ["a.test", "b.test"]


def test_an_argument_is_a_url_or_a_file(embedded_frontier, tmp_path):
    (tmp_path / "seeds").write_text("http://b.test/\n")
    run("inject", "HTTP://a.test", "seeds", *at(embedded_frontier), cwd=tmp_path)
    refused = run("inject", "http://c.test/", "seeds.zip", *at(embedded_frontier), code=2).stderr
    assert "seeds.zip: No such file" in refused
    assert "start it with https://" in refused
    assert set(embedded_frontier.records()) == {"http://a.test/", "http://b.test/"}
