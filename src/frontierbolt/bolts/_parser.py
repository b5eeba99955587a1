"""The bolt that turns every fetch into a record and a page tuple."""

from collections.abc import Iterable, Mapping
from typing import Any

from streamparse.thrift import storm_thrift

from frontierbolt.bolts.stages.parsing import Parsing
from frontierbolt.bolts.stages.task import BoltTask, Stage, StageBolt
from frontierbolt.hooks import default_hook
from frontierbolt.parse.page import Page
from frontierbolt.records import stream
from frontierbolt.records.folder import open_folder
from frontierbolt.records.sink import Sink
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.settings.stages import StageSettings

__all__ = ["Page", "ParserBolt", "Sink"]


class ParserBolt(StageBolt):
    """Parses each fetched page, stores its record, and then emits it for the status updater.

    The input is `url`, `content` (base64), `metadata` and `status`. The output is `url`,
    `metadata`, `status` and `outlinks`. The stream `records` has those fields and `record`, and is
    emitted only if a bolt subscribes to it.

    Override `follow`, `discover`, `extract` or `open_sinks` to customise it. These hooks and the
    sinks run on one worker thread, so they may block.
    """

    outputs: Any = ("url", "metadata", "status", "outlinks")
    _role = "parser"

    @classmethod
    def spec(cls, *args: Any, **options: Any) -> Any:
        """Return the bolt's place in a topology, with the stream `records` beside its `outputs`."""
        spec = super().spec(*args, **options)  # type: ignore[no-untyped-call]
        spec.outputs.setdefault(stream.NAME, storm_thrift.StreamInfo(stream.FIELDS, direct=False))
        return spec

    def follow(self, url: str, page: Page) -> bool:
        """Return whether to crawl `url`, a link from `page` that the settings allow."""
        return True

    @default_hook
    def discover(self, page: Page) -> Iterable[str | tuple[str, Any]] | None:
        """Return more links of a fetched page: URLs, which may be relative, or (URL, data) pairs.

        They are outlinks, so the scope, the limits and `follow` apply to them.
        """
        return None

    def extract(self, page: Page) -> Mapping[str, Any]:
        """Return more fields for a fetched page's record. They may replace `title` and `text`."""
        return {}

    def open_sinks(self) -> list[Sink]:
        """Return the sinks that store pages. It is called once, after `initialize`."""
        return open_folder(self._parser_settings, str(self.task_id))

    def _open(self, conf: dict[str, Any]) -> None:
        self._parser_settings = ParserSettings.read(conf)
        super()._open(conf)

    def _open_stage(self, task: BoltTask) -> Stage:
        if not StageSettings.read(task.conf).fetch_and_parse:
            return Parsing(task, self)
        from frontierbolt.bolts.stages.fetching_and_parsing import FetchingAndParsing

        return FetchingAndParsing(task, self)
