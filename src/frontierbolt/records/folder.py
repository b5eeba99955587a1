"""The sinks that write to the pages folder, and the mending of what earlier tasks left there."""

import logging
from pathlib import Path

from frontierbolt.records import lines, warc
from frontierbolt.records.files import NAME_GLOB, mend
from frontierbolt.records.sink import Sink
from frontierbolt.settings.parser import ParserSettings

logger = logging.getLogger(__name__)


def open_folder(settings: ParserSettings, task: str) -> list[Sink]:
    if not settings.pages_dir:
        return []
    folder = Path(settings.pages_dir).expanduser()
    if not folder.is_absolute():
        folder = folder.absolute()
        logger.warning(
            "records go to %s, which Storm deletes if it is the worker's own folder: "
            "set frontierbolt.pages.dir to an absolute path",
            folder,
        )
    mend_folder(folder)
    sinks: list[Sink] = [lines.LinesSink(folder, task, settings.file_bytes)]
    if settings.warc:
        sinks.insert(0, warc.WarcSink(folder, task, settings.warc_file_bytes))
    return sinks


def mend_folder(folder: Path) -> None:
    """Cut off the records that killed tasks left half written. Their pages were never marked."""
    for suffix, measure in (lines.SUFFIX, lines.whole_length), (warc.SUFFIX, warc.whole_length):
        for path in folder.glob(NAME_GLOB + suffix):
            try:
                if cut := mend(path, measure):
                    logger.warning("cut a torn record of %d bytes from %s", cut, path)
            except OSError as error:  # readers skip a torn record, so this need not stop a crawl
                logger.warning("cannot check %s for a torn record: %s", path, error)
