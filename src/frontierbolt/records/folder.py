"""Opens the sinks for the record store, and repairs the files that killed tasks left there."""

import logging
from pathlib import Path

from frontierbolt.errors import SettingsError
from frontierbolt.records import lines, warc
from frontierbolt.records.files import NAME_GLOB, repair
from frontierbolt.records.sink import Sink
from frontierbolt.records.store import CHECKS_FOLDER, SUFFIX, WARC_SUFFIX
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.settings.places import absolute, is_bucket

logger = logging.getLogger(__name__)

_STORMS_FOLDER = "stormdist"  # a supervisor unpacks each topology there, and runs its tasks there


def open_folder(settings: ParserSettings, task: str) -> list[Sink]:
    if settings.draft_dir:
        return [lines.LinesSink(Path(settings.draft_dir), task, settings.file_bytes)]
    if not settings.pages_dir:
        return []
    place = absolute(settings.pages_dir)
    if not is_bucket(place) and _STORMS_FOLDER in Path(place).resolve().parts:
        raise SettingsError(
            f"frontierbolt.pages.dir is {settings.pages_dir!r}, so records would go to {place}, "
            "which Storm deletes with the topology: give a bucket, or an absolute path elsewhere"
        )
    repair_folder(place)
    sinks: list[Sink] = [lines.LinesSink(place, task, settings.file_bytes, settings.file_seconds)]
    if settings.warc:
        sinks.insert(0, warc.WarcSink(place, task, settings.warc_file_bytes, settings.file_seconds))
    return sinks


def repair_folder(place: str | Path) -> None:
    """Remove partial records. Their pages were not marked fetched, so nothing is lost."""
    if is_bucket(place):  # an object is whole, or is not there
        return
    for suffix, measure in (SUFFIX, lines.whole_length), (WARC_SUFFIX, warc.whole_length):
        pattern = NAME_GLOB + suffix
        for path in *Path(place).glob(pattern), *Path(place, CHECKS_FOLDER).glob(pattern):
            try:
                if removed := repair(path, measure):
                    logger.warning("removed a partial record of %d bytes from %s", removed, path)
            except OSError as error:  # readers skip a partial record, so the crawl can go on
                logger.warning("cannot check %s for a partial record: %s", path, error)
