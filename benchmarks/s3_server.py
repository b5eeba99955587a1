"""A real S3 server on loopback: `rclone serve s3`, which checks signatures."""

import os
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from benchmarks.ports import reserved_port

KEY_ID, SECRET = "TESTKEYID0000000", "test-secret-key-0123456789"


class S3Server:
    """Serves one bucket, whose objects are the files in `folder`. Change them only through S3."""

    def __init__(self, root: Path) -> None:
        self.url, self.folder = "s3://bucket", root / "bucket"
        self.folder.mkdir(parents=True)
        self._stack = ExitStack()
        self._address = "127.0.0.1", self._stack.enter_context(reserved_port())
        endpoint = "http://{}:{}".format(*self._address)
        # With a key and these endpoints, no client looks for credentials anywhere else.
        self.environment = {
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ENDPOINT_URL_S3": endpoint,
            "AWS_METADATA_ENDPOINT": endpoint,
        }

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._stack.close()

    def start(self) -> None:
        options = "--addr={}:{}".format(*self._address), f"--auth-key={KEY_ID},{SECRET}"
        self._process = subprocess.Popen(
            ["rclone", "serve", "s3", "--config=", *options, self.folder.parent],
            env={"PATH": os.environ["PATH"]},
            stderr=subprocess.DEVNULL,
        )
        while not self._is_listening():
            if self._process.poll() is not None:
                raise RuntimeError("`rclone serve s3` did not start: it needs rclone 1.65 or later")
            time.sleep(0.05)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def _is_listening(self) -> bool:
        with suppress(OSError), socket.create_connection(self._address):
            return True
        return False
