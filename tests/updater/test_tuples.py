"""A discovered tuple that fails in a run, and is then received alone, as the bolt does it."""

from collections import Counter
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from frontierbolt.updater.tuples import StatusTuples

FIELDS = SimpleNamespace(url="http://a.test/", metadata={}, status="DISCOVERED")


def after_a_failed_run(key, emit):
    hooks, writer = Mock(), Mock()
    hooks.queue_key.return_value = key
    options = {"warn": Mock(), "report_exception": Mock(), "counters": Counter()}
    tuples = StatusTuples(
        {}, writer, hooks=hooks, has_own_keys=True, streams={"queue"}, emit=emit, **options
    )
    for _ in "the run that it ends", "the run that it would start":
        assert tuples.discovered_item(FIELDS) is None
    return tuples, hooks, writer


def test_a_key_that_cannot_be_stored_is_asked_for_once():
    tuples, hooks, writer = after_a_failed_run("k" * 300, Mock())
    tuples.receive("1", FIELDS)
    assert hooks.queue_key.call_count == 1
    writer.reject.assert_called_once_with("1")
    hooks.queue_key.return_value = "k"
    assert tuples.discovered_item(FIELDS) is not None


def test_an_emit_that_raises_is_called_once():
    emit = Mock(side_effect=KeyError)
    tuples, hooks, _ = after_a_failed_run("k", emit)
    with pytest.raises(KeyError):
        tuples.receive("1", FIELDS)
    assert (hooks.queue_key.call_count, emit.call_count) == (1, 1)
