"""Looking into scikit-learn estimators, and setting their parameters."""

import difflib
import inspect
import sys
from collections.abc import Collection, Iterable
from functools import partial
from typing import Any

from sklearn.pipeline import Pipeline

from runner.learners.errors import LearnerError
from runner.messages import InputError
from runner.splits.given import seed_splitter

Params = dict[str, Any]


def is_a(estimator: Any, *classes: str, exactly: bool = False) -> bool:
    """`isinstance` by full names, which imports nothing: a class that has instances is loaded.

    An engine asks for a class `exactly`, since a subclass may fit in a way of its own.
    """
    homes = (name.rpartition(".") for name in classes)
    found = (getattr(sys.modules.get(home), name, None) for home, _, name in homes)
    loaded = tuple(filter(None, found))
    return type(estimator) in loaded if exactly else isinstance(estimator, loaded)


def parts(estimator: Any) -> list[Any]:
    """The estimator and every estimator inside it."""
    inner = estimator.get_params().values()
    return [estimator, *(p for p in inner if hasattr(p, "fit") and not inspect.isclass(p))]


def final_step(estimator: Any) -> Any:
    return final_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def leaf(key: str) -> str:
    """The C of svc__C."""
    return key.rpartition("__")[2]


def parameter_names(estimator: Any) -> list[str]:
    """Those that `set_params` takes, at any depth."""
    params = estimator.get_params()
    owners = {"": estimator} | {f"{key}__": value for key, value in params.items()}
    boosters = [prefix for prefix, owner in owners.items() if is_a(owner, "lightgbm.LGBMModel")]
    return [*params, *(prefix + name for prefix in boosters for name in _lightgbm_parameters())]


def _lightgbm_parameters() -> list[str]:
    """It takes most of them as `**kwargs`, ignores a misspelt one, and has no public list."""
    from lightgbm.basic import _ConfigAliases

    return [name for names in _ConfigAliases._get_all_param_aliases().values() for name in names]


def with_params(estimator: Any, params: Params) -> Any:
    """Set parameters in place; outer ones first, since they decide which inner ones exist."""
    for key in sorted(params, key=lambda key: key.count("__")):
        present = estimator.get_params()
        if key not in present:
            check_names([key], parameter_names(estimator), type(estimator).__name__)
        estimator.set_params(**with_tuples({key: params[key]}, present))
    return estimator


def with_tuples(params: Params, present: Params) -> Params:
    """Lists become tuples where the estimator has a tuple, as in `ngram_range`."""
    return {
        key: tuple(v) if isinstance(v, list) and isinstance(present.get(key), tuple) else v
        for key, v in params.items()
    }


def check_names(names: Iterable[str], known: Collection[str], owner: str) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"{owner} has no parameter {name}. {name_hint(name, known)}")


def name_hint(name: str, known: Collection[str]) -> str:
    close = [key for key in known if leaf(key) == leaf(name)]
    close = close or difflib.get_close_matches(name, known, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(list(known)[:40])}."


def check_values(estimator: Any) -> None:
    """Ask now what scikit-learn would ask at the start of `fit`. It has no public call for that."""
    for part in parts(estimator):
        if hasattr(part, "_parameter_constraints"):
            try:
                part._validate_params()
            except ValueError as error:
                raise LearnerError(str(error)) from error


def seeded(estimator: Any, seed: int) -> Any:
    """Give the seed to every part and inner splitter that has none of its own, in place."""
    params = estimator.get_params()
    for splitter in (value for value in params.values() if hasattr(value, "get_n_splits")):
        seed_splitter(splitter, seed)
    unset = [key for key, value in params.items() if leaf(key) == "random_state" and value is None]
    return estimator.set_params(**dict.fromkeys(unset, seed)) if unset else estimator


def readable(value: Any) -> Any:
    """A parameter's value, with each object in it as a line of text that is alike in every run."""
    if isinstance(value, list | tuple):
        return [readable(item) for item in value]
    if isinstance(value, dict):
        return {key: readable(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return readable(value.tolist())
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, partial):
        return f"{readable(value.func)}({', '.join(f'{k}={v}' for k, v in value.keywords.items())})"
    if hasattr(value, "rvs") and hasattr(value, "dist"):  # one of SciPy's distributions
        arguments = [*map(str, value.args), *(f"{k}={v}" for k, v in value.kwds.items())]
        return f"{value.dist.name}({', '.join(arguments)})"
    if type(value).__repr__ is object.__repr__:
        return type(value).__name__
    return getattr(value, "__name__", None) or " ".join(repr(value).split())
