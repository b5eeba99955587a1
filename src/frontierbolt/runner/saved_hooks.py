"""The modules in which a crawl folder keeps the hooks that a script or a notebook gave it.

Settings name them like any module of the user's, so resuming, `reparse` and `submit` need only to
have their folder on the search path.
"""

import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from frontierbolt.errors import FrontierboltError
from frontierbolt.records.files import replace_file
from frontierbolt.runner.folder import CrawlFolder

MODULE_PREFIX = "frontierbolt_hook_"
_SEARCH_PATH = "search-path.txt"  # where the script found its own modules, which a hook may use


def make_importable(folder: CrawlFolder, unsaved: Mapping[str, str] | None = None) -> None:
    """Let this process and its children import the folder's hooks, and load the `unsaved` ones."""
    paths = [str(folder.hooks)] if unsaved or folder.hooks.is_dir() else []
    with suppress(OSError):  # a hook that needs one of these then names its missing module
        paths += os.fsdecode((folder.hooks / _SEARCH_PATH).read_bytes()).splitlines()
    if paths := [path for path in paths if path not in sys.path]:
        sys.path += paths
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), *paths]))
    for name, source in (unsaved or {}).items():
        sys.modules[name] = module = ModuleType(name)
        exec(source, vars(module))


def save(folder: CrawlFolder, sources: Mapping[str, str]) -> None:
    """Write the modules. Only their owner may read them, since a hook may hold a password."""
    if not sources:
        return
    not_own = sys.prefix, sys.base_prefix, folder.hooks
    searched = filter(Path.is_dir, map(Path, sys.path))
    own = (str(path) for path in searched if not any(path.is_relative_to(p) for p in not_own))
    try:
        folder.hooks.mkdir(mode=0o700, exist_ok=True)
        replace_file(folder.hooks / _SEARCH_PATH, os.fsencode("\n".join(own)))
        for name, source in sources.items():
            replace_file(folder.hooks / f"{name}.py", source.encode())
    except OSError as error:
        raise FrontierboltError(f"cannot write to {folder.hooks}: {error.strerror}") from error


def remove_unused(folder: CrawlFolder, setting_values: Iterable[object]) -> None:
    used = {value.partition(":")[0] for value in setting_values if isinstance(value, str)}
    for path in folder.hooks.rglob(f"{MODULE_PREFIX}*"):  # with the compiled copies
        if path.name.partition(".")[0] not in used:
            path.unlink()
