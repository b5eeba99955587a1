"""A temporary folder for Chromium's files, which is removed however its owner ends.

A process that is killed cannot tidy up, so a second process does it: this file, run as a script.
It waits until the pipe from the owner closes. It holds a lock on the folder, so a folder that is
not locked has lost both processes, and the next owner removes it.
"""

import asyncio
import contextlib
import fcntl
import os
import shutil
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path

_PREFIX = "frontierbolt-browser-"
_MAX_PARENT_LENGTH = 25  # Chromium puts a socket in the folder, whose path may have 103 bytes
_LOCK_SECONDS = 60  # a younger folder may be about to be locked


@contextlib.asynccontextmanager
async def scratch_folder() -> AsyncIterator[str]:
    parent = tempfile.gettempdir()
    if len(os.fsencode(parent)) > _MAX_PARENT_LENGTH and os.access("/tmp", os.W_OK):
        parent = "/tmp"
    pipe = asyncio.subprocess.PIPE
    # In its own session, it gets neither Ctrl-C nor a signal for the owner's process group.
    cleaner = await asyncio.create_subprocess_exec(
        sys.executable, "-P", __file__, parent, stdin=pipe, stdout=pipe, start_new_session=True
    )
    assert cleaner.stdin is not None
    assert cleaner.stdout is not None
    try:
        if not (folder := os.fsdecode(await cleaner.stdout.readline()).strip()):
            raise OSError(f"cannot create a folder in {parent}")
        yield folder
    finally:
        cleaner.stdin.close()
        await cleaner.wait()


def _lock(folder: Path) -> None:
    """Lock the folder until this process ends. Raise OSError if another has locked it."""
    fcntl.flock(os.open(folder, os.O_RDONLY | os.O_NOFOLLOW), fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove_orphans(parent: str) -> None:
    for folder in Path(parent).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            stat = folder.lstat()
            if stat.st_uid == os.getuid() and stat.st_mtime < time.time() - _LOCK_SECONDS:
                _lock(folder)
                shutil.rmtree(folder)


def _end_chromium(folder: str) -> None:
    """End the processes that were told to use the folder, or they would write to it again."""
    import psutil

    killed = []
    for process in psutil.process_iter(["cmdline"]):
        if f"={folder}/" in " ".join(process.info["cmdline"] or ()):
            with contextlib.suppress(psutil.Error):
                process.kill()
                killed.append(process)
    psutil.wait_procs(killed, timeout=0.2)  # an orphan may stay a zombie for longer


def _keep_folder(parent: str) -> None:
    _remove_orphans(parent)
    folder = tempfile.mkdtemp(prefix=_PREFIX, dir=parent)
    try:
        _lock(Path(folder))
        with contextlib.suppress(BrokenPipeError):
            os.write(sys.stdout.fileno(), os.fsencode(folder) + b"\n")
        sys.stdin.read()
        _end_chromium(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _keep_folder(sys.argv[1])
