"""Settings of the `submit` command."""

import re
from dataclasses import dataclass

from frontierbolt.settings.definition import Group, setting
from frontierbolt.settings.frontier import with_port

NIMBUS_PORT = 6627


def _check_nimbus(address: str) -> None:
    if address:
        with_port(address, NIMBUS_PORT)


def _check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}", name):
        raise ValueError("up to 100 letters, digits, hyphens and underscores")


def _check_platform(platform: str) -> None:
    if platform and not re.fullmatch(r"linux-(x86_64|aarch64)-py3\.(1[1-9]|[2-9]\d)", platform):
        raise ValueError("such as linux-x86_64-py3.12 or linux-aarch64-py3.11, from Python 3.11 on")


@dataclass(frozen=True)
class ClusterSettings(Group):
    """The `submit` command"""

    nimbus: str = setting(
        "frontierbolt.cluster.nimbus", "", "`HOST:PORT` of Nimbus.", check=_check_nimbus
    )
    name: str = setting(
        "frontierbolt.cluster.name", "crawl", "The topology's name.", check=_check_name
    )
    workers: int = setting(
        "topology.workers",
        1,
        "Storm workers. Each gets two fetching tasks, unless `frontierbolt.crawl.tasks` is set.",
        at_least=1,
    )
    topology: str = setting(
        "frontierbolt.cluster.topology", "", "A file with your own streamparse topology."
    )
    platform: str = setting(
        "frontierbolt.cluster.platform",
        "",
        "The workers' platform if it is not this machine's, such as `linux-aarch64-py3.12`.",
        check=_check_platform,
    )
    python: str = setting(
        "frontierbolt.cluster.python",
        "",
        "Python's path on the workers. By default it is `python3.N`, or else `python3`, on `PATH`.",
    )
    modules: tuple[str, ...] = setting(
        "frontierbolt.cluster.modules",
        (),
        "More modules for the jar, such as those that your code imports by a computed name.",
    )
    start_seconds: float = setting(
        "frontierbolt.cluster.start.secs",
        300.0,
        "How long `submit` waits for every task to work.",
        at_least=1,
    )
