"""When discovered URLs leave, and in what messages."""

import time

import pytest

from support.components import BATCH_SIZE, WINDOW, batches, known, urls, urls_of

FILL = "frontierbolt.updater.fill.batches"


def test_a_full_buffer_leaves_as_one_numbered_batch(start, scripted):
    bolt = start({BATCH_SIZE: 2})
    six = urls(6)
    assert bolt.outcomes([bolt.discovered(url) for url in six]) == ["ack"] * 6
    assert batches(scripted) == [six[:2], six[2:4], six[4:]]
    numbers = [message.id.partition("-")[2] for message in scripted.messages]
    assert numbers == ["batch-1", "batch-2", "batch-3"]
    assert scripted.calls.count("PutDiscovered") == 1
    bolt.wait(lambda: [bolt.metric(name) for name in ("batches", "batched", "acked")] == [3, 6, 6])


def test_batches_hold_100_by_default(bolt, site):
    assert bolt.outcome(bolt.page(f"http://{site}/", urls(250, site))) == "ack"
    assert [len(batch) for batch in batches(bolt.frontier)] == [100, 100, 50]


def test_a_known_url_ends_the_batch(bolt, site):
    a, b, c, first_page, second_page = urls(5, site)
    with bolt.all_at_once():
        sent = [bolt.discovered(a), bolt.discovered(b), bolt.fetched(first_page)]
        sent += [bolt.discovered(c), bolt.fetched(second_page)]
    assert bolt.outcomes(sent) == ["ack"] * 5
    assert batches(bolt.frontier) == [[a, b], [c]]


def test_a_batch_leaves_after_a_second_and_a_trickle_does_not_postpone_it(bolt, site):
    def seconds_open(attempt):
        bolt.frontier.messages.clear()
        opened = time.monotonic()
        sent = [bolt.discovered(url) for url in urls(1, site, f"{attempt}/first")]
        for url in urls(3, site, f"{attempt}/"):
            bolt.run_for(0.25)
            sent.append(bolt.discovered(url))
        bolt.wait(lambda: bolt.frontier.messages)
        seconds = time.monotonic() - opened
        assert bolt.outcomes(sent) == ["ack"] * 4
        assert seconds >= 1
        return seconds

    # A busy machine only ever adds time, so one prompt attempt is proof.
    assert any(seconds_open(attempt) < 1.15 for attempt in range(20))


def test_the_buffer_leaves_before_the_bolt_waits_for_room(start, scripted):
    bolt = start({WINDOW: 5})
    for url in urls(500):
        bolt.discovered(url)
    bolt.fetched("http://a.test/")
    bolt.wait(lambda: len(bolt.acked) == 501, timeout=50)  # left to the timer, it would take 100 s
    assert max(map(len, batches(scripted))) == 5


def test_a_batch_leaves_before_it_nears_4_mib(bolt, site):
    big = {"error.cause": ["x" * 100_000]}
    sent = [bolt.discovered(url, big) for url in urls(100, site)]
    sent.append(bolt.fetched(f"http://{site}/"))
    assert bolt.outcomes(sent) == ["ack"] * 101
    assert len(batches(bolt.frontier)) >= 3
    assert all(bolt.frontier.stored[url].metadata == big for url in urls(100, site))


def test_size_is_counted_in_bytes_not_characters(bolt, site):
    links = [[url, {"error.cause": "\N{SNOWMAN}" * 40_000}] for url in urls(50, site)]
    assert bolt.outcome(bolt.page(f"http://{site}/", links)) == "ack"
    assert set(urls(50, site)) <= bolt.frontier.stored.keys()


@pytest.mark.parametrize("size", [0, "-1"])
def test_without_batches_the_batch_stream_is_never_opened(start, scripted, size):
    bolt = start({BATCH_SIZE: size})
    sent = [bolt.discovered("http://a.test/lone"), bolt.page("http://a.test/", urls(2))]
    assert bolt.outcomes(sent) == ["ack"] * 2
    assert scripted.calls == ["PutURLs"]
    assert [item.due is None for item in scripted.received] == [True, True, True, False]


def test_known_urls_go_singly_each_with_its_own_id(bolt, site):
    statuses = ["FETCHED", "FETCH_ERROR", "REDIRECTION", "ERROR", "FETCHED"]
    targets = [*urls(4, site), f"http://{site}/0"]
    sent = [bolt.status(url, status) for url, status in zip(targets, statuses, strict=True)]
    assert bolt.outcomes(sent) == ["ack"] * 5
    messages = bolt.frontier.messages
    assert [(m.rpc, urls_of(m)) for m in messages] == [("PutURLs", [url]) for url in targets]
    assert len(known(bolt.frontier)) == len({message.id for message in messages}) == 5


@pytest.mark.parametrize(("fill", "sizes"), [(False, [10, 10, 10]), (True, [30])])
def test_batches_span_waiting_pages_only_if_asked_to(start, scripted, fill, sizes):
    bolt = start({FILL: fill})
    with bolt.all_at_once():
        sent = [bolt.page(url, urls(10, prefix=f"{url[-1]}/")) for url in urls(3)]
    assert bolt.outcomes(sent) == ["ack"] * 3
    assert [len(batch) for batch in batches(scripted)] == sizes

    # Nor does an idle bolt wait for the timer, which would take a minute here.
    deadline = time.monotonic() + 30
    for url in urls(60, "idle.test"):
        assert bolt.outcome(bolt.page(url, [f"{url}/link"]), deadline - time.monotonic()) == "ack"
