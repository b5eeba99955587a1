"""Which of a dying worker's errors `submit` shows."""

import re
from types import SimpleNamespace

import pytest

from frontierbolt.errors import FrontierboltError
from frontierbolt.runner.cluster import control
from frontierbolt.storm.cluster.nimbus import Running, TaskError, read_error

CLOSED, OWN = "java.io.IOException: Stream closed", "LookupError: no model"
OWN_PIPE = "BrokenPipeError: [Errno 32] Broken pipe"
# As Storm 2.8.3 reports a process that has exited, when it reads from it.
NO_OUTPUT, _ = read_error(
    "java.lang.RuntimeException: org.apache.storm.multilang.NoOutputException: "
    "Pipe to subprocess seems to be broken! No output read.\nSerializer Exception:\n\n\n"
    "\tat org.apache.storm.utils.ShellProcess.readShellMsg(ShellProcess.java:121)\n"
)


@pytest.mark.parametrize(
    ("polls", "shown"),
    [
        ([[CLOSED, OWN]], OWN),
        ([[CLOSED], [CLOSED], [CLOSED, OWN]], OWN),
        ([[NO_OUTPUT], [NO_OUTPUT, "java.io.IOException: Broken pipe", OWN]], OWN),
        ([[CLOSED, OWN_PIPE]], OWN_PIPE),
        ([[CLOSED]], CLOSED),
    ],
)
def test_a_tasks_own_error_is_preferred_to_javas_about_its_pipe(monkeypatch, polls, shown):
    def running(_):
        texts = polls.pop(0) if len(polls) > 1 else polls[0]
        errors = [TaskError("fetcher", "w1", 0, text, True) for text in texts]
        return Running("crawl-1", "crawl", "ACTIVE", [], errors)

    monkeypatch.setattr(control, "_POLL_SECONDS", 0.01)
    monkeypatch.setattr(control, "_LAST_WORDS_SECONDS", 0 if shown == CLOSED else 60)
    deployment = SimpleNamespace(nimbus="127.0.0.1", name="crawl", running=running)
    with pytest.raises(FrontierboltError, match=f"^fetcher on w1: {re.escape(shown)}$"):
        control.await_working(deployment, None, [], 60)
