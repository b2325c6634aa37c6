"""The Python values that `runner.run` takes, as settings."""

from collections.abc import Iterable, Iterator, Mapping, Set
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np
from sklearn.model_selection import LeaveOneOut, ParameterGrid

from runner.config.keys import Settings, flatten, known_key
from runner.config.passed import Passed
from runner.data.table import listing
from runner.learners.estimators import readable
from runner.messages import InputError


def from_argument(argument: Any) -> str | Settings:
    """A positional argument of `run`: a word of the command line, or settings."""
    if isinstance(argument, Mapping):
        return _from_mapping(argument)
    if isinstance(argument, str | PathLike):
        return str(argument)
    raise InputError(
        f"run takes a study file, key=value texts and mappings by position, not a "
        f"{type(argument).__name__}. Name objects, as in run(data=(X, y), model=estimator)."
    )


def _from_mapping(mapping: Mapping[str, Any]) -> Settings:
    """Dotted or nested keys. Those that are also keywords of `run` take the same objects."""
    settings: Settings = {}
    for typed, value in flatten(mapping).items():
        key = typed if typed.startswith("hydra") else known_key(typed)
        if key in ("model", "cv", "scoring", "model.grid", "dataset.group"):
            keyword = {"model.grid": "grid", "dataset.group": "groups"}.get(key, key)
            settings |= from_keywords(**{keyword: value}) if value is not None else {key: None}
        else:
            is_label = key == "dataset.positive" and value is not None
            settings[key] = str(value) if is_label else _setting(value)
    return settings


def from_keywords(
    model: Any = None, grid: Any = None, cv: Any = None, groups: Any = None, scoring: Any = None
) -> Settings:
    settings = _models(model, grid)
    if cv is not None:
        settings |= _cv(cv)
    if groups is not None:
        is_column = isinstance(groups, str | int)
        settings["dataset.group"] = groups if is_column else Passed(groups, "an array of groups")
    if isinstance(scoring, Mapping):
        settings["scoring"] = [Passed(pair, str(pair[0])) for pair in scoring.items()]
    elif isinstance(scoring, Set) and len(scoring) > 1:
        raise InputError("The first metric picks the winner, and a set has no order. Give a list.")
    elif scoring is not None:
        settings["scoring"] = _setting(scoring)
    return settings


def _setting(value: Any) -> Any:
    """Plain values stay what they are, so that config.yaml can repeat them."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, PathLike):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {_setting(key): _setting(item) for key, item in value.items()}
    if isinstance(value, Set):
        return sorted(map(_setting, value), key=repr)
    if isinstance(value, list | tuple | range | np.ndarray) or hasattr(value, "tolist"):
        return [_setting(item) for item in value]
    return Passed(value, str(readable(value)))


def _models(model: Any, grid: Any) -> Settings:
    are_named = isinstance(model, Mapping) and isinstance(grid, Mapping)
    if are_named and any(map(_is_grid, grid.values())):  # a grid for each model
        for name in grid.keys() - model.keys():
            raise InputError(f"grid has an entry {name!r}, but the models are {listing(model)}.")
        return {"model": list(_entries(model, grid))}
    settings: Settings = {}
    if isinstance(model, Mapping | list | tuple):
        settings["model"] = list(_entries(model, {}))
    elif isinstance(model, str):
        settings["model"] = model
    elif model is not None:
        settings["model.estimator._target_"] = _estimator(model)
    if grid is not None:
        settings["model.grid"] = _grid(grid)
    return settings


def _entries(models: Any, grids: Mapping[Any, Any]) -> Iterator[Any]:
    named = models.items() if isinstance(models, Mapping) else ((None, each) for each in models)
    for name, model in named:
        if isinstance(model, Mapping):
            entry = _setting(model)
        elif isinstance(model, str):
            entry = {"name": model}
        else:
            entry = {"estimator": {"_target_": _estimator(model)}}
            entry |= {} if name is None else {"name": str(name)}
        yield entry | ({} if grids.get(name) is None else {"grid": _grid(grids[name])})


def _estimator(model: Any) -> Passed:
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise InputError(
            f"model takes a name, or an estimator such as SVC(), not {readable(model)}."
        )
    return Passed(model, readable(model))


def _is_grid(value: Any) -> bool:
    return isinstance(value, Mapping | ParameterGrid) or (
        isinstance(value, list | tuple) and all(isinstance(item, Mapping) for item in value)
    )


def _grid(grid: Any) -> Any:
    if not _is_grid(grid):
        raise InputError('grid takes lists of values by parameter, as in {"C": [1, 10]}.')
    return _setting(grid.param_grid if isinstance(grid, ParameterGrid) else grid)


def _cv(cv: Any) -> Settings:
    if isinstance(cv, str):
        return {"cv": cv}
    if isinstance(cv, Integral):
        return {"cv.n_splits": int(cv)}
    if type(cv) is LeaveOneOut:  # whose splits would take rows x rows to list
        return {"cv": "loo"}
    if isinstance(cv, type):
        raise InputError(f"cv takes a splitter, not its class. Write {cv.__name__}().")
    if hasattr(cv, "split"):
        return {"cv": "auto", "cv.splitter._target_": Passed(cv, readable(cv))}
    if not isinstance(cv, Iterable):
        raise InputError("cv takes a name, a number of folds, a splitter or pairs of positions.")
    pairs = list(cv)
    return {"cv": "auto", "cv.splitter._target_": Passed(pairs, f"{len(pairs):,} index pairs")}
