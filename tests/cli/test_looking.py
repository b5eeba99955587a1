"""`stats`, `list`, `pause`, `resume` and `wait`, on every frontier at hand."""

import json
import threading

from frontierbolt.client.admin import Admin
from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.embedded import EmbeddedFrontier
from frontierbolt.settings.frontier import FrontierSettings
from support.commands import at, can_list, make_folder, needs_listing, run, running, start
from support.frontiers import connect
from support.tls import Authority, tls_proxy

LATER = 4_000_000_000


def admin_of(frontier):
    return Admin(FrontierSettings(address=(frontier.address,), crawl_id=frontier.crawl_id))


def stats(*options):
    return json.loads(run("stats", "--json", *options).stdout)


def fill(frontier):
    frontier.discover("http://a_b.test/1", "http://a_b.test/2", key="a%5fb.test")
    frontier.update("http://c.test/later", LATER)
    frontier.update("http://c.test/done\x1b[2J", 0)


def drift(frontier):
    """The reference server now counts nothing as scheduled, though one URL is."""
    frontier.discover("http://a.test/left")
    frontier.update("http://a.test/done", 0)
    frontier.update("http://a.test/done", 0)


def test_stats(frontier):
    fill(frontier)
    frontier.lease(key="a%5fb.test", max_urls_per_queue=1, delay_requestable=600)
    report = stats("--queues", *at(frontier))
    assert report["by_queue"] == [
        {"key": "a_b.test", "scheduled": 2, "in_process": 1, "completed": 0, "blocked": False},
        {"key": "c.test", "scheduled": 1, "in_process": 0, "completed": 1, "blocked": False},
    ]
    figures = [report[name] for name in ("scheduled", "in_process", "completed", "queues")]
    assert figures == [3, 1, 1, 2]
    assert "scheduled   3 (1 in process)\n" in run("stats", *at(frontier)).stdout


def test_list(frontier):
    needs_listing(frontier)
    fill(frontier)

    def listed(*options):
        return run("list", *at(frontier), *options).stdout.replace("http://", "").split()

    assert listed() == ["a_b.test/1", "a_b.test/2", "c.test/done\\x1b[2J", "c.test/later"]
    assert listed("--host", "https://A_B.test:8443/", "--contains", "/2") == ["a_b.test/2"]
    assert listed("--state", "due") == ["a_b.test/1", "a_b.test/2"]
    assert listed("--state", "later") == ["c.test/later"]
    assert frontier.stats().inProcess == 0


def test_listing_is_whole_while_a_spout_polls(frontier):
    needs_listing(frontier)
    urls = [f"http://host{n}.test/" for n in range(150)] + [
        f"http://a.test/{n}" for n in range(150)
    ]
    items = (pb.DiscoveredURLItem(info=frontier.info(url)) for url in urls)
    assert len(list(frontier.stub.PutURLs(pb.URLItem(discovered=item) for item in items))) == 300
    done = threading.Event()

    def poll():
        while not done.is_set():
            frontier.get(max_queues=7, max_urls_per_queue=1)

    spout = threading.Thread(target=poll)
    spout.start()
    try:
        with admin_of(frontier) as admin:
            assert sorted(stored.url for stored in admin.urls()) == sorted(urls)
    finally:
        done.set()
        spout.join()


def test_drifting_counters_do_not_mislead(frontier):
    needs_listing(frontier)
    drift(frontier)
    with admin_of(frontier) as admin:
        assert not admin.is_finished()
        report = stats(*at(frontier))
        assert (report["scheduled"], report["completed"]) == (1, 1)
        frontier.update("http://a.test/left", 0)  # and now its count is negative
        assert admin.is_finished()


def test_a_frontier_that_cannot_list_says_so(frontier):
    frontier.update("http://a.test/", 0)
    code = 0 if can_list(frontier) else 1
    for command, call in (["list"], "ListURLs"), (["status", "http://a.test/"], "GetURLStatus"):
        errors = run(*command, *at(frontier), code=code).stderr
        assert (f"{frontier.address} has no {call}: it is sharded" in errors) == bool(code)


def test_pause_and_resume(frontier):
    fill(frontier)
    try:
        run("pause", *at(frontier))
        assert frontier.get() == []
        assert stats(*at(frontier))["paused"]
    finally:
        run("resume", *at(frontier))
    assert len(frontier.lease()) == 2


def test_pause_and_resume_one_host(frontier):
    fill(frontier)
    frontier.discover("http://d.test/")
    run("pause", "--host", "a_b.test", *at(frontier))
    assert frontier.lease(delay_requestable=600) == ["http://d.test/"]
    assert "blocked" in run("stats", "--queues", *at(frontier)).stdout.splitlines()[6]
    run("resume", "--host", "a_b.test", *at(frontier))
    assert len(frontier.lease()) == 2
    assert "no queue" in run("pause", "--host", "absent.test", *at(frontier), code=1).stderr


def test_wait_blocks_until_the_last_url_is_done(frontier):
    frontier.discover("http://a.test/")
    with running("wait", *at(frontier)) as process:
        timed_out = run("wait", "--timeout", "0", *at(frontier), code=1)
        assert "1 URL scheduled" in timed_out.stderr
        assert process.poll() is None
        frontier.update("http://a.test/", 0)
        assert process.wait(60) == 0
        assert process.stdout.read() == "Finished: 1 URL completed.\n"


def test_wait_for_a_crawl_that_revisits(embedded_frontier):
    embedded_frontier.update("http://a.test/", LATER)
    idle = run("wait", "--idle", *at(embedded_frontier))
    assert idle.stdout == "Idle: the next URL is due at 2096-10-02 07:06:40 UTC.\n"


def test_a_wrong_crawl_id_is_not_a_finished_crawl(embedded_frontier):
    embedded_frontier.discover("http://a.test/")
    result = run("wait", "--frontier", embedded_frontier.address, code=1)
    assert embedded_frontier.crawl_id in result.stderr


def test_a_folder_during_a_crawl_and_after(tmp_path):
    folder = make_folder(tmp_path / "crawl", settings={"urlfrontier.crawlid": "my_crawl"})
    with running("serve", "--dir", folder, "--port", "0") as server:
        with connect(server.stdout.readline().strip(), "my%5fcrawl") as frontier:
            fill(frontier)
        run("inject", "-", cwd=tmp_path, stdin="d.test")
        run("pause", cwd=tmp_path)
        during = stats("--dir", folder)
    together = [start("stats", "--json", "--dir", folder) for _ in range(3)]

    assert (during["crawl_id"], during["scheduled"], during["paused"]) == ("my_crawl", 4, True)
    assert [json.loads(process.communicate()[0]) for process in together] == [during] * 3


def test_a_watch_outlives_the_crawl(tmp_path):
    with running("serve", "--dir", tmp_path, "--port", "0") as server:
        address = server.stdout.readline().strip()
        with running("stats", "--watch", "--json", "--dir", tmp_path) as watch:
            assert json.loads(watch.stdout.readline())["completed"] == 0
            with connect(address, "DEFAULT") as frontier:
                frontier.update("http://a.test/", 0)
            server.kill()
            report = next(r for r in map(json.loads, watch.stdout) if r["completed"])
            assert report["completed_per_second"] > 0


def test_several_nodes(as_two_nodes, embedded_frontier, tmp_path):
    with (
        EmbeddedFrontier(tmp_path / "other.db", queue_delay=0) as server,
        connect(server.address, embedded_frontier.crawl_id) as other,
    ):
        other.discover("http://other.test/")
        fill(embedded_frontier)
        both = "--frontier", f"{other.address},{embedded_frontier.address}"
        options = *both, "--crawl-id", other.crawl_id
        assert stats(*options)["scheduled"] == 4
        assert len(run("list", *options).stdout.split()) == 5
        run("pause", *options)
        assert other.get() == embedded_frontier.get() == []
    (line,) = run("stats", *options, code=1).stderr.splitlines()
    assert server.address in line
    assert embedded_frontier.address not in line


def test_tls(embedded_frontier, tmp_path):
    authority = Authority(tmp_path)
    client = authority.issue()
    config = tmp_path / "tls.yaml"
    config.write_text(
        "urlfrontier.tls.enabled: true\n"
        f"urlfrontier.tls.trust.cert.collection: {authority.certificate}\n"
        f"urlfrontier.tls.client.cert.chain: {client.chain}\n"
        f"urlfrontier.tls.client.private.key: {client.key}\n"
    )
    with tls_proxy(tmp_path, embedded_frontier.address, authority.issue(), authority) as address:
        run("inject", "-", "--frontier", address, "--config", config, stdin="a.test")
        assert run("list", "--frontier", address, "--config", config).stdout == "https://a.test/\n"
        assert "urlfrontier.tls.enabled" in run("list", "--frontier", address, code=1).stderr
