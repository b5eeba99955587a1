"""Calls a function in a child process, with limits on CPU time and memory.

The libraries that read HTML and PDFs run native code, which cannot be interrupted and
which a hostile page can crash. One child serves every call, and is replaced when it dies. Only one
thread may use it.
"""

import contextlib
import functools
import os
import pickle
import resource
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import TypeVar

from frontierbolt.parse.errors import ChildError, PageError

T = TypeVar("T")


def call_in_child(function: Callable[[], T], task: str, *, seconds: float, mebibytes: int) -> T:
    """Return `function()`, or raise PageError if it fails or exceeds a limit.

    `function` and its result must be picklable. `task` starts each message, as in "reading the
    PDF". ChildError means that the child cannot run at all.
    """
    request = pickle.dumps((function, task, seconds, mebibytes))
    for _ in range(2):  # the first child may have been killed for some other reason
        child = _child()
        assert child.stdin and child.stdout
        try:
            child.stdin.write(request)
            child.stdin.flush()
            reply: T | PageError = pickle.load(child.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            stop_child()
        except BaseException:  # or the next call would read this call's reply
            child.kill()
            stop_child()
            raise
        else:
            if isinstance(reply, PageError):
                raise reply
            return reply
        if child.returncode == -signal.SIGPROF:
            raise PageError(f"{task} takes more than {seconds:g} s")
    if child.returncode >= 0:
        raise ChildError(f"the process for {task} exited with code {child.returncode}")
    raise PageError(f"{task} crashes or takes over {mebibytes} MiB (signal {-child.returncode})")


@functools.cache
def _child() -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-W", "ignore", "-m", __name__]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    try:
        return subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        )
    except OSError as error:
        raise ChildError(f"cannot start {__name__}: {error}") from error


def stop_child() -> None:
    if _child.cache_info().currsize:
        _child().communicate()
    _child.cache_clear()


def _serve() -> None:
    """Answer requests until the parent closes standard input or dies."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not mix with the replies
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        pickle.dump(_call(*pickle.load(sys.stdin.buffer)), replies)
        replies.flush()


def _call(function: Callable[[], T], task: str, seconds: float, mebibytes: int) -> T | PageError:
    usual_memory = resource.getrlimit(resource.RLIMIT_DATA)
    with contextlib.suppress(ValueError):  # the system may not allow this limit
        resource.setrlimit(resource.RLIMIT_DATA, (mebibytes * 2**20, usual_memory[1]))
    signal.setitimer(signal.ITIMER_PROF, seconds)  # after this much CPU time, SIGPROF kills us
    try:
        return function()
    except ImportError:  # a broken installation is not the page's fault
        raise
    except PageError as error:
        return error
    except MemoryError:
        return PageError(f"{task} takes more than {mebibytes} MiB")
    except BaseException as error:  # a panic in Rust is not an Exception
        return PageError(f"{task} failed: {error}")
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_DATA, usual_memory)


if __name__ == "__main__":
    _serve()
