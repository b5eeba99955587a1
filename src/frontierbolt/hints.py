"""Spells the commands that messages suggest, so that they reach the crawl that the user named."""

import shlex
from collections.abc import Sequence
from contextvars import ContextVar

# The --dir, --frontier and --crawl-id of the running command. Only its entry point sets them.
target_flags: ContextVar[Sequence[str]] = ContextVar("target_flags", default=())


def command_line(words: str) -> str:
    """Return `frontierbolt WORDS` with the running command's target, quoted for a shell."""
    return " ".join(["frontierbolt", words, *map(shlex.quote, target_flags.get())])
