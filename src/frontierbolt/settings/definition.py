"""Declares settings, and parses their values from Storm, YAML or a command line."""

import dataclasses
import functools
import math
import re
import types
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import (
    Any,
    ClassVar,
    Literal,
    Self,
    TypeVar,
    Union,
    cast,
    get_args,
    get_origin,
    get_type_hints,
)

import msgspec

from frontierbolt.errors import SettingsError
from frontierbolt.settings.secrets import hide_secrets

T = TypeVar("T")

_NOUNS: dict[Any, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    dict[str, str]: "a map of names to text, with any number in quotes",
}


def invalid(key: str, value: object, expected: str) -> SettingsError:
    return SettingsError(f"{key} is {hide_secrets(key, value)!r}: set it to {expected}")


@dataclass(frozen=True)
class Setting:
    key: str
    default: Any
    description: str
    at_least: float | None = None
    at_most: float | None = None
    check: Callable[[Any], object] | None = None  # raises ValueError(what is expected)
    shapes_records: bool | None = None  # None leaves it to the group
    pattern: str | None = None  # set for a family of keys, which `key` only illustrates
    type: Any = None  # from the field's annotation

    def matches(self, key: str) -> bool:
        return key == self.key if self.pattern is None else bool(re.fullmatch(self.pattern, key))

    @property
    def expected(self) -> str:
        noun = _describe(self.type)
        if self.at_least is not None and self.at_most is not None:
            return f"{noun} from {self.at_least} to {self.at_most}"
        if self.at_least is not None:
            return f"{noun}, {self.at_least} or more"
        return noun if self.at_most is None else f"{noun}, at most {self.at_most}"

    def parse(self, value: object, key: str | None = None) -> Any:
        """Return `value` as this setting's type, or raise `SettingsError` with the remedy."""
        try:
            parsed = _convert(value, self.type)
            if not all(map(self._in_range, parsed if isinstance(parsed, tuple) else [parsed])):
                raise ValueError
        except ValueError:
            raise invalid(key or self.key, value, self.expected) from None
        try:
            if self.check is not None:
                self.check(parsed)
        except ValueError as error:
            raise invalid(key or self.key, value, str(error)) from None
        return parsed

    def _in_range(self, value: object) -> bool:
        if not isinstance(value, int | float):
            return True
        low = -math.inf if self.at_least is None else self.at_least
        high = math.inf if self.at_most is None else self.at_most
        return math.isfinite(value) and low <= value <= high


def setting(
    key: str,
    default: T,
    description: str,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    check: Callable[[Any], object] | None = None,
    shapes_records: bool | None = None,
) -> T:
    """Declare a field of a `Group`. `check` raises ValueError with what it expected.

    A setting `shapes_records` if, after a change to it, the same page can give another record or
    other links. A revisit then needs the whole page, and not a 304.
    """
    definition = Setting(key, default, description, at_least, at_most, check, shapes_records)
    return dataclasses.field(default=default, metadata={"definition": definition})


def family(
    key: str, pattern: str, description: str, *, at_least: float | None = None
) -> Mapping[str, Any]:
    """Declare a field that gathers every key matching `pattern`, as a mapping of key to value."""
    definition = Setting(key, None, description, at_least, pattern=pattern)
    return dataclasses.field(default_factory=dict, metadata={"definition": definition})


@dataclass(frozen=True)
class Group:
    """Settings that belong together. Rules that span fields go in `__post_init__`."""

    shapes_records: ClassVar[bool] = False  # for each setting that does not say

    @classmethod
    def definitions(cls) -> Mapping[str, Setting]:
        """Return each field's definition, by the field's name."""
        return _definitions(cast(Hashable, cls))

    @classmethod
    def read(cls, conf: Mapping[str, Any]) -> Self:
        """Parse this group's keys from a whole configuration. Null means the default."""
        values: dict[str, Any] = {}
        for name, definition in cls.definitions().items():
            if definition.pattern is not None:
                values[name] = {
                    key: definition.parse(value, key)
                    for key, value in conf.items()
                    if definition.matches(key) and value is not None
                }
            elif (value := conf.get(definition.key)) is not None:
                values[name] = definition.parse(value)
        return cls(**values)


@functools.cache
def _definitions(group: Any) -> dict[str, Setting]:
    hints = get_type_hints(group)
    found = {}
    for field in dataclasses.fields(group):
        definition, hint = field.metadata["definition"], hints[field.name]
        if definition.pattern is not None:
            hint = get_args(hint)[1]
        elif get_origin(hint) in (Union, types.UnionType):
            hint = next(member for member in get_args(hint) if member is not types.NoneType)
        if definition.shapes_records is None:
            definition = dataclasses.replace(definition, shapes_records=group.shapes_records)
        found[field.name] = dataclasses.replace(definition, type=hint)
    return found


def _convert(value: object, hint: Any) -> Any:
    """Convert a value. Storm keeps whatever type it was given, so 5 may be "5", or "5" be 5."""
    if get_origin(hint) is tuple:
        return tuple(_convert(member, get_args(hint)[0]) for member in _members(value))
    if get_origin(hint) is Literal:  # a choice, in any letter case
        choices = {choice.lower(): choice for choice in get_args(hint)}
        value = choices.get(str(value).strip().lower(), value)
    if hint is str and type(value) in (int, float):
        return str(value)
    if hint is not str and isinstance(value, str):
        value = value.strip()
    return msgspec.convert(value, hint, strict=False)


def _members(value: object) -> list[object]:
    """Return a list's members. It may be given as JSON text, or as a single value."""
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, str):
        try:
            return list(msgspec.json.decode(value, type=list[str | int]))
        except msgspec.DecodeError:
            pass
    return [value]


def _describe(hint: Any) -> str:
    if get_origin(hint) is Literal:
        return "one of " + ", ".join(map(str, get_args(hint)))
    if get_origin(hint) is tuple:
        return f"a list, each entry {_describe(get_args(hint)[0])}"
    return _NOUNS[hint]
