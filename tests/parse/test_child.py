"""Calls in a child process, with limits."""

import os
import signal
from functools import partial

import pytest

from frontierbolt.parse.child import call_in_child
from frontierbolt.parse.errors import ChildError, PageError


def call(function, *arguments):
    return call_in_child(partial(function, *arguments), "the task", seconds=0.5, mebibytes=512)


@pytest.mark.parametrize(
    ("work", "message"),
    [
        ((sum, range(10**15)), "the task takes more than 0.5 s"),
        ((bytearray, 2**30), "the task takes more than 512 MiB"),
        ((os.abort,), "the task crashes"),
        ((int, "x"), "the task failed: invalid literal"),
    ],
)
def test_a_failure_is_a_page_error_and_the_next_call_works(work, message):
    with pytest.raises(PageError, match=message):
        call(*work)
    assert call(abs, -1) == 1


def test_a_child_that_was_killed_is_replaced():
    os.kill(call(os.getpid), signal.SIGKILL)

    assert call(abs, -1) == 1


def test_printing_does_not_damage_the_reply():
    assert call(os.write, 1, b"warning\n") == 8


def test_a_missing_library_is_not_a_page_error():
    with pytest.raises(ChildError):
        call(__import__, "not_installed")
