import contextlib

import pytest

from frontierbolt.testing import Message, ScriptedFrontier
from support.components import Updater


@pytest.fixture
def start(scripted):
    """Start an updater of the test's own, on the `scripted` frontier."""
    with contextlib.ExitStack() as running:
        yield lambda *args, **options: running.enter_context(Updater(scripted, *args, **options))


@pytest.fixture(scope="session")
def shared_updater():
    with ScriptedFrontier() as frontier, Updater(frontier) as updater:
        yield updater


@pytest.fixture
def bolt(shared_updater):
    """An updater with default settings. Tests share its process, and so its cache."""
    shared_updater.frontier.script = Message.ack
    for record in (shared_updater.frontier.messages, shared_updater.emitted, shared_updater.logs):
        record.clear()
    already_pending = shared_updater.pending
    yield shared_updater
    assert shared_updater.pending == already_pending


@pytest.fixture
def site(request):
    """A host that no other test uses."""
    return f"h{abs(hash(request.node.nodeid))}.test"
