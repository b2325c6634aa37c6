"""What a typed value means, which depends on its key."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from runner.config.axes import axis_values, is_search
from runner.config.distributions import read_distribution
from runner.config.keys import GROUPS, SEVERAL, Settings
from runner.config.passed import Passed, is_mark
from runner.config.secrets import without_credentials
from runner.config.syntax import Bare, as_list, is_null, literal, word
from runner.messages import InputError

MAX_VALUES = 10_000  # that one parameter's ranges may stand for

_K_FORMS = "Use auto, 5, [1,3,5], 1..50, or 1..49:2 for every second K."
_RANGE = re.compile(r"(\d+)\s*\.\.\s*(\d+)(?:\s*:\s*(\d+))?")
_PATHS = ("dataset.path", "dataset.test_path", "output_dir")
_LABELS = ("dataset.positive", "dataset.na_values")


def read_value(key: str, value: Any, folder: Path) -> Any:
    """`value` as the schema takes it. Relative paths start at `folder`."""
    if isinstance(value, Passed) or is_mark(value):
        return [value] if key == "scoring" or key.startswith("model.grid.") else value
    if key in ("tracking", "preprocess") and is_null(value) and value != "":
        return "none"  # and not the default, which is the opposite of what was meant
    if is_null(value) and not (key in _LABELS and value in ("Null", "NULL")):
        return [None] if key.startswith("model.grid.") else [] if key in _LISTS else None
    try:
        if key in _PATHS:
            return value if (key, value) == ("output_dir", "auto") else _path(value, folder)
        if key == "tracking.uri":
            return _store(without_credentials(_text(value)), folder)
        return _list_or_value(key, value)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{key}={shown(value)} {error}") from None


def read_preset(settings: Settings) -> Settings:
    """The same for the values in conf/, where YAML has already told text from numbers."""
    return {key: read_value(key, value, Path()) for key, value in settings.items()}


def shown(value: Any, brief: bool = False) -> str:
    """A value as it would be typed."""
    if brief and isinstance(value, list) and len(value) == 1:
        return shown(value[0])
    if brief and isinstance(value, list) and len(value) > 5:
        return shown([*value[:2], "...", value[-1]])
    if isinstance(value, list | tuple):
        return f"[{','.join(map(shown, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{key}:{shown(item)}' for key, item in value.items())}}}"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return str(value)


def _list_or_value(key: str, value: Any) -> Any:
    if key in _LISTS or key == "dataset.features":  # for which null means all, and not none
        return [_LISTS.get(key, _column)(item) for item in as_list(value)]
    if key in _READERS:
        return _READERS[key](value)
    if key.startswith(("model.", "cv.splitter.")):
        return _axis(value) if key.startswith("model.grid.") else literal(value)
    return _text(value) if key in GROUPS or key.endswith(".name") else _keyword(value)


def _text(value: Any) -> str:
    if isinstance(value, list | dict):
        raise ValueError(f"takes one value. {SEVERAL}")
    if isinstance(value, bool):
        raise ValueError("was read by YAML as a boolean. Put the text in quotes.")
    return str(value)


def _keyword(value: Any) -> Any:
    """A number, a switch or one of a few words, none of which depends on letter case."""
    return literal(Bare(value.strip().lower())) if isinstance(value, str) else value


def _column(value: Any) -> str | int:
    position = isinstance(value, Bare | int) and re.fullmatch(r"0|-?[1-9]\d*", str(value))
    return int(value) if position else _text(value)


def _path(value: Any, folder: Path) -> str:
    path = folder / Path(_text(value)).expanduser()
    from_windows = Path(str(path).replace("\\", "/"))
    return str((from_windows if from_windows.exists() else path).resolve())


def _store(uri: str, folder: Path) -> str:
    """The same SQLite file from any working folder."""
    file = uri.removeprefix("sqlite:///")
    if file == uri or Path(file).is_absolute():
        return uri
    return f"sqlite:///{str(folder).replace('%', '%25').replace('?', '%3F')}/{file}"


def _separator(value: Any) -> str:
    text = _text(value)
    return {"\\t": "\t", "tab": "\t", "space": " "}.get(text.lower(), text)


def _share(value: Any) -> int | float:
    text = _text(value).strip().replace("\xa0", "")
    number = literal(Bare(re.sub(r"^0,", "0.", text).removesuffix("%").strip()))
    if type(number) in (int, float) and text.endswith("%"):
        number = round(number / 100, 12)
    if (type(number) is int and number >= 0) or (type(number) is float and 0 <= number < 1):
        return number or 0
    hint = f" {SEVERAL}" if "," in text else ""
    raise ValueError(f"is neither a share below 1, such as 0.2, nor a count of rows.{hint}")


def _threshold(value: Any) -> float | str:
    if (given := _keyword(value)) == "tune":
        return given
    if type(given) in (int, float) and 0 <= given <= 1:
        return float(given)
    with suppress(ValueError):
        if 0 < (share := _share(value)) < 1:  # 20% or 0,2
            return share
    hint = f" {SEVERAL}" if "," in shown(value) else ""
    raise ValueError(f"is neither a probability, such as 0.2, nor tune.{hint}")


def _permutations(value: Any) -> Any:
    if (count := _keyword(value)) is True:
        raise ValueError("takes a number, as in permutations=1000.")
    return 0 if count is False else count


def _span(value: Any) -> int | str:
    span = literal(Bare(_text(value)))
    if (type(span) is int and span >= 0) or (type(span) is str and not span.startswith("-")):
        return span
    raise ValueError("is neither a count of time points nor a duration, such as 24h.")


def _axis(value: Any) -> list[Any]:
    spans = [(isinstance(to, Bare) and _range(to)) or [literal(to)] for to in as_list(value)]
    values = _joined(spans)
    if not values:
        raise ValueError("leaves nothing to try. Give at least one value.")
    for each in values:
        read_distribution(each)
    return values


def _grids(value: Any) -> list[Settings]:
    if not (isinstance(value, list) and all(isinstance(grid, dict) for grid in value)):
        raise ValueError("needs values by parameter, as in {C: [1, 10]}, or a list of such.")
    return [{key: _axis(axis) for key, axis in grid.items()} for grid in value]


def _models(value: Any) -> str | list[Any]:
    """One name, or a list of names and mappings."""
    entries = as_list(word(value) if isinstance(value, str) else value)
    entries = [literal(entry) if str(entry)[:1] == "{" else _text(entry) for entry in entries]
    if not entries:
        raise ValueError("names no model.")
    return entries[0] if len(entries) == 1 and isinstance(entries[0], str) else entries


def _metric(value: Any) -> Any:
    """A name in any letter case, or the full name of a function."""
    if isinstance(value, Passed) or is_mark(value):
        return value
    return _text(value) if "." in _text(value) else _text(value).lower()


def _k_grid(value: Any) -> list[int] | None:
    if _keyword(value) == "auto":
        return None
    items = axis_values("k_grid", value) if is_search(value) else as_list(value)
    spans = [_k_span(_text(item).strip()) for item in items]
    grid = list(dict.fromkeys(_joined(spans)))
    if not grid or not all(spans) or min(grid) < 1:
        raise ValueError(f"must count upwards from 1 or more. {_K_FORMS}")
    return grid


def _range(text: str) -> range | None:
    """Of `1..9` or `1..9:2`, with both ends."""
    if (match := _RANGE.fullmatch(text)) and (step := int(match[3] or 1)):
        return range(int(match[1]), int(match[2]) + 1, step)
    return None


def _joined(spans: Sequence[Sequence[Any]]) -> list[Any]:
    ranges = (span[: MAX_VALUES + 1] for span in spans if isinstance(span, range))
    if sum(map(len, ranges)) > MAX_VALUES:
        raise ValueError(f"holds more than {MAX_VALUES:,} values. Add a step, as in 1..999:10.")
    return [value for span in spans for value in span]


def _k_span(text: str) -> range:
    if (span := _range(f"{text}..{text}" if text.isdecimal() else text)) is not None:
        return span
    if re.fullmatch(r"\d+(:\d+)+", text):
        cure = text.replace(":", "..", 1)
        raise ValueError(f"has colons, which YAML reads as one base-60 number. Write {cure}.")
    raise ValueError(f"is not a set of whole numbers. {_K_FORMS}")


_LISTS: dict[str, Callable[[Any], Any]] = {  # how each item is read
    **dict.fromkeys(("dataset.drop", "dataset.categorical", "dataset.text"), _column),
    **dict.fromkeys(("dataset.time", "subgroups"), _column),
    "dataset.na_values": _text,
    "scoring": _metric,
    "show": _keyword,
}
_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("dataset.target", "dataset.group", "dataset.sheet", "cv.column"), _column),
    **dict.fromkeys(("dataset.positive", "dataset.encoding", "dataset.date_format"), _text),
    **dict.fromkeys(("tracking.experiment", "tracking.register"), _text),
    **dict.fromkeys(("split.test", "split.validation"), _share),
    **dict.fromkeys(("cv.gap", "cv.window"), _span),
    **dict.fromkeys(("model", "model.name"), _models),
    "model.grid": _grids,
    "dataset.sep": _separator,
    "k_grid": _k_grid,
    "threshold": _threshold,
    "permutations": _permutations,
    "parallel.address": lambda address: without_credentials(_text(address)),
}
