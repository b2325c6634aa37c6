"""Which learners the kNN engine takes, their candidates by distance, and what those cost."""

import math
from collections import defaultdict
from numbers import Real
from typing import NamedTuple

import numpy as np

from runner.data.dataset import Dataset
from runner.data.limits import MAX_CATEGORIES
from runner.engines.knn import kernels
from runner.engines.knn.pairs import Pairs
from runner.engines.knn.spaces import Distance
from runner.engines.problem import Problem
from runner.learners.estimators import Params, is_a
from runner.learners.learner import Learner

_ESTIMATORS = ("sklearn.neighbors.KNeighborsClassifier", "sklearn.neighbors.KNeighborsRegressor")
_DISTANCES = {
    **dict.fromkeys(("euclidean", "l2"), Distance(2.0)),
    **dict.fromkeys(("manhattan", "cityblock", "l1"), Distance(1.0)),
    "cosine": Distance(2.0, cosine=True),
}

# NumPy's nanoseconds, as timed on Gaussian tables of 2,000 to 8,000 rows.
_RANKED_NS, _RANKED_COLUMN_NS = 200, 8  # for a row that is ranked, and for each of its columns
_SPARE_ROWS = 16  # ranked beyond K
_SEARCHED_NS = 2  # for a distance in a search
_SEARCHED_COLUMN_NS = {1.0: 0.5, 2.0: 0.03}  # and for each of its columns, by p
_POWER_NS = 20  # for any other p

_FAST_POWERS = (1, 2, 3)  # the others take a library call for each column, as in scikit-learn
_SHARING_SPLITS = 8  # with fewer, one search for all saved nothing on 30,000 x 2


class Candidate(NamedTuple):
    weighted: bool
    k: int
    number: int


def can_search(learner: Learner, dataset: Dataset) -> bool:
    if not is_a(learner.estimator, *_ESTIMATORS, exactly=True):
        return False
    if learner.ties == "estimator" and (dataset.has_text or dataset.categories.size):
        return False  # scikit-learn's rounding is bounded for numbers only
    return all(
        (distance := _distance(params))
        and (distance.p in (1, 2) or not dataset.has_text)  # as scikit-learn, on sparse rows
        and params["weights"] in ("uniform", "distance")
        for params in learner.settings
    )


def beats_refitting(problem: Problem) -> bool:
    """It does unless the distance is slow, and neither candidates nor splits share a search."""
    splits = problem.plan.splits
    if problem.plan.leave_p or (splits.spans is None and len(splits) >= _SHARING_SPLITS):
        return True
    groups = by_distance(problem.learner).items()
    return any(distance.p in _FAST_POWERS or len(own) > 1 for distance, own in groups)


def should_compile(dataset: Dataset, pairs: Pairs, ks: dict[Distance, int]) -> bool:
    """For searches under these distances, each for so many neighbours."""
    rounds, rows = pairs.splits.folds.shape
    levels = np.minimum(dataset.categories.max(axis=0) + 1, MAX_CATEGORIES).sum()
    columns = 0 if dataset.has_text else dataset.numbers.shape[1] + levels
    nanoseconds = 0.0
    for distance, k in ks.items():
        each = _SEARCHED_NS + columns * _SEARCHED_COLUMN_NS.get(distance.p, _POWER_NS)
        nanoseconds += 0 if dataset.has_text else rows * each / rounds
        nanoseconds += (k + _SPARE_ROWS) * (_RANKED_NS + _RANKED_COLUMN_NS * columns)
    return kernels.worth_compiling(len(pairs) * nanoseconds * 1e-9)


def by_distance(learner: Learner) -> dict[Distance, list[Candidate]]:
    groups = defaultdict(list)
    for number, params in enumerate(learner.settings):
        distance = _distance(params)
        assert distance is not None
        weighted = params["weights"] == "distance"
        groups[distance].append(Candidate(weighted, params["n_neighbors"], number))
    return {distance: sorted(own) for distance, own in groups.items()}


def _distance(params: Params) -> Distance | None:
    metric, p = params["metric"], params["p"]
    if params["metric_params"] or not isinstance(metric, str):
        return None
    if metric == "minkowski" and isinstance(p, Real) and 1 <= float(p) < math.inf:
        return Distance(float(p))
    return _DISTANCES.get(metric)
