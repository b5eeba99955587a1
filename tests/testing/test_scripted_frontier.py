import queue
import time

import grpc
import pytest

from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.client.stubs import urlfrontier_pb2_grpc as rpc
from frontierbolt.testing import Item, Message

OK, SKIPPED, FAIL = pb.AckMessage.OK, pb.AckMessage.SKIPPED, pb.AckMessage.FAIL


@pytest.fixture
def stub(scripted):
    options = [("grpc.enable_http_proxy", 0), ("grpc.initial_reconnect_backoff_ms", 100)]
    with grpc.insecure_channel(scripted.address, options) as channel:
        yield rpc.URLFrontierStub(channel)


@pytest.fixture
def open_stream():
    """Start a call that stays open after its requests."""
    ends = queue.SimpleQueue()

    def start(method, *requests):
        def feed():
            yield from requests
            ends.put(ends.get())

        return method(feed(), timeout=30)

    yield start
    ends.put(None)


def batch(*urls):
    return pb.DiscoveredBatch(ID="b", items=[pb.URLInfo(url=url, key="k") for url in urls])


def known(url, due):
    info = pb.URLInfo(url=url, key="k", crawlID="c", metadata={"m": pb.StringList(values=["v"])})
    return pb.URLItem(ID="i", known=pb.KnownURLItem(info=info, refetchable_from_date=due))


def served(stub, **request):
    return [info.url for info in stub.GetURLs(pb.GetParams(**request), timeout=30)]


def test_unscripted_it_stores_and_records(scripted, stub):
    [ack] = stub.PutDiscovered(iter([batch("a", "b", "a")]))
    assert (ack.ID, list(ack.statuses)) == ("b", [OK, OK, SKIPPED])
    single = pb.URLItem(ID="d", discovered=pb.DiscoveredURLItem(info=pb.URLInfo(url="a", key="k")))
    acks = stub.PutURLs(iter([known("z", 7), single]))
    assert [(ack.ID, ack.status) for ack in acks] == [("i", OK), ("d", SKIPPED)]

    assert scripted.calls == ["PutDiscovered", "PutURLs"]
    assert [(m.rpc, m.id) for m in scripted.messages[:2]] == [
        ("PutDiscovered", "b"),
        ("PutURLs", "i"),
    ]
    assert [item.url for item in scripted.received] == ["a", "b", "a", "z", "a"]
    assert scripted.stored["z"] == Item("z", "k", {"m": ["v"]}, "c", due=7)
    assert scripted.stored["a"].due is None


@pytest.mark.parametrize(
    ("script", "acks", "stored"),
    [
        (Message.fail, [("b", [FAIL, FAIL])], []),
        (lambda m: m.ack(["FAIL", "OK"]), [("b", [FAIL, OK])], ["y"]),
        (lambda m: m.ack(["OK"]), [("b", [OK])], ["x"]),
        (lambda m: m.ack(["SKIPPED"] * 3, id=""), [("", [SKIPPED] * 3)], []),
        (lambda m: (m.ack(), m.ack()), [("b", [OK, OK]), ("b", [SKIPPED] * 2)], ["x", "y"]),
        (None, [], []),
    ],
)
def test_a_script_decides_the_answer(scripted, stub, script, acks, stored):
    scripted.script = script
    answers = stub.PutDiscovered(iter([batch("x", "y")]))
    assert [(ack.ID, list(ack.statuses)) for ack in answers] == acks
    assert list(scripted.stored) == stored


def test_the_test_can_answer_later_and_in_any_order(scripted, stub, open_stream):
    arrivals = queue.SimpleQueue()
    scripted.script = arrivals.put
    call = open_stream(stub.PutURLs, known("a", 0), known("b", 0))
    first, second = arrivals.get(timeout=30), arrivals.get(timeout=30)
    second.ack(id="second")
    first.fail()
    assert [(ack.ID, ack.status) for ack in (next(call), next(call))] == [
        ("second", OK),
        ("i", FAIL),
    ]


@pytest.mark.parametrize("code", ["OK", "INTERNAL", "UNIMPLEMENTED"])
def test_a_stream_ends_with_any_code(scripted, stub, open_stream, code):
    idle = open_stream(stub.PutURLs, known("a", 0))
    next(idle)
    scripted.end_streams(code)
    scripted.script = lambda message: message.end_stream(code)
    assert idle.code().name == open_stream(stub.PutDiscovered, batch("x")).code().name == code


def test_refusals_and_stalls_last_until_mended(scripted, stub, open_stream):
    scripted.refuse("PutDiscovered", "UNIMPLEMENTED")
    scripted.stall("PutURLs")
    scripted.stall("GetURLs")
    assert open_stream(stub.PutDiscovered).code() is grpc.StatusCode.UNIMPLEMENTED
    stalled = open_stream(stub.PutURLs, known("a", 0))
    assert stub.GetURLs(pb.GetParams(), timeout=0.2).code() is grpc.StatusCode.DEADLINE_EXCEEDED
    assert scripted.messages == []

    scripted.mend()
    assert next(stalled).status == OK
    assert len(list(stub.PutDiscovered(iter([batch("x")])))) == 1


def test_a_restart_keeps_the_port_and_the_urls_but_no_lease(scripted, stub, open_stream):
    call = open_stream(stub.PutDiscovered, batch("x"))
    next(call)
    assert served(stub) == ["x"]
    scripted.stop()
    assert call.code() is grpc.StatusCode.UNAVAILABLE
    scripted.start()
    assert [i.url for i in stub.GetURLs(pb.GetParams(), wait_for_ready=True, timeout=30)] == ["x"]


def test_get_urls_leases_what_is_due_within_the_limits(scripted, stub):
    scripted.add(
        *(Item(f"{key}{n}", key) for key in "ab" for n in range(3)),
        Item("done", "c", due=0),
        Item("later", "c", due=int(time.time()) + 3600),
        Item("overdue", "c", crawl_id="other", due=1),
    )
    assert served(stub, max_queues=1, max_urls_per_queue=2) == ["a0", "a1"]
    assert served(stub, max_urls_per_queue=2, crawlID="DEFAULT") == ["b0", "b1"]
    assert served(stub, key="b", crawlID="DEFAULT") == ["b2"]
    assert served(stub) == ["a2", "overdue"]
    assert served(stub) == []
    scripted.expire_leases()
    assert len(served(stub)) == 7


def test_a_mistake_in_the_script_is_not_swallowed(scripted, stub):
    scripted.script = lambda message: message.end_stream("UNAVALABLE")
    assert stub.PutDiscovered(iter([batch("x")])).code() is grpc.StatusCode.INTERNAL
    with pytest.raises(ValueError, match="'UNAVALABLE' is not a gRPC status code"):
        scripted.stop()
    with pytest.raises(ValueError, match="'PutUrls' is not one of"):
        scripted.stall("PutUrls")
