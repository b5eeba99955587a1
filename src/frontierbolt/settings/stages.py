"""The settings that make one bolt do the work of two."""

from dataclasses import dataclass

from frontierbolt.settings.definition import Group, setting


@dataclass(frozen=True)
class StageSettings(Group):
    """Two jobs in one bolt (`crawl` sets these, in that bolt's own `config`)"""

    fetch_and_parse: bool = setting(
        "frontierbolt.fetch.and.parse",
        False,
        "A subclass of `FetcherBolt` or `ParserBolt` works as `FetchParseBolt` does.",
    )
    regulate: bool = setting(
        "frontierbolt.updater.regulate",
        False,
        "The updater acts on its own `queue` stream, in place of a `QueueRegulatorBolt`. It must "
        "have only one task.",
    )
