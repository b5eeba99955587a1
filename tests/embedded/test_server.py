"""What the embedded frontier promises beyond the reference server."""

import itertools
import os
import queue
import resource
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import grpc
import psutil
import pytest

from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.embedded import EmbeddedFrontier, database
from frontierbolt.embedded.child import FrontierProcess
from frontierbolt.embedded.store import UrlStore
from frontierbolt.errors import FrontierboltError
from support.frontiers import connect

A1, A2, B1 = "http://a.test/1", "http://a.test/2", "http://b.test/1"
FUTURE = 9_000_000_000


@pytest.fixture
def path(tmp_path):
    return tmp_path / "frontier.db"


def discovered(frontier, url):
    return pb.URLItem(discovered=pb.DiscoveredURLItem(info=frontier.info(url)))


# The reference server's traps


def test_rewriting_a_completed_url_keeps_the_counters_exact(embedded_frontier):
    sizes = []
    for date in (0, 0, FUTURE, 0):
        embedded_frontier.update(A1, date)
        stats = embedded_frontier.stats()
        sizes.append((stats.size, stats.counts["completed"]))
    assert sizes == [(0, 1), (0, 1), (1, 0), (0, 1)]


@pytest.mark.parametrize("name", ["a_b", "a%5Fb", "'; DROP TABLE urls; --", "nul\0byte"])
def test_any_name_is_served_as_it_was_written(embedded_frontier, name):
    embedded_frontier.crawl_id = name
    embedded_frontier.discover(name, key=name)
    embedded_frontier.server.stop()
    embedded_frontier.server.start()

    with connect(embedded_frontier.address, name) as frontier:
        assert list(frontier.stub.GetURLs(pb.GetParams())) == [frontier.info(name, name)]


@pytest.mark.parametrize("date", [10**10, 2**63, 2**64 - 1])
def test_a_far_date_does_not_stall_its_queue(embedded_frontier, date):
    assert embedded_frontier.update(A1, date) == "OK"
    embedded_frontier.discover(A2)
    assert embedded_frontier.get() == [A2]


def test_deleting_a_crawl_keeps_one_whose_id_it_extends(embedded_frontier):
    for embedded_frontier.crawl_id in ("job2", "job"):
        embedded_frontier.discover(A1)
    embedded_frontier.stub.DeleteCrawl(pb.DeleteCrawlMessage(value="job2"))
    assert embedded_frontier.get() == [A1]


def test_a_blank_crawl_id_leases_from_the_default_crawl_alone(embedded_frontier):
    embedded_frontier.discover(B1)
    embedded_frontier.crawl_id = ""
    embedded_frontier.discover(A1)
    assert embedded_frontier.get() == [A1]


def test_an_empty_item_is_answered(embedded_frontier):
    assert embedded_frontier.put(pb.URLItem(ID="neither kind")) == ["SKIPPED"]


def test_the_default_delay_can_be_changed_for_every_queue(embedded_frontier):
    embedded_frontier.discover(A1)
    embedded_frontier.get()
    embedded_frontier.discover(A2)
    embedded_frontier.stub.SetDelay(pb.QueueDelayParams(delay_requestable=600))
    assert embedded_frontier.get() == []
    embedded_frontier.stub.SetDelay(pb.QueueDelayParams(delay_requestable=0))
    assert embedded_frontier.get() == [A2]


def test_every_rpc_is_implemented(embedded_frontier):
    for method in pb.DESCRIPTOR.services_by_name["URLFrontier"].methods:
        request = getattr(pb, method.input_type.name)()
        try:
            reply = getattr(embedded_frontier.stub, method.name)(
                iter([request]) if method.client_streaming else request
            )
            if method.server_streaming:
                list(reply)
        except grpc.RpcError as error:
            assert error.code().name in ("NOT_FOUND", "INVALID_ARGUMENT"), method.name


# Streams


def test_one_commit_holds_the_messages_of_many_streams(embedded_frontier, monkeypatch):
    commits = []
    real_put = UrlStore.put

    def slow_put(store, writes):
        commits.append({info.url.split("/")[2] for info, _ in writes})
        time.sleep(0.05)
        return real_put(store, writes)

    def send(host):
        items = (discovered(embedded_frontier, f"http://{host}/{n}") for n in range(200))
        return [ack.status for ack in embedded_frontier.stub.PutURLs(items)]

    monkeypatch.setattr(UrlStore, "put", slow_put)
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(send, "ab")) == [[pb.AckMessage.OK] * 200] * 2
    assert {"a", "b"} in commits
    assert len(commits) < 200


def test_a_client_that_disconnects_does_not_affect_others(embedded_frontier, caplog):
    for _ in range(10):
        items = (discovered(embedded_frontier, f"http://gone.test/{n}") for n in itertools.count())
        acks = embedded_frontier.stub.PutURLs(items)
        next(acks)
        acks.cancel()
    assert embedded_frontier.discover(A1) == ["OK"]
    embedded_frontier.server.stop()
    assert caplog.text == ""


def test_an_unexpected_fault_fails_the_write_and_the_next_goes_through(
    embedded_frontier, monkeypatch, caplog
):
    with monkeypatch.context() as patch:
        patch.setattr(UrlStore, "_put_known", lambda *_: 1 / 0)
        assert embedded_frontier.update(A1, 0) == "FAIL"
    assert "ZeroDivisionError" in caplog.text
    assert embedded_frontier.discover(A1) == ["OK"]


def test_stopping_ends_an_open_stream(embedded_frontier, caplog):
    items = queue.SimpleQueue()
    items.put(discovered(embedded_frontier, A1))
    acks = embedded_frontier.stub.PutURLs(iter(items.get, None))
    next(acks)

    embedded_frontier.server.stop()

    with pytest.raises(grpc.RpcError) as raised:
        next(acks)
    items.put(None)
    assert (raised.value.code(), caplog.text) == (grpc.StatusCode.UNAVAILABLE, "")


# Durability


def test_every_acked_write_survives_kill_9(path):
    acked = set()
    for life in range(3):
        with FrontierProcess(path) as child, connect(child.address, "job") as frontier:
            urls = (f"http://h{n % 7}.test/{life}/{n}" for n in itertools.count())
            with suppress(grpc.RpcError):
                items = (discovered(frontier, url) for url in urls)
                for count, ack in enumerate(frontier.stub.PutURLs(items)):
                    assert ack.status == pb.AckMessage.OK
                    acked.add(ack.ID)
                    if count == 300:
                        os.kill(child.pid, signal.SIGKILL)

    with EmbeddedFrontier(path) as server, connect(server.address, "job") as frontier:
        stored = set(frontier.records())
        assert len(acked) > 900
        assert acked <= stored
        assert frontier.stats().size == len(stored)


def test_commits_are_synced_to_the_disk(path):
    with closing(database.connect(path)) as db:
        assert db.execute("PRAGMA synchronous").fetchone() == (2,)  # FULL


def test_a_pause_survives_a_restart_and_leases_do_not(path):
    with EmbeddedFrontier(path) as server, connect(server.address, "job") as frontier:
        frontier.discover(A1)
        frontier.lease(delay_requestable=600)
        frontier.stub.SetActive(pb.Active(state=False))

    with server, connect(server.address, "job") as frontier:
        assert frontier.get() == []
        frontier.stub.SetActive(pb.Active(state=True))
        assert frontier.get() == [A1]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux to limit a file's size")
def test_a_full_disk_fails_writes_says_why_and_is_recovered_from(path, tmp_path):
    def limit_files(size):
        resource.prlimit(child.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with (
        (tmp_path / "log").open("w") as log,
        FrontierProcess(path, stderr=log) as child,
        connect(child.address) as frontier,
    ):
        frontier.discover(A1)
        limit_files(4096)
        batch = pb.DiscoveredBatch(items=[frontier.info(B1), frontier.info(B1)])
        (ack,) = frontier.stub.PutDiscovered(iter([batch]))
        assert list(ack.statuses) == [pb.AckMessage.FAIL] * 2
        assert frontier.update(A1, 0) == "FAIL"
        with pytest.raises(grpc.RpcError, match="disk full"):
            frontier.stub.SetActive(pb.Active(state=False))
        assert (frontier.stats().size, frontier.get()) == (1, [A1])

        limit_files(resource.RLIM_INFINITY)
        assert frontier.discover(B1) == ["OK"]

    (complaint,) = (tmp_path / "log").read_text().splitlines()
    assert str(path) in complaint
    assert "disk full" in complaint


# The file


def test_a_file_of_format_1_is_understood(path):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(Path(__file__).with_name("format_1.sql").read_text())

    with (
        EmbeddedFrontier(path, queue_delay=0) as server,
        connect(server.address, "job") as frontier,
    ):
        stats = frontier.stats()
        assert (stats.size, stats.counts["completed"], stats.numberOfQueues) == (3, 1, 2)
        served = frontier.stub.GetURLs(pb.GetParams())
        assert list(served) == [frontier.info(A2, "a.test", {"depth": ["1"]})]
        assert frontier.discover(A1, "http://a.test/new") == ["SKIPPED", "OK"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (f"PRAGMA user_version = {database.VERSION + 1}", "upgrade frontierbolt"),
        ("PRAGMA journal_mode = DELETE; PRAGMA application_id = 0", "another program's database"),
    ],
)
def test_a_newer_or_foreign_database_is_refused_untouched(path, change, message):
    with closing(database.connect(path)) as db:
        db.executescript(change)
    before = path.read_bytes()

    with pytest.raises(FrontierboltError, match=message):
        EmbeddedFrontier(path).start()
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_a_file_that_is_no_database_is_refused_untouched(path):
    path.write_text("notes\n" * 100)
    with pytest.raises(FrontierboltError, match=r"frontier\.db: file is not a database"):
        FrontierProcess(path)
    assert path.read_text() == "notes\n" * 100


def test_a_file_is_served_by_one_frontier_at_a_time(path):
    EmbeddedFrontier(path).start().stop()
    with EmbeddedFrontier(path), pytest.raises(FrontierboltError, match="in use"):
        FrontierProcess(path)


# The process


def test_a_port_in_use_is_refused_and_the_file_is_released(embedded_frontier, path):
    with pytest.raises(FrontierboltError, match="Address already in use"):
        EmbeddedFrontier(path, port=embedded_frontier.server.port).start()
    EmbeddedFrontier(path).start().stop()


def test_the_child_listens_on_loopback_only_and_ignores_ctrl_c(path):
    with FrontierProcess(path) as child, connect(child.address) as frontier:
        sockets = psutil.Process(child.pid).net_connections()
        assert {s.laddr.ip.removeprefix("::ffff:") for s in sockets} == {"127.0.0.1"}
        os.kill(child.pid, signal.SIGINT)
        assert frontier.discover(A1) == ["OK"]
    assert child.poll() == 0


def test_leases_can_be_cleared(path):
    with FrontierProcess(path) as child, connect(child.address) as frontier:
        frontier.discover(A1)
        frontier.lease(delay_requestable=600)
        child.clear_leases()
        assert (frontier.stats().inProcess, frontier.get()) == (0, [A1])

        os.kill(child.pid, signal.SIGKILL)
        with pytest.raises(FrontierboltError, match="ended with code -9"):
            child.clear_leases()


def test_the_child_ends_with_a_parent_that_is_killed(path):
    script = (
        "import os, pathlib, sys; from frontierbolt.embedded.child import FrontierProcess\n"
        "child = FrontierProcess(pathlib.Path(sys.argv[1]))\n"
        "print(child.port, flush=True); os.kill(os.getpid(), 9)"
    )
    # The child shares the parent's standard error, so this returns only once both have ended.
    parent = subprocess.run([sys.executable, "-c", script, path], capture_output=True, timeout=60)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(parent.stdout)))
