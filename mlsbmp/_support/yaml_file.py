"""Reading a ROS message from a YAML file, and its parts with their types checked."""

import contextlib
import math
from collections.abc import Mapping
from typing import Any

import yaml

from mlsbmp._support import files
from mlsbmp.errors import InputError, shown, unknown

Message = Mapping[str, Any]

MAX_MEGABYTES = 64
MAX_DEPTH, MAX_ENTRIES = 64, 8_000_000
MAX_ALIASED_NODES = 1_000_000


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            # PyYAML would keep the last, and lose the obstacles under the first.
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise InputError(f"line {key.start_mark.line + 1}: {key.value!r} is repeated")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# Scalars stay text until their meaning is known: YAML 1.1 reads 010 as 8, and an id 1.10 as 1.1.
_as_text = _Loader.yaml_constructors["tag:yaml.org,2002:str"]
for _tag in ("int", "float", "bool", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _as_text)


def _angle(loader: _Loader, node: yaml.ScalarNode) -> str:
    """Return in radians an angle with a tag of rosparam and xacro, such as ``!degrees 90``."""
    given = loader.construct_scalar(node)
    try:
        angle = float(given)
    except ValueError:
        where = f"line {node.start_mark.line + 1}: {node.tag}"
        raise InputError(f"{where} takes a plain number, got {shown(given)}") from None
    return repr(math.radians(angle) if node.tag == "!degrees" else angle)


for _tag in ("!degrees", "!radians"):
    _Loader.add_constructor(_tag, _angle)


def _check_size(content: bytes) -> None:
    """Refuse nesting that would overflow the parser's stack, and aliases that explode."""
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    aliased = 0
    for nodes, event in enumerate(yaml.parse(content, _Loader)):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes + aliased))
            sizes[event.anchor] = MAX_ALIASED_NODES + 1  # An alias inside its anchor has no end.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = nodes + aliased - before
        elif isinstance(event, yaml.AliasEvent):
            aliased += sizes.get(event.anchor, 1)
        if len(opened) > MAX_DEPTH:
            raise InputError(f"is nested deeper than the limit of {MAX_DEPTH}")
        if aliased > MAX_ALIASED_NODES:
            raise InputError(f"its aliases expand past the limit of {MAX_ALIASED_NODES:,} nodes")


def read_message(path: files.FilePath, shapes: tuple[str, int] | None = None) -> Message:
    """Return a file's one mapping, with all scalars as text.

    Args:
        path: The YAML file. It may end with ``---``, as ``rostopic echo`` writes it.
        shapes: A key that occurs once in each shape, and the most shapes allowed. The keys are
            counted before parsing, which would be slow for a huge scene.
    """
    content = files.read(path, MAX_MEGABYTES)
    if content.count(b",") + content.count(b"\n") > MAX_ENTRIES:
        raise InputError(f"has more than the limit of {MAX_ENTRIES:,} lines and commas")
    if shapes:
        key, most = shapes
        if sum(content.count(f"{key}{quote}:".encode()) for quote in ("", '"')) > most:
            raise InputError(f"has more than the limit of {most:,} shapes")
    try:
        _check_size(content)
        documents = [item for item in yaml.load_all(content, _Loader) if item is not None]
    except yaml.YAMLError as error:
        reason = " ".join(str(error).replace('in "<byte string>",', "at").split())
        raise InputError(f"is not valid YAML: {reason}") from error
    if len(documents) != 1 or not isinstance(documents[0], Mapping):
        raise InputError("must hold exactly one YAML mapping")
    return documents[0]


def part(message: Message, key: str) -> Message:
    """Return the mapping under a key; an empty one if the key is absent."""
    value = message.get(key) or {}
    if not isinstance(value, Mapping):
        raise InputError(f"{key} must be a mapping, got {shown(value)}")
    return value


def items(message: Message, key: str) -> list[Any]:
    """Return the list under a key; an empty one if the key is absent."""
    value = message.get(key) or []
    if not isinstance(value, list):
        raise InputError(f"{key} must be a list, got {shown(value)}")
    return value


def parts(message: Message, key: str) -> list[Message]:
    """Return the list of mappings under a key, without its empty rows; empty if it is absent."""
    rows = [row for row in items(message, key) if row is not None]
    for row in rows:
        if not isinstance(row, Mapping):
            raise InputError(f"each entry of {key} must be a mapping, got {shown(row)}")
    return rows


def text(value: Any, what: str) -> str:
    """Return a value that has to be a name, without the spaces around it."""
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{what} must be a name, got {shown(value)}")
    return value.strip()


def only(message: Message, keys: str) -> None:
    """Refuse keys that are not among the space-separated ``keys``.

    A misspelt key would otherwise silently drop what is under it.
    """
    for key in message:
        if key not in keys.split():
            raise unknown("key", key, keys.split())


def typed(value: Any) -> Any:
    """Convert text that spells a number or a truth value, also inside lists and mappings."""
    if isinstance(value, Mapping):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if not isinstance(value, str):
        return value
    word = value.strip().lower()
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            number = kind(word.replace(".inf", "inf"))
            return int(number) if "e" in word and float(number).is_integer() else number
    return yaml.SafeLoader.bool_values.get(word, value)
