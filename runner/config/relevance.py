"""Which keys apply to a job: as far as its settings tell, and again once its strategy is known."""

from collections.abc import Collection, Iterator
from typing import Any

from runner.config.keys import Settings
from runner.config.models import target_of
from runner.config.passed import as_entry
from runner.config.presets import defaults
from runner.config.schema import JobConfig
from runner.messages import InputError, Notice

Idle = Iterator[tuple[Collection[str], str]]  # keys, and why they do not apply

_FOLDS = ("kfold", "stratified_kfold")
_COSTS = ("cost.fn", "cost.fp")
_FORWARD_HOLDOUT = "holdout in time"
_SERVED = {  # the strategies that each key is for
    "cv.n_splits": (*_FOLDS, "shuffle", "time_series"),
    "cv.repeats": _FOLDS,
    "cv.shuffle": (*_FOLDS, _FORWARD_HOLDOUT, "time_series"),
    "cv.p": ("lpo",),
    "cv.max_splits": ("lpo",),
    "cv.gap": (_FORWARD_HOLDOUT, "time_series"),
    "cv.window": (_FORWARD_HOLDOUT, "time_series"),
    "split.validation": ("holdout", _FORWARD_HOLDOUT, "shuffle"),
}
_MAY_BECOME = {
    "auto": (*_FOLDS, "holdout", _FORWARD_HOLDOUT, "time_series"),
    "holdout": ("holdout", _FORWARD_HOLDOUT),
}


def idle_keys(settings: Settings) -> dict[str, str]:
    """The keys that would change nothing, each with the reason."""
    rules = (_of_the_models, _of_the_strategy, _of_the_data, _of_the_metrics, _of_the_services)
    return {key: reason for rule in rules for keys, reason in rule(settings) for key in keys}


def set_aside_under(config: JobConfig, strategy: str, forward: bool) -> tuple[Notice, ...]:
    """For the keys that only the data could rule out. One that was typed is refused."""
    chosen = f"cv={strategy}" + (", which cv=auto chose" if config.cv.name == "auto" else "")
    exact = _FORWARD_HOLDOUT if strategy == "holdout" and forward else strategy
    values = {f"cv.{key}": value for key, value in config.cv}
    keys = [key for key in _unserved([exact]) if key in values and values[key] != defaults()[key]]
    for key in (key for key in keys if key in config.typed):
        cure = "declare dataset.time" if key in ("cv.gap", "cv.window") else "name another cv"
        raise InputError(f"{key} does not apply to {chosen}. Leave it out, or {cure}.")
    return tuple(Notice("set_aside", f"{key} is set aside under {chosen}.") for key in keys)


def deciding_groups(key: str) -> set[str]:
    """The groups whose option can make this key idle, here or once the data is known."""
    if key in ("k_grid", "ties"):
        return {"model"}
    if key in _COSTS:
        return {"scoring"}
    if key in _SERVED:
        return {"cv", "split", "dataset"}
    if key in ("split.test", "split.stratify"):
        return {"cv", "dataset"}
    group, dot, _ = key.partition(".")
    return {group} if dot else set()


def _of_the_models(settings: Settings) -> Idle:
    own = settings.get("model.estimator._target_")
    listed = settings.get("model.members") or settings["model.name"]
    entries = listed if isinstance(listed, list | tuple) else [listed]
    names = [None] if own else [_built_in_name(entry) for entry in entries]
    if not {"knn", "all"} & set(names):
        model = getattr(own, "description", own) or ",".join(name or "your own" for name in names)
        keys = ("k_grid",) if None in names else ("k_grid", "ties")  # one's own may be a kNN too
        yield keys, f"it is for model=knn, and the model is {model}"


def _built_in_name(entry: Any) -> str | None:
    return None if target_of(entry) else str(as_entry(entry).get("name")).lower()


def _unserved(strategies: Collection[str]) -> list[str]:
    return [key for key, served in _SERVED.items() if not set(served) & set(strategies)]


def _of_the_strategy(settings: Settings) -> Idle:
    strategy = chosen = settings["cv.name"]
    given = (key for key, value in settings.items() if value is not None)
    own = [key for key in given if key.startswith(("cv.column", "cv.splitter"))]
    if own and strategy != "auto":
        yield own, f"it takes the place of a strategy, and cv={strategy} names one"
    elif own:
        strategy, chosen = "given", "that of your own splits"
    elif strategy == "auto" and settings["split.validation"]:
        strategy, chosen = "holdout", "holdout, as a validation share is set"
    for key in _unserved(_MAY_BECOME.get(strategy, [strategy])):
        names = " or ".join(dict.fromkeys(name.split()[0] for name in _SERVED[key]))
        yield (key,), f"it is for cv={names}, and the strategy is {chosen}"


def _of_the_data(settings: Settings) -> Idle:
    if settings["dataset.test_path"]:
        yield ("split.test",), "the test rows come from dataset.test_path"
    elif not settings["dataset.path"]:
        keys = ("dataset.sep", "dataset.header", "dataset.encoding", "dataset.sheet")
        yield keys, "it is for a file, and there is no dataset.path"
    if not settings["dataset.text"]:
        yield ("preprocess.text",), "dataset.text names no column"


def _of_the_metrics(settings: Settings) -> Idle:
    if "cost" not in settings["scoring"]:
        yield _COSTS, "it is for scoring=cost"


def _of_the_services(settings: Settings) -> Idle:
    if settings["parallel.name"] != "dask":
        yield ("parallel.address",), "it is for parallel=dask"
    if settings["tracking.name"] != "mlflow":
        keys = [key for key in settings if key.startswith("tracking.") and key != "tracking.name"]
        yield keys, "it is for tracking=mlflow"
