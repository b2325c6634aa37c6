"""The objects that settings name with `_target_`, or that were passed among them."""

import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from sklearn.base import clone

from runner.config.passed import Passed
from runner.learners.estimators import check_names, with_params, with_tuples
from runner.messages import InputError
from runner.prepare.permitted import is_builder, is_pure, is_scorer, may_import

_EXTRAS = ("lightgbm", "xgboost")
_REFUSALS: dict[Callable[[Any], bool], str] = {
    is_builder: "is not a scikit-learn estimator, kernel or splitter. For a function of "
    "scikit-learn, NumPy or SciPy, add `_partial_: true`.",
    is_pure: "is not a scikit-learn, NumPy or SciPy function that only computes. To use another, "
    "build the estimator in Python and pass it to runner.run.",
    is_scorer: "is not a scorer. Name a function of your own, or one that takes (y_true, y_pred) "
    "or (estimator, X, y).",
}


class MissingExtra(InputError):
    pass


def build(value: Any) -> Any:
    """A setting, with each mapping in it that has a `_target_` made into that object."""
    if isinstance(value, Passed):
        return value.value
    if isinstance(value, list | tuple):
        return [build(item) for item in value]
    if not isinstance(value, dict):
        return value
    settings = {key: build(item) for key, item in value.items()}
    if isinstance(value.get("_target_"), Passed):
        given = settings.pop("_target_")
        return with_params(clone(given), settings) if settings else given
    return _instantiate(settings) if "_target_" in settings else settings


def scorer(setting: str | Passed) -> Any:
    """An entry of `scoring`: a built-in metric's name stays one."""
    if isinstance(setting, str) and "." in setting:
        return _locate(setting.strip(), "scoring", is_scorer)
    return build(setting)


def _instantiate(settings: dict[str, Any]) -> Any:
    name, arguments = str(settings.pop("_target_")), settings.pop("_args_", ())
    settings.pop("_convert_", None)
    if settings.pop("_partial_", False):
        function = _locate(name, "_target_", is_pure)
        return partial(function, *arguments, **settings) if arguments or settings else function
    target = _locate(name, "_target_", is_builder)
    for key in ("steps", "transformer_list", "transformers", "estimators"):
        if isinstance(settings.get(key), list):  # YAML has no tuples
            settings[key] = [tuple(s) if isinstance(s, list) else s for s in settings[key]]
    nested = {key: settings.pop(key) for key in list(settings) if "__" in key}
    built = _call(target, arguments, settings)
    return with_params(built, nested)


def _locate(name: str, key: str, is_permitted: Callable[[Any], bool]) -> Any:
    if may_import(name) and is_permitted(found := _imported(name, key)):
        return found
    raise InputError(f"{key}={name} {_REFUSALS[is_permitted]}")


def _imported(name: str, key: str) -> Any:
    """Import by a full name. A module in the working folder is found, as under `python -m`."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:  # whatever the module raises as it loads
        if isinstance(error, ModuleNotFoundError) and error.name in _EXTRAS:
            raise MissingExtra(
                f"{error.name} is not installed. Install the extra with pip install "
                f'".[{error.name}]" in a clone, or run pip install {error.name}.'
            ) from error
        raise InputError(
            f"{key}={name} cannot be imported ({type(error).__name__}: {error}). Give the full "
            "name: package, module and class or function."
        ) from error


def _call(target: Any, arguments: Iterable[Any], settings: dict[str, Any]) -> Any:
    known = inspect.signature(target).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values()):
        check_names(settings, known, target.__name__)
    defaults = {key: parameter.default for key, parameter in known.items()}
    try:
        return target(*arguments, **with_tuples(settings, defaults))
    except (TypeError, ValueError) as error:
        raise InputError(f"{error}. Set its parameters beside `_target_`.") from error
