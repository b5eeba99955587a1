"""The runner as a program uses it: on a thread, with no terminal."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from frontierbolt import SettingsError
from frontierbolt.runner.crawl import Crawl
from frontierbolt.runner.events import Ending, Listener
from frontierbolt.runner.target import Target
from frontierbolt.seeds import parse_urls
from frontierbolt.settings.layers import Layer
from support.crawls import records
from support.sites import Tree, serve


class Recorder(Listener):
    def __init__(self):
        self.notices, self.has_fetched = [], threading.Event()

    def notice(self, text):
        self.notices.append(text)

    def progress(self, progress):
        if progress.pages.fetched:
            self.has_fetched.set()


def test_wrong_usage_raises(tmp_path):
    with pytest.raises(SettingsError, match="no crawl"):
        Crawl(Target(tmp_path / "absent", []), Listener()).run()


@pytest.mark.storm
def test_a_crawl_runs_on_a_thread_and_stops_without_printing(tmp_path, capfd):
    listener, layers = Recorder(), [Layer("test", {"fetcher.server.delay": 0.1})]
    with serve(Tree(2000)) as site, ThreadPoolExecutor(1) as thread:
        crawl = Crawl(Target(tmp_path, layers), listener, seeds=parse_urls([f"{site.url}/0"]))
        running = thread.submit(crawl.run)
        listener.has_fetched.wait(240)
        crawl.stop()
        result = running.result()
    assert result.ending is Ending.INTERRUPTED
    assert result.pages.fetched == len(records(tmp_path)) > 0
    assert result.queued > 0
    assert "Seeds: 1 new, 0 already known, 0 rejected" in listener.notices
    assert capfd.readouterr() == ("", "")
