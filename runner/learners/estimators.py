"""Estimators from their settings, with every name and value checked before the first fit."""

import difflib
import inspect
import pkgutil
from collections.abc import Iterable
from functools import partial
from typing import Any

from sklearn.pipeline import make_pipeline, make_union

from runner.messages import InputError

_FUNCTION_LIBRARIES = ("sklearn.", "numpy.", "scipy.")


def build(value: Any) -> Any:
    """A setting, with each mapping in it that has a `_target_` made into that object."""
    if isinstance(value, list | tuple):
        return [build(item) for item in value]
    if not isinstance(value, dict):
        return value
    settings = {key: build(item) for key, item in value.items()}
    return _instantiate(settings) if "_target_" in settings else settings


def _instantiate(settings: dict[str, Any]) -> Any:
    name, arguments = settings.pop("_target_"), settings.pop("_args_", ())
    target = _locate(str(name))
    settings.pop("_convert_", None)
    if settings.pop("_partial_", False) and name.startswith(_FUNCTION_LIBRARIES):
        return partial(target, *arguments, **settings) if arguments or settings else target
    if not _makes_estimator_part(target):
        raise InputError(
            f"_target_={name} is not a scikit-learn estimator, kernel or splitter. For a function "
            "of scikit-learn, NumPy or SciPy, add `_partial_: true`."
        )
    for key in ("steps", "transformer_list", "transformers", "estimators"):
        if key in settings:  # YAML has no tuples
            settings[key] = [tuple(s) if isinstance(s, list) else s for s in settings[key]]
    nested = {key: settings.pop(key) for key in list(settings) if "__" in key}
    return with_params(_call(target, arguments, settings), nested)


def _locate(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"_target_={name} cannot be imported ({error}). Give a full name, such as "
            "sklearn.svm.SVC."
        ) from error


def _makes_estimator_part(target: Any) -> bool:
    """A study file is data: it may not call just any function."""
    if inspect.isclass(target):
        return hasattr(target, "get_params") or hasattr(target, "get_n_splits")
    return target in (make_pipeline, make_union)


def _call(target: Any, arguments: Iterable[Any], settings: dict[str, Any]) -> Any:
    known = inspect.signature(target).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values()):
        _check_names(settings, known, target.__name__)
    defaults = {key: parameter.default for key, parameter in known.items()}
    try:
        return target(*arguments, **_like(settings, defaults))
    except TypeError as error:
        raise InputError(f"{error}. Set it under model.estimator.") from error


def _like(settings: dict[str, Any], present: dict[str, Any]) -> dict[str, Any]:
    """Lists become tuples where the estimator has a tuple, as in `ngram_range`."""
    return {
        key: tuple(v) if isinstance(v, list) and isinstance(present.get(key), tuple) else v
        for key, v in settings.items()
    }


def with_params(estimator: Any, params: dict[str, Any]) -> Any:
    """Set parameters in place; outer ones first, since they decide which inner ones exist."""
    for key in sorted(params, key=lambda key: key.count("__")):
        present = estimator.get_params()
        _check_names([key], present, type(estimator).__name__)
        estimator.set_params(**_like({key: params[key]}, present))
    return estimator


def _check_names(names: Iterable[str], known: Iterable[str], owner: str) -> None:
    known = list(known)
    for name in names:
        if name not in known:
            close = [key for key in known if key.endswith(f"__{name}")]
            close = close or difflib.get_close_matches(name, known, n=1)
            cure = f"Did you mean {close[0]}?" if close else f"It has: {', '.join(known)}."
            raise InputError(f"{owner} has no parameter {name}. {cure}")


def parts(estimator: Any) -> list[Any]:
    """The estimator and every estimator inside it."""
    inner = estimator.get_params().values()
    return [estimator, *(p for p in inner if hasattr(p, "fit") and not inspect.isclass(p))]


def check_values(estimator: Any) -> None:
    """Ask now what scikit-learn would ask at the start of `fit`."""
    for part in parts(estimator):
        if hasattr(part, "_parameter_constraints"):
            try:
                part._validate_params()
            except ValueError as error:
                raise InputError(f"{error} Change it in model.estimator or model.grid.") from error


def seeded(estimator: Any, seed: int) -> Any:
    """Give the job's seed to every part that has none of its own."""
    params = estimator.get_params()
    unset = [k for k, v in params.items() if k.split("__")[-1] == "random_state" and v is None]
    return estimator.set_params(**dict.fromkeys(unset, seed))
