"""The bolt that fetches and parses in one process."""

from frontierbolt.bolts._fetcher import FetcherBolt
from frontierbolt.bolts._parser import ParserBolt
from frontierbolt.bolts.stages.fetching_and_parsing import FetchingAndParsing
from frontierbolt.bolts.stages.task import BoltTask, Stage


class FetchParseBolt(ParserBolt, FetcherBolt):  # for their hooks, and for users' `isinstance`
    """Does the work of `FetcherBolt` and `ParserBolt`, with the hooks and counters of both.

    Its input is the fetcher's and its output is the parser's. Bodies never pass through Storm, and
    a request starts only while the parser is keeping up.
    """

    _role = "fetcher"

    def _open_stage(self, task: BoltTask) -> Stage:
        return FetchingAndParsing(task, self)
