"""examples/postgres-index, on real Storm and a real PostgreSQL."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest
from benchmarks.ports import reserved_port

from frontierbolt.records import stream
from frontierbolt.testing import BoltHost
from support.crawls import Command, is_alive, until
from support.hosts import ManyHosts
from support.parsing import SITE, read

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/postgres-index"


class Postgres:
    """A server of the test's own, on loopback. PostgreSQL refuses to run as root."""

    def __init__(self, folder, port):
        initdb = shutil.which("initdb") or max(
            Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
        )
        assert initdb, "this test needs PostgreSQL's server: apt-get install postgresql"
        self._programs, self._folder = Path(initdb).parent, folder
        self._as_user = []
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
            # Popen's `user` would fork, and gRPC's fork handlers can crash or hang the child.
            self._as_user = ["setpriv", "--reuid=nobody", "--clear-groups"]
        arguments = [
            "--no-sync",
            "--auth=trust",
            "--username=test",
            "--encoding=UTF8",
            "--no-locale",
        ]
        subprocess.run([*self._as_user, initdb, *arguments, "data"], check=True, cwd=folder)
        self._port = port
        self.dsn = f"host=127.0.0.1 port={self._port} user=test dbname=postgres"

    def start(self):
        arguments = ["-D", "data", "-h", "127.0.0.1", "-p", str(self._port), "-k", self._folder]
        command = [*self._as_user, self._programs / "postgres", *arguments]
        self._process = psutil.Popen(command, cwd=self._folder)
        until(self._answers, "PostgreSQL to start", seconds=60)

    def stop(self):
        if self._process.poll() is None:
            self._process.send_signal(signal.SIGQUIT)  # unlike SIGKILL, it frees shared memory
            self._process.wait()

    def kill(self):
        """Kill every process of the server, as a crash of its machine would."""
        self._process.suspend()  # or it would start new children
        children = self._process.children()
        for process in [*children, self._process]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._process.wait()
        until(lambda: not any(map(is_alive, children)), "PostgreSQL to die")

    def query(self, sql):
        with psycopg.connect(self.dsn) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def urls(self):
        return sorted(url for (url,) in self.query("SELECT url FROM pages"))

    @contextmanager
    def blocking_a_batch(self, run):
        """Lock the table, and enter once the indexer is waiting for it in a transaction."""
        connection = psycopg.connect(self.dsn)
        try:
            connection.execute("LOCK TABLE pages")
            run.until(lambda: self.query("SELECT 1 FROM pg_locks WHERE NOT granted"), "a batch")
            yield
        finally:
            connection.close()

    def _answers(self):
        assert self._process.poll() is None, "PostgreSQL has stopped"
        with suppress(psycopg.OperationalError):
            return self.query("SELECT 1")
        return False


@pytest.fixture
def postgres():
    # Another user cannot enter pytest's folders.
    with tempfile.TemporaryDirectory() as folder, reserved_port() as port:
        server = Postgres(folder, port)
        try:
            server.start()
            server.query((EXAMPLE / "schema.sql").read_text())
            yield server
        finally:
            server.stop()


@pytest.mark.storm
def test_every_page_is_indexed_once_although_the_database_and_the_indexer_are_killed(
    postgres, embedded_frontier, tmp_path
):
    frontier = embedded_frontier
    project = shutil.copytree(EXAMPLE, tmp_path / "project")
    settings = {
        "postgres.dsn": postgres.dsn,
        "urlfrontier.address": frontier.address,
        "urlfrontier.crawlid": frontier.crawl_id,
        "frontierbolt.private.allow": "127.0.0.0/8",
        "fetchInterval.default": -1,
        "fetcher.server.delay": 0.05,
        "spout.min.delay.queries": 20,
        "topology.message.timeout.secs": 5,
        "urlfrontier.delay.requestable": 16,
        "topology.testing.always.try.serialize": "true",  # Kryo, as between two workers
    }
    command = ["run", "topologies/index.py", *(f"--set={k}={v}" for k, v in settings.items())]

    def marked():
        return {url for url, item in frontier.records().items() if not item.refetchable_from_date}

    with ManyHosts(hosts=2, pages=100) as site:
        frontier.discover(*site.seeds)
        with Command(*command, cwd=project) as run:
            run.until(lambda: len(marked()) >= 10, "the first pages")
            with postgres.blocking_a_batch(run):
                postgres.kill()
            run.until(lambda: "store raised" in run.err, "the outage")
            postgres.start()
            before = len(postgres.urls())
            run.until(lambda: len(postgres.urls()) > before, "the indexer to reconnect")
            with postgres.blocking_a_batch(run):
                run.find("PostgresIndexer").kill()
            run.finish(1)
        assert marked() <= set(postgres.urls()) < site.urls

        with Command(*command, cwd=project) as run:
            run.until(lambda: marked() == site.urls, "every page")
            run.process.send_signal(signal.SIGINT)
            run.finish(130)

    assert postgres.urls() == sorted(site.urls)
    assert not (project / "pages").exists()
    assert len(site.visits) > len(site.urls)
    assert not any("error.cause" in item.info.metadata for item in frontier.records().values())
    (search,) = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/indexing.md").read_text(), re.DOTALL)
    found = postgres.query(search)
    assert sorted(found[:2]) == [(f"{seed[:-1]}42", "Page 42") for seed in site.seeds]


def test_the_table_follows_pages_that_change_go_or_cannot_be_stored(postgres, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE / "src/bolts")
    long_url = f"{SITE}/{os.urandom(3000).hex()}"
    many_words = os.urandom(800_000).hex(" ", 4)

    def send(bolt, url, status="FETCHED", **fields):
        record = read("", url=url, status=status).page.record | fields
        return bolt.send([url, {}, status, [], record])

    config = {"postgres.dsn": postgres.dsn}
    with BoltHost("postgres.PostgresIndexer", stream.FIELDS, config=config) as bolt:
        for name in "changed", "gone", "down", "nul":
            last = send(bolt, f"{SITE}/{name}", title="Old")
        assert bolt.outcome(last) == "ack"
        send(bolt, f"{SITE}/changed", title="'); DROP TABLE pages; --")
        send(bolt, f"{SITE}/gone", "ERROR", http_status=404, cause="http")
        send(bolt, f"{SITE}/down", "ERROR", http_status=500, cause="http")
        send(bolt, f"{SITE}/nul", title="a\0b")
        assert bolt.outcome(send(bolt, long_url, title="Long", text=many_words)) == "ack"

    assert dict(postgres.query("SELECT url, title FROM pages")) == {
        f"{SITE}/changed": "'); DROP TABLE pages; --",
        f"{SITE}/down": "Old",
        long_url: "Long",
    }
    _, metadata, status, _ = {e.values[0]: e.values for e in bolt.emitted}[f"{SITE}/nul"]
    assert status == "ERROR"
    assert "cannot contain NUL" in metadata["error.cause"][0]
