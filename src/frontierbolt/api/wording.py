"""Spells the flags in a message as the arguments of `frontierbolt.crawl`."""

import re
from typing import get_type_hints

from frontierbolt.runner.options import CrawlOptions

_TYPES = get_type_hints(CrawlOptions)
_SWITCHES = {"demo", "retry", "refresh", *(name for name in _TYPES if _TYPES[name] == bool | None)}
_ARGUMENTS = {name: name for name in (*_TYPES, *_SWITCHES, "dir", "seeds", "config")}
_ARGUMENTS["set"] = "settings"

_FLAG = re.compile(
    r"""
    `[^`]*` | \bfrontierbolt\ [a-z]+\ --.* | (?<!\w)'[^'\n]*'  # a command, or the user's own text
    | (?<![^\s(]) --(?P<flag>[a-z]+(-[a-z]+)*)(?![\w=/])
      (\ (?P<value>'[^'\n]*'|[A-Z][A-Z:]+\b|-?\d+\b|[\w.]+=\S+|\w+://\S+))?
    """,
    re.VERBOSE,
)


def with_argument_names(message: str) -> str:
    """Return the message with `refresh=True` for `--refresh`, and so on. Commands are kept."""
    return _FLAG.sub(_as_argument, message)


def _as_argument(match: re.Match[str]) -> str:
    name, value = _ARGUMENTS.get((match["flag"] or "").replace("-", "_")), match["value"]
    if name is None:
        return match[0]
    if name in _SWITCHES:
        return f"{name}=True {value}" if value else f"{name}=True"
    if name == "settings" and value:
        key, _, setting = value.strip("'").partition("=")
        setting = setting.title() if setting in ("true", "false") else setting
        return f"settings={{{key!r}: {setting}}}"
    return f"{name}={value or ''}"
