"""Which learners the kNN engine takes, and their candidates by the distance that they search in."""

import math
from collections import defaultdict
from numbers import Real
from typing import NamedTuple

from runner.engines.knn.spaces import Distance
from runner.learners.estimators import Params, is_a
from runner.learners.learner import Learner

_ESTIMATORS = ("sklearn.neighbors.KNeighborsClassifier", "sklearn.neighbors.KNeighborsRegressor")
_DISTANCES = {
    **dict.fromkeys(("euclidean", "l2"), Distance(2.0)),
    **dict.fromkeys(("manhattan", "cityblock", "l1"), Distance(1.0)),
    "cosine": Distance(2.0, cosine=True),
}


class Candidate(NamedTuple):
    number: int
    k: int
    weighted: bool


def can_search(learner: Learner) -> bool:
    return is_a(learner.estimator, *_ESTIMATORS, exactly=True) and all(
        _distance(params) and params["weights"] in ("uniform", "distance")
        for params in learner.settings
    )


def by_distance(learner: Learner) -> dict[Distance, list[Candidate]]:
    groups = defaultdict(list)
    for number, params in enumerate(learner.settings):
        distance = _distance(params)
        assert distance is not None
        weighted = params["weights"] == "distance"
        groups[distance].append(Candidate(number, params["n_neighbors"], weighted))
    return groups


def _distance(params: Params) -> Distance | None:
    metric, p = params["metric"], params["p"]
    if params["metric_params"] or not isinstance(metric, str):
        return None
    if metric == "minkowski" and isinstance(p, Real) and 1 <= float(p) < math.inf:
        return Distance(float(p))
    return _DISTANCES.get(metric)
