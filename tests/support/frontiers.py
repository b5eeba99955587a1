"""Fixtures that give a test a working frontier, and a crawl of its own in it.

`frontier` runs the test against the embedded frontier, the reference server's Docker images, and
the server at FRONTIERBOLT_TEST_FRONTIER (HOST:PORT) if that is set. `embedded_frontier` is ours
alone. The reference server serves a queue every other second at best: poll with `Frontier.lease`.
"""

import os
import time
import uuid
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

import grpc
import pytest

from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.client.stubs import urlfrontier_pb2_grpc as rpc
from frontierbolt.embedded import EmbeddedFrontier
from frontierbolt.embedded.bulk_service import BulkService
from frontierbolt.embedded.service import FrontierService
from frontierbolt.testing import ScriptedFrontier

NAMED_SERVER = "FRONTIERBOLT_TEST_FRONTIER"
IMAGES = {f"docker-{tag}": f"crawlercommons/url-frontier:{tag}" for tag in ("2.6", "2.5")}
EVERYTHING = 2**31 - 1
PATIENCE_SECONDS = 60


class Frontier:
    """A blocking client that keeps to one crawl. Keys and crawl IDs go on the wire as they are."""

    def __init__(self, channel, address, crawl_id, kind):
        self.stub = rpc.URLFrontierStub(channel)
        self.address = address
        self.crawl_id = crawl_id
        self.kind = kind

    @cached_property
    def has_batches(self):
        """Whether it has PutDiscovered, as a 2.6 that is not sharded does."""
        try:
            return bool(list(self.stub.PutDiscovered(iter([pb.DiscoveredBatch()]))))
        except grpc.RpcError as error:
            if error.code() is grpc.StatusCode.UNIMPLEMENTED:
                return False
            raise

    def info(self, url, key="", metadata=None):
        lists = {name: pb.StringList(values=values) for name, values in (metadata or {}).items()}
        return pb.URLInfo(url=url, key=key, metadata=lists, crawlID=self.crawl_id)

    def put(self, *items):
        """Write the items in order, and return the names of their statuses."""
        acks = [ack for item in items for ack in self.stub.PutURLs(iter([item]))]
        return [pb.AckMessage.Status.Name(ack.status) for ack in acks]

    def discover(self, *urls, key="", metadata=None):
        infos = [self.info(url, key, metadata) for url in urls]
        return self.put(*(pb.URLItem(discovered=pb.DiscoveredURLItem(info=i)) for i in infos))

    def update(self, url, date, key="", metadata=None):
        known = pb.KnownURLItem(info=self.info(url, key, metadata), refetchable_from_date=date)
        return self.put(pb.URLItem(known=known))[0]

    def get(self, **params):
        """The URLs of one GetURLs call."""
        return [i.url for i in self.stub.GetURLs(pb.GetParams(crawlID=self.crawl_id, **params))]

    def lease(self, **params):
        """The URLs of the first GetURLs call that yields any."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (urls := self.get(**params)):
            assert time.monotonic() < deadline, "the frontier served nothing"
            time.sleep(0.05)
        return urls

    def records(self):
        """Every record of the crawl, as a `KnownURLItem`, by URL."""
        items = self.stub.ListURLs(pb.ListUrlParams(crawlID=self.crawl_id, size=EVERYTHING))
        return {item.known.info.url: item.known for item in items}

    def stats(self, key=""):
        return self.stub.GetStats(pb.QueueWithinCrawlParams(crawlID=self.crawl_id, key=key))

    def queues(self, **params):
        page = pb.Pagination(crawlID=self.crawl_id, **params)
        return list(self.stub.ListQueues(page).values)


@contextmanager
def connect(address, crawl_id=None, kind="embedded"):
    """A `Frontier` for the server at `address`, once that answers."""
    # All of one length: the reference server's DeleteCrawl harms a crawl whose ID extends another.
    crawl_id = crawl_id or f"test-{uuid.uuid4().hex}"
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    with grpc.insecure_channel(address, options) as channel:
        frontier = Frontier(channel, address, crawl_id, kind)
        frontier.stub.GetActive(pb.Local(), wait_for_ready=True, timeout=PATIENCE_SECONDS)
        yield frontier


@pytest.fixture
def embedded_frontier(tmp_path_factory):
    """A new embedded frontier whose queues have no delay. `.server` is its `EmbeddedFrontier`."""
    database = tmp_path_factory.mktemp("frontier") / "frontier.db"
    with EmbeddedFrontier(database, queue_delay=0) as server, connect(server.address) as frontier:
        frontier.server = server
        yield frontier


@pytest.fixture
def no_bulk_service(monkeypatch):
    """Make the embedded frontiers that start after this offer only the standard calls."""
    nothing = grpc.method_handlers_generic_handler("frontierbolt.Nothing", {})
    monkeypatch.setattr(BulkService, "handler", lambda self: nothing)


@pytest.fixture(params=["bulk", "standard"])
def either_frontier(request, monkeypatch):
    """An embedded frontier with the bulk service, then one without.

    The first refuses the standard calls that a client should then have no need of.
    """

    async def refuse(self, request, context):
        await context.abort(grpc.StatusCode.INTERNAL, "the bulk service has this call")

    if request.param == "bulk":
        for call in "GetURLs", "PutDiscovered", "ListURLs":
            monkeypatch.setattr(FrontierService, call, refuse)
    else:
        request.getfixturevalue("no_bulk_service")
    return request.getfixturevalue("embedded_frontier")


@pytest.fixture
def scripted():
    with ScriptedFrontier() as frontier:
        yield frontier


def _kinds():
    has_docker = os.environ.get("DOCKER_HOST") or Path("/var/run/docker.sock").exists()
    no_docker = pytest.mark.skip("no Docker engine: no DOCKER_HOST, and no /var/run/docker.sock")
    yield "embedded"
    yield from (pytest.param(kind, marks=() if has_docker else no_docker) for kind in IMAGES)
    if os.environ.get(NAMED_SERVER):
        yield "named"


@pytest.fixture(params=list(_kinds()))
def frontier(request):
    if request.param == "embedded":
        yield request.getfixturevalue("embedded_frontier")
        return
    if request.param == "named":
        address = os.environ[NAMED_SERVER]
    else:
        address = request.getfixturevalue("frontier_containers")(IMAGES[request.param])
    with connect(address, kind=request.param) as frontier:
        yield frontier
        for key in frontier.queues(size=EVERYTHING, include_inactive=True):
            frontier.stub.DeleteQueue(pb.QueueWithinCrawlParams(crawlID=frontier.crawl_id, key=key))


@pytest.fixture(scope="session")
def frontier_containers():
    """A function from an image to the address of its container, which is started on first use."""
    from testcontainers.core.container import DockerContainer
    from testcontainers.core.docker_client import DockerClient

    try:
        DockerClient().client.ping()
    except Exception as error:
        pytest.skip(f"no Docker engine answers: {error}")

    addresses = {}
    with ExitStack() as containers:

        def address_of(image):
            if image not in addresses:
                container = DockerContainer(image)
                container.ports["7071/tcp"] = ("127.0.0.1", None)  # a free port, on loopback only
                containers.enter_context(container)
                host, port = container.get_container_host_ip(), container.get_exposed_port(7071)
                addresses[image] = f"{host}:{port}"
            return addresses[image]

        yield address_of


@pytest.fixture
def as_two_nodes(monkeypatch):
    """Embedded frontiers that start from now on say that they are one of two nodes."""

    async def list_nodes(self, request, context):
        return pb.StringList(values=["inside-1:7071", "inside-2:7071"])

    monkeypatch.setattr(FrontierService, "ListNodes", list_nodes)
