"""Python objects among the settings. A saved study can only say that they were there."""

from collections.abc import Callable, Iterator
from typing import Any

MARK = "<pass again: "
_KEYWORDS = {
    "model.grid": "grid",
    "model": "model",
    "cv": "cv",
    "dataset.group": "groups",
    "scoring": "scoring",
}


class Passed:
    """An object that was handed to `runner.run`, with a line that describes it."""

    def __init__(self, value: Any, description: str) -> None:
        self.value, self.description = value, description

    def __repr__(self) -> str:
        return f"{MARK}{self.description}>"


def is_mark(value: Any) -> bool:
    """Whether this is what a saved study holds in an object's place."""
    return isinstance(value, str) and value.startswith(MARK)


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def map_leaves(change: Callable[[Any], Any], value: Any) -> Any:
    """A copy of nested dicts and lists, in which tuples are lists too."""
    if isinstance(value, dict):
        return {key: map_leaves(change, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_leaves(change, item) for item in value]
    return change(value)


def passed_among(settings: Any) -> list[Any]:
    """The objects themselves, from a JobConfig."""
    return [each.value for each in leaves(settings.model_dump()) if isinstance(each, Passed)]


def to_pass_again(settings: dict[str, Any]) -> list[str]:
    """The keywords of `runner.run` that stand for the marks among these dotted keys."""
    marked = [key for key, value in settings.items() if _has_marks(value)]
    entries = [each for key in marked if key == "model.name" for each in settings[key]]
    marked += ["model.grid" for each in entries if _has_marks(as_entry(each).get("grid"))]
    keywords = (next(to for at, to in _KEYWORDS.items() if key.startswith(at)) for key in marked)
    return list(dict.fromkeys(keywords))


def into_saved(saved: Any, models: Any) -> Any:
    """A list of models that is passed again keeps the grids and preprocessing of the saved one."""
    lists = isinstance(saved, list) and isinstance(models, list)
    if not (lists and len(saved) == len(models) and _has_marks(saved)):
        return models
    pairs = [(as_entry(old), as_entry(new)) for old, new in zip(saved, models, strict=True)]
    return [old | new if old.get("name") == new.get("name") else new for old, new in pairs]


def as_entry(model: Any) -> dict[str, Any]:
    """An entry of a list of models is a mapping, or only a name."""
    return model if isinstance(model, dict) else {"name": model}


def _has_marks(value: Any) -> bool:
    return any(map(is_mark, leaves(value)))
