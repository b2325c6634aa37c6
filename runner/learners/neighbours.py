"""What scikit-learn's neighbour search needs in order to give fair and true neighbours."""

from typing import Any

import numpy as np
from scipy import sparse

from runner.data.dataset import Dataset
from runner.learners.learner import Learner
from runner.splits.rows import Rows

# Brute force takes distances from squared norms, which loses this ratio, squared, of 1e16.
_SAFE_NORM_TO_SPREAD = 1e5


def tie_order(learner: Learner, dataset: Dataset, rows: Rows) -> np.ndarray:
    """The numbers of `rows`, in the order in which they win at equal distance."""
    if learner.ties == "first":
        return np.argsort(dataset.source_rows[rows.positions])
    if learner.ties == "estimator":
        return np.arange(len(rows))
    # Under "share" the order matters only to a search deeper inside an estimator, which must not
    # favour the first class of a sorted file either.
    seed = learner.seed if learner.ties == "random" else 0
    # Not the splitters' generator, whose first permutation is the folds themselves.
    return np.random.default_rng([seed, 1]).permutation(len(rows))


def in_order(rows: np.ndarray, order: np.ndarray) -> np.ndarray:
    """scikit-learn gives equal distances to the earlier row, so it gets them in tie order."""
    chosen = np.zeros(len(order), dtype=bool)
    chosen[rows] = True
    return order[chosen[order]]


def keep_distances_exact(estimator: Any, table: Any) -> None:
    if sparse.issparse(table) and hasattr(estimator, "kneighbors"):
        table.sort_indices()  # its Manhattan distance takes that for granted
    elif _searches_by_norms(estimator) and _norms_dwarf_spread(table):
        estimator.set_params(algorithm="kd_tree")


def _searches_by_norms(estimator: Any) -> bool:
    if not hasattr(estimator, "kneighbors") or getattr(estimator, "algorithm", None) != "auto":
        return False
    metric = estimator.metric
    return metric in ("euclidean", "l2") or (metric == "minkowski" and estimator.p == 2)


def _norms_dwarf_spread(table: Any) -> bool:
    table = np.asarray(table)
    if table.dtype.kind not in "fiu":  # sparse, or not for a search to take
        return False
    low, high = np.min(table, axis=0), np.max(table, axis=0)
    spread = (high - low)[high > low]
    return len(spread) > 0 and max(high.max(), -low.min()) > _SAFE_NORM_TO_SPREAD * spread.min()
