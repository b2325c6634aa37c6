"""Whether a job is worth the engine, and worth loading the compiler."""

import numpy as np

from runner.data.dataset import Dataset
from runner.data.limits import MAX_CATEGORIES
from runner.engines.knn import kernels
from runner.engines.knn.candidates import by_distance
from runner.engines.knn.pairs import Pairs
from runner.engines.knn.spaces import Distance
from runner.engines.problem import Problem

# NumPy's nanoseconds, as timed on Gaussian tables of 2,000 to 8,000 rows.
_RANKED_NS, _RANKED_COLUMN_NS = 200, 8  # for a row that is ranked, and for each of its columns
_SPARE_ROWS = 16  # ranked beyond K
_SEARCHED_NS = 2  # for a distance in a search
_SEARCHED_COLUMN_NS = {1.0: 0.5, 2.0: 0.03}  # and for each of its columns, by p
_POWER_NS = 20  # for any other p

_FAST_POWERS = (1, 2, 3)  # the others take a library call for each column, as in scikit-learn
_SHARING_SPLITS = 4  # with fewer, one search for all of them saves next to nothing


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
