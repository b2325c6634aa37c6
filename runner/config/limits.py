"""Limits on the size of settings, checked before anything is built from them."""

from dataclasses import dataclass
from pathlib import Path

import yaml

from runner.messages import InputError

MAX_DEPTH = 40  # a pipeline in a pipeline in a list of models has about 15
MAX_BYTES = 2_000_000
MAX_VALUES = 100_000

_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # ten times as fast, where it is built


def check_depth(depth: int, what: str) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"{what} is nested more than {MAX_DEPTH} deep, which is the limit.")


def read_limited(file: Path) -> bytes:
    with file.open("rb") as stream:
        content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{file} is too large for settings: the limit is {MAX_BYTES:,} bytes.")
    return content


@dataclass
class _Extent:
    """Of a YAML node, with its aliases written out."""

    anchor: str | None = None
    values: int = 1
    characters: int = 0
    depth: int = 0


def check_yaml(text: str | bytes, file: Path) -> None:
    """Ten lines of aliases can stand for a billion values, so they are counted and not built."""
    path, named = [_Extent()], dict[str | None, _Extent]()
    for event in yaml.parse(text, _PARSER):
        if isinstance(event, yaml.CollectionStartEvent):
            path.append(_Extent(event.anchor))
            check_depth(len(path), str(file))
            continue
        if isinstance(event, yaml.AliasEvent):
            if any(event.anchor == outer.anchor for outer in path):
                raise InputError(f"In {file}, *{event.anchor} refers to itself. Write it out.")
            node = named.get(event.anchor, _Extent())
        elif isinstance(event, yaml.ScalarEvent):
            node = named[event.anchor] = _Extent(characters=len(event.value))
        elif isinstance(event, yaml.CollectionEndEvent):
            node = path.pop()
            named[node.anchor] = node
        else:
            continue
        outer = path[-1]
        outer.values += node.values
        outer.characters += node.characters
        outer.depth = max(outer.depth, node.depth + 1)
        check_depth(outer.depth, str(file))
        if outer.values > MAX_VALUES or outer.characters > MAX_BYTES:
            raise InputError(
                f"{file} is too large, with its aliases written out: the limits are "
                f"{MAX_VALUES:,} values and {MAX_BYTES:,} characters."
            )
