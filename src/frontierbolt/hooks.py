"""Finds a user's hooks: a subclass's methods, and the functions and classes that settings name."""

import base64
import functools
import inspect
import pickle
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import CodeType
from typing import Any, TypeVar, cast

from frontierbolt.errors import SettingsError

# The parser's hooks that may be plain functions.
ARGUMENTS = {"follow": ("url", "page"), "extract": ("page",), "discover": ("page",)}

F = TypeVar("F", bound=Callable[..., Any])


def import_named(label: str, name: str) -> Any:
    """Return the object named `module:name`, or None if the module lacks it."""
    module_name, _, member = name.partition(":")
    here = Path.cwd()
    if str(here) not in sys.path:
        sys.path.append(str(here))
    try:
        module = import_module(module_name)
    except SettingsError as error:
        raise SettingsError(f"{label}: {error}") from error
    except Exception as error:
        raise SettingsError(f"{label} {name}: cannot import it from {here}: {error!r}") from error
    return getattr(module, member, None)


def unpickle(module: str, python: tuple[int, int], pickled: str) -> Any:
    """Return the hook in a module that `frontierbolt.crawl` wrote."""
    if python != sys.version_info[:2]:
        raise SettingsError(
            f"the hook was saved by Python {python[0]}.{python[1]}, and runs only there: "
            "give it to frontierbolt.crawl again with this Python"
        )
    hook = pickle.loads(base64.b64decode(pickled))
    if isinstance(hook, type):  # a task is told its class's module and name
        return type(hook.__name__, (hook,), {"__module__": module})
    return hook


def cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    """Return a pickled `lru_cache` function, with an empty cache."""
    return functools.lru_cache(**parameters)(function)


def check_function(label: str, function: object, arguments: tuple[str, ...]) -> None:
    """Raise `SettingsError` unless the function can be called as a hook with these arguments."""
    is_async = any(
        inspect.iscoroutinefunction(each) or inspect.isasyncgenfunction(each)
        for each in (function, type(function).__call__)
    )
    if is_async or isinstance(function, type) or not _takes(function, len(arguments)):
        raise SettingsError(
            f"{label} must be a function that takes ({', '.join(arguments)}), and is not async"
        )


def _takes(function: object, arguments: int) -> bool:
    """Return whether `function` can be called with this many arguments."""
    try:
        inspect.signature(function).bind(*range(arguments))  # type: ignore[arg-type]
    except TypeError:
        return False
    except ValueError:  # a built-in may have no signature
        pass
    return True


def method_hook(bolt: object, name: str, arguments: int) -> Callable[..., Any] | None:
    """Return the bolt's method `name`, unless the subclass has its own use for that name.

    A subclass may be older than the hook. Its member is its own if it does not take the hook's
    arguments, or if another of its methods uses it.
    """
    method = getattr(bolt, name, None)
    if not _takes(method, arguments):
        return None
    for cls in type(bolt).__mro__:
        for other, member in vars(cls).items():
            if other != name and inspect.isfunction(member) and _uses(member.__code__, name):
                return None
    return method


def default_hook(method: F) -> F:
    """Make a hook's default give way to a member of that name in any of a subclass's bases.

    In `class Mine(FetcherBolt, Mixin)`, a plain method would hide one that `Mixin` already had.
    """

    class Default:
        def __set_name__(self, owner: type, name: str) -> None:
            self.owner, self.name = owner, name

        def __get__(self, bolt: object, cls: type) -> Any:
            later_bases = super(self.owner, cls if bolt is None else bolt)
            return getattr(later_bases, self.name, method.__get__(bolt, cls))

    return cast(F, Default())


def _uses(code: CodeType, name: str) -> bool:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return name in code.co_names or any(_uses(each, name) for each in inner)
