"""Which of a dying worker's errors `submit` shows."""

from types import SimpleNamespace

import pytest

from frontierbolt.errors import FrontierboltError
from frontierbolt.runner.cluster import control
from frontierbolt.storm.cluster.nimbus import Running, TaskError

CLOSED, OWN = "java.io.IOException: Stream closed", "LookupError: no model"


@pytest.mark.parametrize(
    ("polls", "shown"),
    [([[CLOSED, OWN]], OWN), ([[CLOSED], [CLOSED], [CLOSED, OWN]], OWN), ([[CLOSED]], CLOSED)],
)
def test_a_tasks_own_error_is_preferred_to_javas_about_its_pipe(monkeypatch, polls, shown):
    def running(_):
        texts = polls.pop(0) if len(polls) > 1 else polls[0]
        errors = [TaskError("fetcher", "w1", 0, text, True) for text in texts]
        return Running("crawl-1", "crawl", "ACTIVE", 1, [], errors)

    monkeypatch.setattr(control, "_POLL_SECONDS", 0.01)
    monkeypatch.setattr(control, "_LAST_WORDS_SECONDS", 1)
    deployment = SimpleNamespace(nimbus="127.0.0.1", name="crawl", running=running)
    with pytest.raises(FrontierboltError, match=f"^fetcher on w1: {shown}$"):
        control.await_working(deployment, None, [], 60)
