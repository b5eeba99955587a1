"""A place in a bucket, on a real S3 server."""

import os
import shutil

import pytest
from benchmarks.s3_server import S3Server

from frontierbolt.records.places import open_store


class Bucket:
    def __init__(self, server, prefix):
        self.server = server
        self.url = f"{server.url}/{prefix}"
        self.folder = server.folder / prefix  # where the server keeps the objects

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
    bucket = Bucket(s3_server, f"crawl-{os.urandom(4).hex()}")
    cache = open_store(bucket.url).cache
    yield bucket
    shutil.rmtree(cache, ignore_errors=True)
