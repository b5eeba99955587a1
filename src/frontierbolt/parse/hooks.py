"""The user's code that the parser calls for a page."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

from frontierbolt.hooks import ARGUMENTS, check_function, import_named, method_hook
from frontierbolt.parse.page import Page
from frontierbolt.settings.hooks import HookSettings


class PageHooks(NamedTuple):
    """`ParserBolt` describes each of these."""

    follow: Callable[[str, Page], bool] = lambda url, page: True
    extract: Callable[[Page], Mapping[str, Any]] = lambda page: {}
    discover: Callable[[Page], object] = lambda page: None

    @classmethod
    def of(cls, bolt: object, conf: Mapping[str, Any]) -> Self:
        """Return the functions that the settings name, and for the other hooks the bolt's own."""
        hooks: dict[str, Any] = {name: getattr(bolt, name, None) for name in ("follow", "extract")}
        hooks["discover"] = method_hook(bolt, "discover", 1)
        for name, function in HookSettings.read(conf).named.items():
            hooks[name] = import_named(name, function)
            check_function(f"{name} {function}", hooks[name], ARGUMENTS[name])
        return cls(**{name: hook for name, hook in hooks.items() if hook is not None})
