"""Finds the code that a topology's components need: the user's own, and installed distributions."""

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from frontierbolt.errors import SettingsError


class Needs(NamedTuple):
    files: dict[str, Path]  # by their paths below a folder on `sys.path`
    distributions: set[str]


def find_needs(modules: Iterable[str]) -> Needs:
    """Follow every import, also inside functions, from these modules.

    A module of the user's comes with its whole package. The distributions of modules that are
    loaded already are included too, since a library may have picked an optional part of itself.
    """
    owners = metadata.packages_distributions()
    needs = Needs({}, set())
    waiting = [module.partition(".")[0] for module in modules]
    for name in waiting:
        if not _places(name):
            raise SettingsError(f"cannot put the module {name} in the jar: it cannot be imported")
    waiting += [name for name in list(sys.modules) if name in owners and name[0] != "_"]
    seen = {"frontierbolt", *sys.stdlib_module_names}
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        for place in _places(name):
            if installed := [each for each in owners.get(name, ()) if _holds(each, place)]:
                needs.distributions.update(installed)
                continue
            for path in files_in(place):  # the user's own code, or an editable install
                needs.files[path.relative_to(place.parent).as_posix()] = path
                waiting += _imports(path)
    return needs


def files_in(place: Path) -> Iterator[Path]:
    """Yield a file, or those below a folder. Hidden ones, such as .env, are left out."""
    if place.is_dir():
        for path in sorted(place.iterdir()):
            if not path.name.startswith(".") and path.name != "__pycache__":
                yield from files_in(path)
    elif place.is_file():
        yield place


def _places(name: str) -> list[Path]:
    """Return a top-level module's file, or a package's folders. An optional import has none."""
    with suppress(ValueError):
        if spec := find_spec(name):
            return [*map(Path, spec.submodule_search_locations or filter(None, [spec.origin]))]
    return []


def _holds(distribution: str, place: Path) -> bool:
    root = Path(str(metadata.distribution(distribution).locate_file("")))
    return root.resolve() == place.parent.resolve() and any(root.glob("*.dist-info"))


def _imports(source: Path) -> Iterator[str]:
    if source.suffix == ".py":
        with suppress(SyntaxError, ValueError):  # such a file cannot be imported here either
            for node in ast.walk(ast.parse(source.read_bytes())):
                if isinstance(node, ast.Import):
                    yield from (alias.name.partition(".")[0] for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                    yield node.module.partition(".")[0]
