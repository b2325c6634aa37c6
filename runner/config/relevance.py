"""Which keys apply to a job, as far as its settings alone can tell."""

from collections.abc import Iterator

from runner.config.keys import Settings

Rule = Iterator[tuple[tuple[str, ...], str]]  # keys, and why they do not apply

_STRATEGIES = {
    "cv.n_splits": ("auto", "kfold", "stratified_kfold", "shuffle", "time_series"),
    "cv.repeats": ("auto", "kfold", "stratified_kfold"),
    "cv.shuffle": ("auto", "holdout", "kfold", "stratified_kfold", "time_series"),
    "cv.p": ("lpo",),
    "cv.max_splits": ("lpo",),
    "cv.gap": ("auto", "holdout", "time_series"),
    "cv.window": ("auto", "holdout", "time_series"),
    "split.validation": ("auto", "holdout", "shuffle"),
}


def idle_keys(settings: Settings) -> dict[str, str]:
    """The keys that would change nothing, each with the reason."""
    rules = (_of_the_model, _of_the_strategy, _of_the_data, _of_the_services)
    return {key: reason for rule in rules for keys, reason in rule(settings) for key in keys}


def deciding_groups(key: str) -> set[str]:
    """The groups whose option can make this key idle, here or once the data is known."""
    if key in ("k_grid", "ties"):
        return {"model"}
    if key in _STRATEGIES:
        return {"cv", "split", "dataset"}
    if key in ("split.test", "split.stratify"):
        return {"cv", "dataset"}
    group, dot, _ = key.partition(".")
    return {group} if dot else set()


def _of_the_model(settings: Settings) -> Rule:
    model = settings.get("model.estimator._target_", settings["model.name"])
    if model != "knn":
        yield ("k_grid", "ties"), f"it is for model=knn, and the model is {model}"


def _of_the_strategy(settings: Settings) -> Rule:
    strategy = chosen = settings["cv.name"]
    if strategy == "auto" and settings["split.validation"]:
        strategy, chosen = "holdout", "holdout, as a validation share is set"
    for key, served in _STRATEGIES.items():
        if strategy not in served:
            names = " or ".join(name for name in served if name != "auto")
            yield (key,), f"it is for cv={names}, and the strategy is {chosen}"


def _of_the_data(settings: Settings) -> Rule:
    if settings["dataset.test_path"]:
        yield ("split.test",), "the test rows come from dataset.test_path"
    elif not settings["dataset.path"]:
        keys = ("dataset.sep", "dataset.header", "dataset.encoding", "dataset.sheet")
        yield keys, "it is for a file, and there is no dataset.path"
    if not settings["dataset.text"]:
        yield ("preprocess.text",), "dataset.text names no column"


def _of_the_services(settings: Settings) -> Rule:
    if settings["parallel.name"] != "dask":
        yield ("parallel.address",), "it is for parallel=dask"
    if settings["tracking.name"] != "mlflow":
        keys = ("tracking.uri", "tracking.experiment", "tracking.model", "tracking.predictions")
        yield keys, "it is for tracking=mlflow"
