"""The candidates of a job: one estimator and the points of its grid."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from runner.config.schema import JobConfig, PreprocessConfig, Recipe
from runner.data.dataset import Dataset
from runner.learners.estimators import build, check_values, parts, seeded, with_params
from runner.learners.suitability import (
    CALIBRATION_FOLDS,
    check_classes,
    check_distances,
    check_estimator,
)
from runner.messages import InputError, Notice
from runner.splits.plan import Plan

MAX_CANDIDATES = 10_000
MAX_PREDICTION_BYTES = 8 * 2**30
AUTO_K = range(1, 50, 2)

_FAST_METRICS = ("euclidean", "l2", "manhattan", "l1", "cityblock", "minkowski", "cosine")
_FAST_AXES = {"n_neighbors", "weights", "metric", "p"}
_SEARCH_SETTINGS = {"_target_", "algorithm", "leaf_size", "n_jobs"}  # change no neighbour
_PROBABILITY_METRICS = ("log_loss", "brier", "_ovr", "_ovo")


@dataclass(frozen=True, eq=False)
class Grid:
    name: str
    estimator: Any  # unfitted, with the fixed parameters
    params: tuple[dict[str, Any], ...]  # each candidate's, as the settings spell them
    simplicity: np.ndarray  # larger is simpler
    fast_knn: bool
    counts: bool  # the model wants word counts, not tf-idf
    class_scores: bool  # the metrics need more than the predicted class
    notices: tuple[Notice, ...]
    calibrated: bool  # probabilities come from calibrating decision values
    preprocess: PreprocessConfig  # the job's, unless the model cannot take what it gives

    def __len__(self) -> int:
        return len(self.params)

    @property
    def names(self) -> tuple[str, ...]:
        """Those of the job's models."""
        return (self.name,)

    @property
    def models(self) -> np.ndarray:
        """Each candidate's model, as a position in `names`."""
        return np.zeros(len(self), int)

    def candidate(self, number: int) -> Any:
        """A new, unfitted estimator."""
        estimator = with_params(clone(self.estimator), self._built(number))
        if not self.calibrated:
            return estimator
        from sklearn.calibration import CalibratedClassifierCV

        return CalibratedClassifierCV(estimator, cv=CALIBRATION_FOLDS, ensemble=False)

    def _built(self, number: int) -> dict[str, Any]:
        return {key: build(value) for key, value in self.params[number].items()}

    def label(self, number: int) -> str:
        settings = ", ".join(f"{key}={value}" for key, value in self.params[number].items())
        return f"{self.name} ({settings})" if settings else self.name


def make_grid(experiment: JobConfig, dataset: Dataset, plan: Plan, class_scores: bool) -> Grid:
    recipe = recipe_for(experiment, dataset)
    estimator = _estimator(recipe, experiment.seed)
    name = type(estimator).__name__
    axes = _with_checked_k(experiment, recipe, estimator, plan)
    params = _candidates(estimator, axes)
    check_estimator(estimator, dataset, class_scores)
    calibrated = class_scores and _needs_calibration(experiment, estimator)
    preprocess = _preprocess(experiment.preprocess, estimator, dataset)
    grid = Grid(
        name=name if "_target_" in experiment.model.estimator else experiment.model.name,
        estimator=estimator,
        params=params,
        simplicity=_simplicity(params, experiment.model.simpler),
        fast_knn=is_fast_knn(experiment, recipe),
        counts=any(type(part).__name__.endswith("NB") for part in parts(estimator)),
        class_scores=class_scores,
        notices=tuple(_notices(name, calibrated, preprocess != experiment.preprocess)),
        calibrated=calibrated,
        preprocess=preprocess,
    )
    _check_memory(grid, dataset, plan)
    check_classes(dataset, plan, name if calibrated else None)
    check_distances(_searchers(grid), dataset)
    return grid


def recipe_for(experiment: JobConfig, dataset: Dataset) -> Recipe:
    """The model's recipe for this job, with the user's parameters and axes laid over it."""
    model = experiment.model
    base = _built_in(experiment, dataset)
    if both := sorted(model.estimator.keys() & model.grid.keys()):
        raise InputError(f"{both[0]} is in both model.estimator and model.grid. Keep one of them.")
    fixed = base.estimator | model.estimator
    axes = {key: axis for key, axis in base.grid.items() if key not in model.estimator} | model.grid
    if model.is_knn:
        given = [fixed.pop("n_neighbors")] if "n_neighbors" in fixed else None
        given = axes.pop("n_neighbors", given)
        if given and experiment.k_grid:
            raise InputError("K is set by both k_grid and n_neighbors. Keep k_grid.")
        axes["n_neighbors"] = list(given or experiment.k_grid or AUTO_K)  # last: varies fastest
    return Recipe(estimator=fixed, grid=axes)


def _built_in(experiment: JobConfig, dataset: Dataset) -> Recipe:
    model = experiment.model
    if "_target_" in model.estimator:
        return Recipe(estimator={}, grid={})
    if dataset.task not in model.recipes:
        raise InputError(
            f"model={model.name} does not do {dataset.task}, which is the task for "
            f"{dataset.target}. Choose another model, such as model=linear, or set dataset.task."
        )
    for_text = dataset.has_text and dataset.task == "classification" and "text" in model.recipes
    return model.recipes["text" if for_text else dataset.task]


def values_of(recipe: Recipe, key: str, default: Any) -> list[Any]:
    """Every value that a parameter takes in the job."""
    return recipe.grid.get(key, [recipe.estimator.get(key, default)])


def is_fast_knn(experiment: JobConfig, recipe: Recipe) -> bool:
    return (
        experiment.model.is_knn
        and experiment.engine == "auto"
        and recipe.grid.keys() <= _FAST_AXES
        and recipe.estimator.keys() <= _FAST_AXES | _SEARCH_SETTINGS
        and all(w in ("uniform", "distance") for w in values_of(recipe, "weights", "uniform"))
        and all(metric in _FAST_METRICS for metric in values_of(recipe, "metric", "minkowski"))
        and all(isinstance(p, int | float) and 1 <= p < math.inf for p in values_of(recipe, "p", 2))
    )


def _estimator(recipe: Recipe, seed: int) -> Any:
    estimator = build(recipe.estimator)
    check_values(estimator)
    if not hasattr(estimator, "predict"):
        raise InputError(
            f"{type(estimator).__name__} cannot predict. model.estimator must be a classifier or "
            "a regressor, or a pipeline that ends in one."
        )
    return seeded(estimator, seed)


def _with_checked_k(
    experiment: JobConfig, recipe: Recipe, estimator: Any, plan: Plan
) -> dict[str, list[Any]]:
    limit = int(plan.splits.train_sizes.min()) - (plan.leave_p or 1) + 1
    model, axes = experiment.model, dict(recipe.grid)
    if model.is_knn and not (experiment.k_grid or "n_neighbors" in model.grid | model.estimator):
        axes["n_neighbors"] = [k for k in AUTO_K if k <= limit]
    settings = {key: [value] for key, value in estimator.get_params().items()} | axes
    for key in (key for key in settings if key.split("__")[-1] == "n_neighbors"):
        largest = max((k for k in settings[key] if isinstance(k, int)), default=0)
        if largest > limit:
            name = "k_grid" if model.is_knn else key
            cure = f"k_grid=1..{limit}" if model.is_knn else str(limit)
            raise InputError(
                f"{name} goes up to {largest}, but the smallest training fold has {limit} rows. "
                f"Use {cure} or fewer."
            )
    return axes


def _candidates(estimator: Any, axes: dict[str, list[Any]]) -> tuple[dict[str, Any], ...]:
    count = math.prod(len(axis) for axis in axes.values())
    if not 0 < count <= MAX_CANDIDATES:
        sizes = " x ".join(f"{len(axis):,} {key}" for key, axis in axes.items())
        raise InputError(
            f"The grid has {count:,} candidates ({sizes}). Use from 1 to {MAX_CANDIDATES:,}."
        )
    first = {key: build(axis[0]) for key, axis in axes.items()}
    probe = with_params(clone(estimator), first)
    for key, axis in axes.items():
        plain_k = key == "n_neighbors" and all(type(k) is int and k > 0 for k in axis)
        for value in axis[:1] if plain_k else reversed(axis):  # ends on the first value again
            check_values(with_params(probe, {key: build(value)}))
    points = itertools.product(*axes.values())
    return tuple(dict(zip(axes, point, strict=True)) for point in points)


def _searchers(grid: Grid) -> Iterator[Any]:
    """A kNN estimator for each distance of the grid that may not suit every table."""
    if not type(grid.estimator).__name__.startswith("KNeighbors"):
        return
    distances = ([point.get(key) for key in ("metric", "p", "algorithm")] for point in grid.params)
    for number in {repr(distance): n for n, distance in enumerate(distances)}.values():
        searcher = grid.candidate(number)
        if (searcher.metric, searcher.p) != ("minkowski", 2) and not searcher.metric_params:
            yield searcher


def _needs_calibration(experiment: JobConfig, estimator: Any) -> bool:
    wanted = any(word in name for name in experiment.scoring for word in _PROBABILITY_METRICS)
    return wanted and not hasattr(estimator, "predict_proba")


def _preprocess(preprocess: PreprocessConfig, estimator: Any, dataset: Dataset) -> PreprocessConfig:
    """Centring would break a model of counts, such as naive Bayes for text."""
    if not (get_tags(estimator).input_tags.positive_only and dataset.numbers.size):
        return preprocess
    if preprocess.name == "none" and not (dataset.numbers < 0).any():
        return preprocess
    return preprocess.model_copy(update={"name": "minmax"})


def _notices(name: str, calibrated: bool, rescaled: bool) -> Iterator[Notice]:
    if calibrated:
        yield Notice(
            "calibrated",
            f"{name} has no probabilities, so each fit is calibrated on {CALIBRATION_FOLDS} folds "
            "of its own training rows. Every score is that of the calibrated model.",
        )
    if rescaled:
        message = f"{name} takes no negative numbers, so the number columns are min-max scaled."
        yield Notice("rescaled", message)


def _simplicity(params: tuple[dict[str, Any], ...], simpler: dict[str, Any]) -> np.ndarray:
    """Ranks by the parameters that `simpler` names, the first of them deciding first."""
    columns = [
        [_magnitude(point[key]) * (1 if direction == "higher" else -1) for point in params]
        for name, direction in simpler.items()
        for key in params[0]
        if name in (key, key.split("__")[-1])
    ]
    if not columns:
        return np.zeros(len(params), dtype=int)
    return np.unique(np.array(columns).T, axis=0, return_inverse=True)[1].ravel()


def _magnitude(value: Any) -> float:
    """None means no bound, as in `max_depth`. Words have no order."""
    return math.inf if value is None else float(value) if isinstance(value, Real) else 0.0


def _check_memory(grid: Grid, dataset: Dataset, plan: Plan) -> None:
    pairs = len(plan.splits.pair_rows)
    each = 8 if dataset.classes is None else np.min_scalar_type(len(dataset.classes)).itemsize
    if dataset.classes is not None and grid.class_scores and not grid.fast_knn:
        each += 8 * len(dataset.classes)
    if (size := pairs * len(grid) * each) > MAX_PREDICTION_BYTES:
        raise InputError(
            f"{len(grid):,} candidates x {pairs:,} held-out rows make {size / 2**30:,.0f} GB of "
            f"predictions; the limit is {MAX_PREDICTION_BYTES // 2**30} GB. Use fewer candidates "
            "or repeats, or cv=holdout."
        )
