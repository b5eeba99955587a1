import contextlib

import pytest

from support.components import Spout


@pytest.fixture
def start(scripted):
    """Start a spout on the `scripted` frontier."""
    with contextlib.ExitStack() as running:
        yield lambda *args, **options: running.enter_context(Spout(scripted, *args, **options))
