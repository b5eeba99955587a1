import math
from collections import defaultdict

from hypothesis import given, settings
from hypothesis import strategies as st

from frontierbolt.fetch.queues import HostQueues, Turn


def add(queues, host, now=0.0, delay=1.0, start_by=math.inf):
    turn = Turn(host, delay, start_by, None)
    return turn if queues.add(turn, now) else None


def test_the_delay_counts_from_the_end_of_a_request():
    queues = HostQueues(10, 1)
    first, second = add(queues, "a"), add(queues, "a")
    assert list(queues.due(0)) == [first]
    assert list(queues.due(5)) == []
    queues.finish(first, 5)
    assert queues.next_due_at == 6
    assert list(queues.due(5.99)) == []
    assert list(queues.due(6)) == [second]


def test_the_delay_outlasts_an_empty_queue():
    queues = HostQueues(10, 1)
    first = add(queues, "a")
    list(queues.due(0))
    queues.finish(first, 0.5)
    assert len(queues) == 0
    add(queues, "a", now=0.6)
    assert queues.next_due_at == 1.5


def test_parallel_requests_start_a_delay_apart():
    queues = HostQueues(10, 2)
    first, second, third = (add(queues, "a") for _ in range(3))
    assert [list(queues.due(now)) for now in (0, 0.9, 1, 9)] == [[first], [], [second], []]
    queues.finish(first, 9)
    assert list(queues.due(9)) == [third]


def test_one_host_gets_at_most_half_of_the_slots():
    queues = HostQueues(4, 100)
    for _ in range(10):
        add(queues, "slow", delay=0)
    assert len(list(queues.due(0))) == 2
    fast = add(queues, "fast")
    assert list(queues.due(0)) == [fast]


def test_hosts_take_turns_at_a_scarce_slot():
    queues = HostQueues(1, 1)
    for host in "aaabc":
        add(queues, host, delay=0)
    order = []
    for now in range(5):
        (turn,) = queues.due(now)
        order.append(turn.host)
        queues.finish(turn, now + 1)
    assert "".join(order) == "abcaa"


def test_a_turn_that_cannot_start_in_time_is_rejected_at_once():
    queues = HostQueues(10, 1)
    admitted = [add(queues, "a", delay=10, start_by=25) is not None for _ in range(5)]
    assert admitted == [True, True, True, False, False]


def test_a_slow_host_is_given_fewer_turns_than_a_quick_one():
    def admitted_after_a_request_of(seconds):
        queues = HostQueues(10, 1)
        turn = add(queues, "a", delay=0)
        list(queues.due(0))
        queues.finish(turn, seconds)
        return sum(bool(add(queues, "a", seconds, 0, seconds + 20)) for _ in range(500))

    assert admitted_after_a_request_of(0.01) == 500
    assert admitted_after_a_request_of(10) < 10


def test_a_pause_evicts_turns_that_must_start_before_it_ends():
    queues = HostQueues(10, 1)
    early, late = add(queues, "a", start_by=30), add(queues, "a", start_by=90)
    queues.pause("a", until=60, now=0)
    queues.pause("a", until=10, now=0)
    assert queues.expire(0) == [early]
    assert list(queues.due(59)) == []
    assert list(queues.due(60)) == [late]


HOSTS = st.sampled_from("abc")
STEPS = st.one_of(
    st.tuples(st.just("add"), HOSTS, st.sampled_from([0, 1, 7]), st.sampled_from([0, 5, 50])),
    st.tuples(st.just("pause"), HOSTS, st.integers(1, 20)),
    st.tuples(st.just("finish"), st.integers(0, 5)),
    st.tuples(st.just("wait"), st.integers(1, 10)),
    st.tuples(st.just("expire")),
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.integers(1, 6), st.integers(1, 3), st.lists(STEPS, min_size=20, max_size=60))
def test_the_invariants_hold_in_any_order_of_events(slots, per_host, steps):
    queues, now = HostQueues(slots, per_host), 0
    per_host = min(per_host, max(1, slots // 2))
    waiting, flying, quiet_until = [], [], defaultdict(int)
    for step in steps:
        match step:
            case "add", host, delay, max_wait:
                waiting += filter(None, [add(queues, host, now, delay, now + max_wait)])
            case "pause", host, seconds:
                queues.pause(host, now + seconds, now)
                quiet_until[host] = max(quiet_until[host], now + seconds)
            case "finish", index if flying:
                done = flying.pop(index % len(flying))
                queues.finish(done, now)
                if per_host == 1:
                    quiet_until[done.host] = max(quiet_until[done.host], now + done.delay)
            case "wait", seconds:
                now += seconds
            case ("expire",):
                for turn in queues.expire(now):
                    waiting.remove(turn)
        for turn in queues.due(now):
            assert turn is next(each for each in waiting if each.host == turn.host)
            waiting.remove(turn)
            if turn.started_at is not None:
                assert quiet_until[turn.host] <= now <= turn.start_by
                quiet_until[turn.host] = now + turn.delay
                flying.append(turn)
        busy = [turn.host for turn in flying]
        assert len(busy) == queues.in_flight <= slots
        assert all(busy.count(host) <= per_host for host in busy)
        if len(busy) < slots:  # nobody waits for no reason
            assert all(each.host in busy or quiet_until[each.host] > now for each in waiting)
    assert set(queues.expire(now, everything=True)) == set(waiting)
    for turn in flying:
        queues.finish(turn, now)
    assert (len(queues), queues.next_due_at) == (0, math.inf)
