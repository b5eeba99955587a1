"""Every setting that the project knows."""

from collections.abc import Iterator

from frontierbolt.settings.access import AccessSettings
from frontierbolt.settings.browser import BrowserSettings
from frontierbolt.settings.cluster import ClusterSettings
from frontierbolt.settings.content import ContentSettings
from frontierbolt.settings.crawl import CrawlSettings
from frontierbolt.settings.definition import Group, Setting
from frontierbolt.settings.fetcher import FetcherSettings
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.settings.hooks import HookSettings
from frontierbolt.settings.indexer import IndexerSettings
from frontierbolt.settings.link_check import LinkCheckSettings
from frontierbolt.settings.links import LinkSettings
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.settings.regulator import RegulatorSettings
from frontierbolt.settings.revisits import RevisitSettings
from frontierbolt.settings.spout import SpoutSettings
from frontierbolt.settings.stages import StageSettings
from frontierbolt.settings.status import KeySettings, MetadataSettings, ScheduleSettings
from frontierbolt.settings.storm import StormSettings
from frontierbolt.settings.updater import UpdaterSettings

GROUPS: tuple[type[Group], ...] = (
    FrontierSettings,
    UpdaterSettings,
    ScheduleSettings,
    MetadataSettings,
    KeySettings,
    SpoutSettings,
    FetcherSettings,
    AccessSettings,
    BrowserSettings,
    RegulatorSettings,
    ParserSettings,
    HookSettings,
    LinkSettings,
    LinkCheckSettings,
    RevisitSettings,
    IndexerSettings,
    ContentSettings,
    StageSettings,
    StormSettings,
    CrawlSettings,
    ClusterSettings,
)


def definitions() -> Iterator[Setting]:
    for group in GROUPS:
        yield from group.definitions().values()


def definition_for(key: str) -> Setting | None:
    return next((definition for definition in definitions() if definition.matches(key)), None)
