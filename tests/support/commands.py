"""Runs the real `frontierbolt` command, and makes crawl folders for it to read."""

import json
import os
import pty
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import grpc
import pytest

from frontierbolt.runner.folder import CrawlFolder

COMMAND = [sys.executable, "-m", "frontierbolt"]


def run(*arguments, stdin=None, cwd=None, code=0, tracebacks=False):
    """The finished process, which must have exited with `code` and shown no traceback."""
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)], input=stdin or "", cwd=cwd, capture_output=True, text=True
    )
    assert result.returncode == code, result.stderr
    assert tracebacks or "Traceback" not in result.stderr
    return result


def start(*arguments, **options):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([*COMMAND, *map(str, arguments)], text=True, **pipes | options)


@contextmanager
def running(*arguments, **options):
    with start(*arguments, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def on_a_terminal(*arguments):
    """All that the command sends to a terminal."""
    ours, theirs = pty.openpty()
    with running(*arguments, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}):
        os.close(theirs)
        shown = b""
        with os.fdopen(ours, "rb", buffering=0) as screen, suppress(OSError):  # Linux's end of file
            while more := screen.read(4096):
                shown += more
    return shown.decode()


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def at(frontier):
    """The options that lead to a fixture's frontier and crawl."""
    return "--frontier", frontier.address, "--crawl-id", frontier.crawl_id


def can_list(frontier):
    try:
        frontier.records()
    except grpc.RpcError as error:
        assert error.code() is grpc.StatusCode.UNIMPLEMENTED
        return False
    return True


def needs_listing(frontier):
    if not can_list(frontier):
        pytest.skip("a sharded frontier has no ListURLs")


@contextmanager
def dead_address(*, listening=False):
    """An address of our own that refuses connections, or accepts them and says nothing."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        if listening:
            reserved.listen()
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def record(url, status="FETCHED", **fields):
    return {
        "url": url,
        "status": status,
        "http_status": 200,
        "content_type": "text/html",
        "title": None,
        "text": None,
        "outlinks": [],
        "depth": 0,
        "referrer": None,
        "fetched_at": "2030-01-01T00:00:00.000Z",
    } | fields


def make_folder(path, records=(), settings=None):
    with CrawlFolder.claim(path) as folder:
        folder.save_settings(settings or {})
        folder.pages.mkdir(exist_ok=True)
        with (folder.pages / "1.jsonl").open("w") as file:
            file.writelines(json.dumps(each) + "\n" for each in records)
    return path
