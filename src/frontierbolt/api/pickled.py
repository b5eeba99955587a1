"""Turns hooks from a script or a notebook into modules that Storm's workers can import."""

import base64
import dis
import functools
import hashlib
import io
import re
import sys
from collections.abc import Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from frontierbolt.errors import SettingsError
from frontierbolt.hooks import ARGUMENTS, cached, check_function
from frontierbolt.runner.saved_hooks import MODULE_PREFIX

_BASES = {"parser": "ParserBolt", "fetcher": "FetcherBolt", "indexer": "IndexerBolt"}
_MAIN = ("__main__", "__mp_main__")
_CACHED_FUNCTION = type(functools.cache(print))
_MAX_BYTES = 64 * 2**20
# cloudpickle gives each class a random ID, which would make every run's hook look new.
_CLASS_ID = re.compile(rb"(?<=\x8c )[0-9a-f]{12}4[0-9a-f]{3}[89ab][0-9a-f]{15}")

_SOURCE = '''\
"""The {option} that was given to frontierbolt.crawl. Each call that gives one replaces it."""

from frontierbolt.hooks import unpickle


def _needs():
    """`submit` puts these modules in the jar."""
{imports}

{name} = unpickle(__name__, {python!r}, {pickled!r})
'''


def pickle_hooks(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the options with a name for each hook, and the source of each module they name."""
    named, sources = dict(options), {}
    for option in (*ARGUMENTS, *_BASES):
        hook = options.get(option)
        if hook is None or isinstance(hook, str):
            continue
        if option in ARGUMENTS:
            check_function(option, hook, ARGUMENTS[option])
        elif isinstance(hook, type) and not _is_in_script(hook):
            named[option] = f"{hook.__module__}:{hook.__qualname__}"
            continue
        else:
            hook = _bolt_class(option, hook)
        module, name, sources[module] = _module_for(option, hook)
        named[option] = f"{module}:{name}"
    return named, sources


def _is_in_script(named: Any) -> bool:
    """Return whether a class or a function cannot be imported as `module:name`."""
    return named.__module__ in _MAIN or "." in named.__qualname__


def _bolt_class(option: str, hook: Any) -> type:
    from frontierbolt import bolts

    base = getattr(bolts, _BASES[option])
    if option == "indexer" and not isinstance(hook, type):
        check_function(option, hook, ("records", "gone"))
        return type("Indexer", (base,), {"store": staticmethod(hook), "__module__": "__main__"})
    if not (isinstance(hook, type) and issubclass(hook, base)):
        raise SettingsError(f"{option} must be a subclass of frontierbolt.bolts.{base.__name__}")
    return hook


def _module_for(option: str, hook: object) -> tuple[str, str, str]:
    """Return a module's name, the hook's name in it, and its source."""
    buffer = io.BytesIO()
    pickler = _Pickler(buffer)
    try:
        pickler.dump(hook)
    except Exception as error:
        raise SettingsError(
            f"{option} is copied to Storm's workers with the variables that it uses, and one of "
            f"them cannot be copied ({error}): create it inside the hook"
        ) from None
    if len(pickled := buffer.getvalue()) > _MAX_BYTES:
        raise SettingsError(
            f"{option} uses over {_MAX_BYTES >> 20} MiB of variables: load them inside the hook"
        )
    name = hook.__name__ if isinstance(hook, type) else option
    modules = sorted(each for each in pickler.modules.difference(_MAIN) if each.isidentifier())
    source = _SOURCE.format(
        option=option,
        imports="".join(f"    import {module}\n" for module in modules),
        name=name,
        python=sys.version_info[:2],
        pickled=base64.b64encode(pickled).decode(),
    )
    return f"{MODULE_PREFIX}{option}_{_digest(hook)}", name, source


def _digest(hook: object) -> str:
    """Return a name that is the same in each run, since a new hook needs every page again."""
    _SortingPickler(buffer := io.BytesIO()).dump(hook)
    return hashlib.sha256(_CLASS_ID.sub(b"", buffer.getvalue())).hexdigest()[:12]


class _Pickler(cloudpickle.Pickler):
    """Notes the top-level modules that the pickled code uses."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()

    def reducer_override(self, obj: Any) -> Any:
        # cloudpickle gives only the name of these, which a worker cannot look up in a script.
        if type(obj) is _CACHED_FUNCTION and _is_in_script(obj):
            return cached, (obj.__wrapped__, obj.cache_parameters())
        names = []
        if isinstance(obj, ModuleType):
            names = [obj.__name__]
        elif isinstance(obj, type | FunctionType):
            names = [str(obj.__module__)]
        elif isinstance(obj, CodeType):
            names = [op.argval for op in dis.get_instructions(obj) if op.opname == "IMPORT_NAME"]
        self.modules.update(name.partition(".")[0] for name in names)
        return super().reducer_override(obj)


class _SortingPickler(_Pickler):
    """Sorts each set, whose order differs from one process to the next."""

    def persistent_id(self, obj: object) -> list[object] | None:
        return sorted(obj, key=repr) if isinstance(obj, set | frozenset) else None
