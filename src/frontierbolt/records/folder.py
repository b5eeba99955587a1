"""Opens the sinks for the pages folder, and repairs the files that killed tasks left there."""

import logging
import os
from pathlib import Path

from frontierbolt.records import lines, store, warc
from frontierbolt.records.files import NAME_GLOB, repair
from frontierbolt.records.sink import Sink
from frontierbolt.settings.parser import LOCAL_RUN_VARIABLE, ParserSettings

logger = logging.getLogger(__name__)


def open_folder(settings: ParserSettings, task: str) -> list[Sink]:
    if settings.draft_dir:
        return [lines.LinesSink(Path(settings.draft_dir), task, settings.file_bytes)]
    if not settings.pages_dir:
        return []
    folder = Path(settings.pages_dir).expanduser()
    may_be_deleted = not folder.is_absolute() and LOCAL_RUN_VARIABLE not in os.environ
    folder = folder.absolute()
    if may_be_deleted:
        logger.warning(
            "records go to %s, which Storm deletes if it is the worker's own folder: "
            "set frontierbolt.pages.dir to an absolute path",
            folder,
        )
    repair_folder(folder)
    sinks: list[Sink] = [lines.LinesSink(folder, task, settings.file_bytes, settings.file_seconds)]
    if settings.warc:
        sinks.insert(0, warc.WarcSink(folder, task, settings.warc_file_bytes))
    return sinks


def repair_folder(folder: Path) -> None:
    """Remove partial records. Their pages were not marked fetched, so nothing is lost."""
    for suffix, measure in (store.SUFFIX, lines.whole_length), (warc.SUFFIX, warc.whole_length):
        for path in folder.glob(NAME_GLOB + suffix):
            try:
                if removed := repair(path, measure):
                    logger.warning("removed a partial record of %d bytes from %s", removed, path)
            except OSError as error:  # readers skip a partial record, so the crawl can go on
                logger.warning("cannot check %s for a partial record: %s", path, error)
