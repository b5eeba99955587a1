"""A real S3 server on loopback: `rclone serve s3`, which checks signatures."""

import os
import shutil
import socket
import subprocess
from contextlib import suppress

import pytest

from frontierbolt.records.places import open_store
from support.crawls import until

KEY_ID, SECRET = "TESTKEYID0000000", "test-secret-key-0123456789"


class S3Server:
    """Serves `root`. Each folder in it is a bucket, and each file an object."""

    def __init__(self, root):
        self.root = root
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._address = free.getsockname()
        endpoint = "http://{}:{}".format(*self._address)
        # With a key and both endpoints, no client looks for credentials anywhere else.
        self.environment = {
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_METADATA_ENDPOINT": endpoint,
        }

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        options = "--addr={}:{}".format(*self._address), f"--auth-key={KEY_ID},{SECRET}"
        self._process = subprocess.Popen(
            ["rclone", "serve", "s3", "--config=", "--dir-cache-time=0s", *options, self.root],
            env={"PATH": os.environ["PATH"]},
            stderr=subprocess.DEVNULL,
        )
        until(self._is_listening, "the S3 server", seconds=60)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def _is_listening(self):
        with suppress(OSError), socket.create_connection(self._address):
            return True
        return False


class Bucket:
    def __init__(self, server, name):
        self.server = server
        self.url = f"s3://{name}/crawl"
        self.folder = server.root / name / "crawl"  # where the server keeps the objects
        self.folder.parent.mkdir()

    def names(self, pattern="*.gz"):
        return sorted(str(path.relative_to(self.folder)) for path in self.folder.rglob(pattern))


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    if not shutil.which("rclone"):
        pytest.skip("rclone is not installed")
    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """An empty bucket, with its credentials in the environment and no one else's."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    bucket = Bucket(s3_server, f"bucket-{os.urandom(4).hex()}")
    cache = open_store(bucket.url).cache
    yield bucket
    shutil.rmtree(cache, ignore_errors=True)
