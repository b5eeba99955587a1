"""The modules in which a crawl folder keeps the hooks that a script or a notebook gave it.

Settings name them like any module of the user's, so resuming, `reparse` and `submit` need only to
have their folder on the search path.
"""

import os
import sys
from collections.abc import Iterable, Mapping
from types import ModuleType

from frontierbolt.errors import FrontierboltError
from frontierbolt.records.files import replace_file
from frontierbolt.runner.folder import CrawlFolder

MODULE_PREFIX = "frontierbolt_hook_"


def make_importable(folder: CrawlFolder, unsaved: Mapping[str, str] | None = None) -> None:
    """Let this process and its children import the folder's hooks, and load the `unsaved` ones."""
    if (unsaved or folder.hooks.is_dir()) and (path := str(folder.hooks)) not in sys.path:
        sys.path.append(path)
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), path]))
    for name, source in (unsaved or {}).items():
        sys.modules[name] = module = ModuleType(name)
        exec(source, vars(module))


def save(folder: CrawlFolder, sources: Mapping[str, str]) -> None:
    """Write the modules. Only their owner may read them, since a hook may hold a password."""
    try:
        for name, source in sources.items():
            folder.hooks.mkdir(mode=0o700, exist_ok=True)
            replace_file(folder.hooks / f"{name}.py", source.encode())
    except OSError as error:
        raise FrontierboltError(f"cannot write to {folder.hooks}: {error.strerror}") from error


def remove_unused(folder: CrawlFolder, setting_values: Iterable[object]) -> None:
    used = {value.partition(":")[0] for value in setting_values if isinstance(value, str)}
    for path in folder.hooks.rglob(f"{MODULE_PREFIX}*"):  # with the compiled copies
        if path.name.partition(".")[0] not in used:
            path.unlink()
