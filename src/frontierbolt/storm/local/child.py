"""Child processes that cannot outlive this one."""

import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

# No handler of ours runs after kill -9, but the kernel closes our end of the child's standard
# input. A shell waits for that beside the child, then kills their whole process group.
_WATCHER = """exec 3<&0 </dev/null
(read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 &
exec "$@" 3<&-"""


class ChildProcess(subprocess.Popen[bytes]):
    """A command that dies, with all its descendants, when this process does.

    It has a session of its own, so Ctrl-C reaches only us and we choose the order of stopping.
    """

    def __init__(self, command: Sequence[str | Path], **options: Any) -> None:
        super().__init__(
            ["/bin/sh", "-c", _WATCHER, "frontierbolt-child", *command],
            stdin=subprocess.PIPE,
            start_new_session=True,
            **options,
        )

    def stop(self, grace_seconds: float = 0.0) -> None:
        """Send SIGTERM and wait that long for the command, then kill whatever is left."""
        assert self.stdin is not None
        if self.stdin.closed:
            return
        if grace_seconds:
            self.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.wait(grace_seconds)
        # The watcher is still in the group, so its number cannot have been reused.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self.stdin.close()
        self.wait()
