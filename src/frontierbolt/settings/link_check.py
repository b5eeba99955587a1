"""Settings for checking links."""

from dataclasses import dataclass

from frontierbolt.settings.definition import Group, setting


@dataclass(frozen=True)
class LinkCheckSettings(Group):
    """Link checking"""

    enabled: bool = setting(
        "frontierbolt.check.links",
        False,
        "Also request the links that are not followed, and each page's images, scripts and styles.",
        shapes_records=True,
    )
    timeout_seconds: float = setting(
        "frontierbolt.check.timeout.secs",
        10.0,
        "How long a linked site may take to answer. `http.timeout` applies if it is shorter.",
        at_least=0.1,
    )
