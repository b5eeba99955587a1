import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from frontierbolt.runner.folder import CrawlFolder
from support.frontiers import connect


def serve(folder, *options):
    return [sys.executable, "-m", "frontierbolt", "serve", "--dir", folder, "--port", "0", *options]


@contextmanager
def serving(folder, *options):
    with subprocess.Popen(serve(folder, *options), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGTERM, 0), (signal.SIGINT, 130)])
def test_it_serves_a_folder_until_it_is_stopped(tmp_path, stop, code):
    folder = CrawlFolder(tmp_path / "new")
    with serving(folder.path, "--queue-delay", "600") as (process, address):
        assert address.startswith("127.0.0.1:")
        assert folder.live_frontier() == address
        with connect(address) as frontier:
            for url, served in (("http://a.test/1", 1), ("http://a.test/2", 0)):
                frontier.discover(url)
                assert len(frontier.get()) == served
        process.send_signal(stop)
        assert process.wait(60) == code
    assert folder.live_frontier() is None
    assert list(folder.path.glob("frontier.db*")) == [folder.database]  # closed, with no log left


def test_a_taken_port_is_one_line_and_exit_code_1(tmp_path, embedded_frontier):
    command = serve(tmp_path, "--port", str(embedded_frontier.server.port))
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == (
        f"frontierbolt: cannot listen on {embedded_frontier.address}: Address already in use\n"
    )


@pytest.mark.parametrize("delay", ["-1", "nan"])
def test_a_wrong_delay_is_refused_before_anything_is_created(tmp_path, delay):
    command = serve(tmp_path / "new", f"--queue-delay={delay}")
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "--queue-delay" in result.stderr
