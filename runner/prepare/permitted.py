"""What settings may name, judged by the object that the name resolves to.

A study file is data that people pass around. It may build estimators, kernels and splitters, and
hand them functions that only compute. It may not tell a library's estimator to use a file. The
user's own modules are trusted, and so are the objects that are passed to `runner.run`.
"""

import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline, make_union

from runner.identity.sources import is_own
from runner.messages import InputError

# No public function of these modules uses a file or the network, or calls one that it is not given.
_PURE_MODULES = (
    *("sklearn.covariance", "sklearn.feature_selection", "sklearn.preprocessing"),
    *("sklearn.metrics", "sklearn.metrics.pairwise", "sklearn.utils.extmath"),
    *("numpy.fft", "numpy.linalg", "scipy.fft", "scipy.linalg", "scipy.signal", "scipy.special"),
    *("scipy.spatial.distance", "scipy.stats", "scipy.stats.mstats"),
)
# NumPy keeps `save` and `load` beside its mathematics, so these are listed. Ufuncs need not be.
_PURE_IN_NUMPY = """
    all amax amin any append argmax argmin argsort around array asarray ascontiguousarray astype
    atleast_2d average clip column_stack concatenate copy count_nonzero cumprod cumsum delete diff
    digitize dot expand_dims flip gradient hstack inner interp max mean median min nan_to_num nanmax
    nanmean nanmedian nanmin nanstd nansum nanvar pad percentile prod ptp quantile ravel real repeat
    reshape roll round sinc sort squeeze std sum take tile transpose var where
"""
# Parameters whose text is a file or a host. The last are LightGBM's.
_NAMES_A_PLACE = re.compile(
    r"(.*_)?(path|file|filename|fname|dir|directory|folder|url|uri)|memory"
    r"|fs|forced_splits|machines|machine_list|mlist|nodes|workers"
)


def may_import(name: str) -> bool:
    """To import a module is to run it, and some of Python's own act at once, as programs do."""
    parts = re.split(r"[.:]", name)
    if parts[0] == "__main__":  # running already
        parts = parts[1:]
    elif parts[0] in sys.stdlib_module_names:
        return False
    return not any(part.startswith("__") for part in parts)


def is_builder(target: Any) -> bool:
    """Whether calling it makes an estimator, a kernel or a splitter."""
    if inspect.isclass(target):
        methods = set(dir(target))
        return {"get_params", "set_params"} <= methods or {"get_n_splits", "split"} <= methods
    imbalanced = getattr(sys.modules.get("imblearn.pipeline"), "make_pipeline", make_pipeline)
    return any(target is maker for maker in (make_pipeline, make_union, imbalanced))


def is_pure(target: Any) -> bool:
    """Whether it is a function of scikit-learn, NumPy or SciPy that only computes."""
    if inspect.isclass(target):
        return is_builder(target) or issubclass(target, np.number | np.bool_)
    if isinstance(target, np.ufunc):
        return True
    name = str(getattr(target, "__name__", ""))
    homes = [sys.modules[module] for module in _PURE_MODULES if module in sys.modules]
    homes = [home for home in homes if name in getattr(home, "__all__", vars(home))]
    homes += [np] * (name in _PURE_IN_NUMPY.split())
    is_theirs = str(getattr(target, "__module__", "")).startswith(("sklearn", "numpy", "scipy"))
    return is_theirs and any(getattr(home, name, None) is target for home in homes)


def is_scorer(target: Any) -> bool:
    """The user's own function, or a library's that takes what a metric or a scorer takes."""
    while isinstance(target, partial):
        target = target.func
    if inspect.isclass(target) or not callable(target):
        return False
    if is_own(getattr(target, "__module__", None)) or is_pure(target):
        return True
    with suppress(TypeError, ValueError):  # it has no signature
        names = [name.lower() for name in inspect.signature(target).parameters]
        return names[:1] == ["y_true"] or names[:2] == ["estimator", "x"]
    return False


def refuse_places(estimators: Any, passed: Any) -> None:
    """Refuse a file or a host among the estimators' parameters, unless it came with `passed`."""
    for key, place in sorted(set(_places(estimators)) - set(_places(passed))):
        raise InputError(
            f"{key}={place} would have an estimator use a file or a host, which settings may not "
            "ask for. Leave it out, or build the estimator in Python and pass it to runner.run."
        )


def _places(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        if _NAMES_A_PLACE.fullmatch(key) or (key, value) == ("input", "filename"):
            yield key, value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _places(item, key)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _places(item, str(name).rpartition("__")[2])
    elif isinstance(value, partial):
        yield from _places([value.args, value.keywords])
    elif hasattr(value, "get_params") and not inspect.isclass(value):
        params = value.get_params(deep=False)
        yield from _places([*params.values()] if is_own(type(value).__module__) else params)
