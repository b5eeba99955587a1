"""Reads `--config`: YAML as StormCrawler and Flux write it, or a plain mapping of keys."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.error import MarkedYAMLError, YAMLError, YAMLWarning

from frontierbolt.errors import FrontierboltError, SettingsError
from frontierbolt.settings.catalogue import definition_for, definitions
from frontierbolt.settings.layers import Layer, checked_layer, is_storm_key
from frontierbolt.settings.links import FILTERS_FILE, find_resource
from frontierbolt.textfile import read_lines

_NULL = "tag:yaml.org,2002:null"


def read_config_file(path: Path) -> Layer:
    try:
        with path.open("rb") as file:
            text = "\n".join(map(_unpasted, read_lines(file, str(path))))
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}") from None
    except FrontierboltError as error:
        raise SettingsError(str(error)) from None
    try:
        with warnings.catch_warnings(action="ignore", category=YAMLWarning):
            values = _Document(text).settings()
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        # A password that starts with * or ! is quoted back as an unknown alias or tag.
        problem = re.sub(r"(alias|tag|handle) ['\"].*", r"\1", str(error.problem))
        raise SettingsError(f"{path}, line {line}: not valid YAML: {problem}") from None
    except (YAMLError, ValueError, RecursionError) as error:
        raise SettingsError(f"{path}: {str(error).splitlines()[0]}") from None
    if isinstance(name := values.get(FILTERS_FILE), str):
        values[FILTERS_FILE] = str(find_resource(name, path.parent) or name)
    return checked_layer(str(path), values)


def _unpasted(line: str) -> str:
    """Remove the code fences and no-break spaces that pasting from a web page adds."""
    return "" if line.startswith("```") else line.replace("\xa0", " ")


class _Document:
    """A YAML document, read as nodes so that each value's original text is available."""

    def __init__(self, text: str) -> None:
        self._yaml = YAML(typ="safe", pure=True)
        self._yaml.version = (1, 1)  # Java's dialect, in which `yes` and `off` are booleans
        self._root: Node | None = self._yaml.compose(text)

    def settings(self) -> dict[str, Any]:
        top = self._members(self._root)
        if "config" in top:
            inner = self._members(top.pop("config"))
            # The rest of a Flux file wires a topology; a dotted key there has lost its indent.
            top = inner | {key: node for key, node in top.items() if "." in key}
        return dict(self._flattened("", top))

    def _members(self, node: Node | None) -> dict[str, Node]:
        """Return a mapping's entries. A repeated key takes its last value, as in StormCrawler."""
        if node is None or node.tag == _NULL:
            return {}
        if not isinstance(node, MappingNode):
            raise ValueError(f"expected `KEY: VALUE` lines from line {node.start_mark.line + 1}")
        self._yaml.constructor.flatten_mapping(node)
        return {str(key.value).strip(): value for key, value in node.value}

    def _flattened(self, prefix: str, members: dict[str, Node]) -> Iterator[tuple[str, Any]]:
        for name, node in members.items():
            key = prefix + name
            if isinstance(node, MappingNode) and _begins_a_key(key):
                yield from self._flattened(f"{key}.", self._members(node))
            elif is_storm_key(key):
                yield key, _without_stormcrawler_classes(self._value(node, as_text=False))
            else:
                definition = definition_for(key)
                as_text = definition is not None and definition.type in (str, tuple[str, ...])
                yield key, self._value(node, as_text=as_text)

    def _value(self, node: Node, *, as_text: bool) -> Any:
        if isinstance(node, SequenceNode):
            return [self._value(member, as_text=as_text) for member in node.value]
        if isinstance(node, MappingNode):
            members = self._members(node).items()
            return {key: self._value(member, as_text=False) for key, member in members}
        assert isinstance(node, ScalarNode)
        value = self._yaml.constructor.construct_object(node)
        # A text setting keeps its spelling: 1.10 must not become 1.1, nor 2024_01 become 202401.
        if value is None or (isinstance(value, int | float) and not as_text):
            return value
        return str(node.value)


def _begins_a_key(prefix: str) -> bool:
    return any(definition.key.startswith(f"{prefix}.") for definition in definitions())


def _without_stormcrawler_classes(value: Any) -> Any:
    """Drop StormCrawler's Java classes from a list. Storm would fail to load them."""
    if isinstance(value, list):
        return [member for member in value if "stormcrawler" not in str(member)]
    return value
