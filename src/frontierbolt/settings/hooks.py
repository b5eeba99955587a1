"""The settings that name functions to use as the parser's hooks."""

import re
from dataclasses import dataclass

from frontierbolt.settings.definition import Group, setting


def _check_function(name: str) -> None:
    if name and not re.fullmatch(r"\w+(\.\w+)*:\w+", name):
        raise ValueError("module:function, such as myhooks:prices for a function in myhooks.py")


def _hook(name: str) -> str:
    return setting(
        f"frontierbolt.hooks.{name}",
        "",
        f"A function to call in place of `ParserBolt.{name}`, as `module:function`.",
        check=_check_function,
        shapes_records=True,
    )


@dataclass(frozen=True)
class HookSettings(Group):
    """Functions as the parser's hooks"""

    extract: str = _hook("extract")
    follow: str = _hook("follow")
    discover: str = _hook("discover")

    @property
    def named(self) -> dict[str, str]:
        """Each hook that is set, with its function's name."""
        return {hook: name for hook, name in vars(self).items() if name}
