"""Settings from several sources, as layers. Each layer overrides those before it."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from frontierbolt.errors import SettingsError
from frontierbolt.settings.catalogue import GROUPS, definition_for, definitions
from frontierbolt.settings.definition import Setting
from frontierbolt.settings.links import FILTERS_FILE, find_resource
from frontierbolt.settings.places import absolute

_STORM_PREFIXES = ("topology.", "storm.", "worker.", "supervisor.", "nimbus.", "pystorm.")
_INT32 = 2**31 - 1
# Storm's JVM exits on a wrong value for these keys under `topology.`, so check them beforehand.
_STORM_CHECKS = [
    Setting("", None, "", least, most, pattern=rf"topology\.({keys})", type=kind)
    for kind, least, most, keys in (
        (int, 1, _INT32, r"workers|.*\.(pending|parallelism|timeout\.secs|(buffer|batch)\.size)"),
        (int, 0, _INT32, r"tasks|priority|\w+\.executors|.*\.(freq|size)\.secs|.*\.(skips|count)"),
        (bool, None, None, r"debug|(enable|disable|skip|fall)\..*|backpressure\.enable"),
        (dict[str, str], None, None, "environment"),  # Storm's own error would show the value
    )
]
# These paths are made absolute, because components run in another folder.
_FILE_KEYS = (
    "frontierbolt.cacert.file",
    "frontierbolt.cookies.file",
    "frontierbolt.pages.dir",
    "frontierbolt.secrets.file",
    "urlfrontier.tls.trust.cert.collection",
    "urlfrontier.tls.client.cert.chain",
    "urlfrontier.tls.client.private.key",
)
# StormCrawler's keys that are only a few letters away from one of ours.
_NOT_TYPOS = frozenset(
    {
        "fetcher.max.crawl.delay.force",
        "fetcher.server.min.delay",
        "http.robots.5xx.allow",
        "http.robots.meta.skip",
        "http.robots.headers.skip",
        "urlfrontier.robots.delay.decay.secs",
        "urlfrontier.robots.delay.max.secs",
    }
)


@dataclass(frozen=True)
class Layer:
    source: str  # as the user would name it: a file, a flag
    values: Mapping[str, Any]


def merge(layers: Iterable[Layer]) -> dict[str, Any]:
    return {key: value for layer in layers for key, value in layer.values.items()}


def check_values(conf: Mapping[str, Any]) -> None:
    """Raise `SettingsError` for any value that would stop Storm or a component at start-up."""
    for group in GROUPS:
        group.read(conf)
    for key, value in conf.items():
        if value is not None and (check := _storm_check(key)):
            check.parse(value, key)


def checked_layer(source: str, values: Mapping[str, Any]) -> Layer:
    """Check what a user wrote. Keys that are not ours stay, for Storm and for users' own bolts."""
    try:
        checked = {key: _checked(key, value) for key, value in values.items()}
    except SettingsError as error:
        raise SettingsError(f"{source}: {error}") from None
    return Layer(source, checked)


def unused_keys(layers: Iterable[Layer]) -> list[str]:
    return sorted(key for key in merge(layers) if not definition_for(key) and not is_storm_key(key))


def is_storm_key(key: str) -> bool:
    return key.startswith(_STORM_PREFIXES)


def read_assignments(assignments: Iterable[str]) -> Layer:
    """Return the layer for `--set KEY=VALUE`."""
    values = {}
    for assignment in assignments:
        # A custom interval has a `=` in its key, and never one in its value.
        key, equals, value = assignment.rpartition("=")
        if not (custom := key.startswith("fetchInterval.")):
            key, equals, value = assignment.partition("=")
        key = key.strip()
        if not equals or not key or (not custom and re.search(r"[\s:]", key)):
            start = re.split(r"[\s:=]", key)[0]  # the rest may be a secret
            raise SettingsError(f"--set {start!r}: write it as KEY=VALUE")
        values[key] = value if definition_for(key) else _typed(value)
    return checked_layer("--set", values)


def _typed(text: str) -> object:
    """Parse a value as JSON if it is, since Storm needs "500" as a number."""
    try:
        return json.loads(text, parse_constant=str)
    except ValueError:
        return text


def _storm_check(key: str) -> Setting | None:
    return next((check for check in _STORM_CHECKS if check.matches(key)), None)


def _checked(key: str, value: object) -> object:
    definition = _storm_check(key) or definition_for(key)
    if definition is None:
        _refuse_a_typo(key)
        return value
    if value is None:
        return None
    parsed = definition.parse(value, key)
    if key in _FILE_KEYS and parsed:
        return absolute(parsed)
    if key == FILTERS_FILE:
        return str(find_resource(parsed, Path.cwd()) or parsed)
    if isinstance(parsed, float) and parsed.is_integer():
        return int(parsed)
    return list(parsed) if isinstance(parsed, tuple) else parsed


def _refuse_a_typo(key: str) -> None:
    if key in _NOT_TYPOS:
        return
    ours = {each.key.lower(): each.key for each in definitions() if each.pattern is None}
    spelling = key.lower().replace("_", ".").replace("-", ".")
    # In our own namespace every unknown key is a typo. Elsewhere it must be within two letters.
    in_namespace = spelling.startswith("frontierbolt.")
    cutoff = 0.7 if in_namespace else max(0.85, 1 - 2.01 / max(len(key), 1))
    if close := get_close_matches(spelling, ours, n=1, cutoff=cutoff):
        raise SettingsError(f"{key} is not a setting: did you mean {ours[close[0]]}?")
    if in_namespace:
        raise SettingsError(f"{key} is not a setting: `frontierbolt config` lists them all")
