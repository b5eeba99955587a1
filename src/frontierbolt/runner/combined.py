"""Makes a `FetchParseBolt` from the user's subclass of `ParserBolt` or `FetcherBolt`.

A task imports its class by name. So the name of a combined class spells out the user's class, and
this module builds the class when it is asked for that name.
"""

import pkgutil

from frontierbolt.bolts import FetcherBolt, FetchParseBolt, ParserBolt

# These deal in the tuples between a fetcher and a parser, which a combined bolt does not have.
_TUPLE_MEMBERS = ("process", "emit", "ack", "fail", "outputs", "config")


def can_combine(custom: type) -> bool:
    """Return whether a class overrides only hooks."""
    stock = ParserBolt if issubclass(custom, ParserBolt) else FetcherBolt
    return all(getattr(custom, name) is getattr(stock, name) for name in _TUPLE_MEMBERS)


def combine(custom: type) -> type[FetchParseBolt]:
    name = f"{custom.__module__}:{custom.__qualname__}".replace(".", "/")
    members = {"__module__": __name__, "outputs": FetchParseBolt.outputs}
    return type(name, (custom, FetchParseBolt), members)


def __getattr__(name: str) -> type[FetchParseBolt]:
    if ":" not in name:
        raise AttributeError(name)
    return combine(pkgutil.resolve_name(name.replace("/", ".")))
