"""Prints the public surface of the installed package, one fact a line.

surface.txt is this script's output at the last release. To release, run it again and append the new
lines. Never remove one.
"""

import inspect
from importlib import import_module

import click

from frontierbolt.cli.main import COMMANDS, frontierbolt
from frontierbolt.settings.catalogue import definitions

MODULES = ("frontierbolt", "frontierbolt.bolts", "frontierbolt.spouts", "frontierbolt.testing")


def arguments(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    required = [p.name for p in parameters if p.default is p.empty and "VAR" not in p.kind.name]
    yield f"{name} requires ({', '.join(required)})"
    for position, parameter in enumerate(parameters):
        positional = parameter.kind is parameter.POSITIONAL_OR_KEYWORD
        yield f"{name} takes {parameter.name}" + f" at {position}" * positional


def members(name, cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("frontierbolt")]
    for base in cls.__mro__[1:]:
        if base not in ours or not base.__module__.startswith("frontierbolt.storm"):
            yield f"{name} is a {base.__name__}"
    found = {member for base in ours for member in [*vars(base), *inspect.get_annotations(base)]}
    for member in found:
        if member == "__init__" or not member.startswith("_"):
            yield f"{name}.{member}"
            if inspect.isfunction(function := getattr(cls, member, None)):
                yield from arguments(f"{name}.{member}", function)
    outputs = getattr(cls, "outputs", None) or ()
    if outputs and isinstance(outputs[0], str):
        yield f"{name} emits default {list(outputs)}"
    else:
        yield from (f"{name} emits {stream.name} {stream.fields}" for stream in outputs)


def python_api():
    for module in map(import_module, MODULES):
        for exported in module.__all__:
            name, value = f"{module.__name__}.{exported}", getattr(module, exported)
            yield name
            if inspect.isfunction(value):
                yield from arguments(name, value)
            elif inspect.isclass(value):
                yield from members(name, value)


def commands():
    for name in COMMANDS:
        yield f"command {name}"
        for parameter in frontierbolt.get_command(click.Context(frontierbolt), name).params:
            if isinstance(parameter, click.Option):
                kind = "flag" if parameter.is_flag else "option"
                for spelling in *parameter.opts, *parameter.secondary_opts:
                    yield f"command {name} {kind} {spelling}"
                for choice in getattr(parameter.type, "choices", ()):
                    yield f"command {name} {kind} {parameter.opts[0]} {choice}"


def surface():
    settings = (f"setting {definition.key}" for definition in definitions())
    return {*python_api(), *commands(), *settings}


if __name__ == "__main__":
    print(*sorted(surface()), sep="\n")
