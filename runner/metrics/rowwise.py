"""Metrics that rest on one number a row, summed for all folds and candidates in one pass."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csc_array

from runner.engines.predictions import ClassScores
from runner.metrics.fold_scores import FoldScores
from runner.metrics.held_out import HeldOut

BLOCK_CELLS = 1 << 19  # keeps the temporaries in the cache, whatever the size of the job

# With normal errors and m rows a fold, the mean of the folds' RMSE is low by 1/(4m), and that of
# 1 - R2 is high by up to 3/(m - 3). Smaller folds than these are pooled.
MIN_ROWS_FOR_RMSE = 8
MIN_ROWS_FOR_R2 = 15

# (truth as a column, predictions) -> a number for each row and candidate
Term = Callable[[np.ndarray, np.ndarray], np.ndarray]


def hit(y: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values == y.astype(np.promote_types(values.dtype, np.min_scalar_type(y.max())))


def miss(y: np.ndarray, values: np.ndarray) -> np.ndarray:
    return ~hit(y, values)


def squared_error(y: np.ndarray, values: np.ndarray) -> np.ndarray:
    errors = values - y
    return np.square(errors, out=errors)


def absolute_error(y: np.ndarray, values: np.ndarray) -> np.ndarray:
    errors = values - y
    return np.abs(errors, out=errors)


def relative_error(y: np.ndarray, values: np.ndarray) -> np.ndarray:
    return absolute_error(y, values) / np.abs(y)


def as_given(y: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values


def complement(y: np.ndarray, values: np.ndarray) -> np.ndarray:
    return 1 - values


def mean(term: Term, held: HeldOut, values: np.ndarray) -> FoldScores:
    weights = np.repeat(held.weights / held.sizes, held.sizes)
    folds, by_cluster = _sums(term, held, values, weights)
    folds /= held.sizes[:, None]
    means = held.average(folds)
    influence = by_cluster - np.outer(np.bincount(held.clusters.codes, weights), means)
    everywhere = np.ones(len(folds), bool)
    deviations = held.deviations(folds, means)
    return _scores(held, everywhere, folds, means, not held.even, influence, deviations)


def root_mean(term: Term, held: HeldOut, values: np.ndarray) -> FoldScores:
    rows = len(held.y)
    sums, by_cluster = _sums(term, held, values, np.full(rows, 1 / rows))
    square = sums.sum(axis=0) / rows
    root = np.sqrt(square)
    slope = 1 / np.where(root, 2 * root, 1)
    influence = (by_cluster - np.outer(held.clusters.shares, square)) * slope
    defined = held.complete | (len(sums) == 1)  # the root of one squared error is no RMSE
    folds = np.sqrt(sums[defined] / held.sizes[defined, None])
    if held.can_average(rows, MIN_ROWS_FOR_RMSE) and defined.all():
        means = folds.mean(axis=0)
        return _scores(
            held,
            defined,
            folds,
            means,
            False,
            influence,
            held.deviations(folds, means),
            means - root,
        )
    deviations = held.pooled_deviations(sums) * slope / rows
    return _scores(held, defined, folds, root, True, influence, deviations)


def explained(term: Term, held: HeldOut, values: np.ndarray) -> FoldScores:
    """R2: one less the squared error's share of the spread, each fold about its own mean."""
    starts = np.cumsum(held.sizes) - held.sizes
    defined = np.maximum.reduceat(held.y, starts) > np.minimum.reduceat(held.y, starts)
    spread = (held.y - (np.bincount(held.split, held.y) / held.sizes)[held.split]) ** 2
    totals = np.bincount(held.split, spread)
    # The test period is scored about its own mean. Pooled periods would get credit for a trend.
    in_time = held.clusters.moments is not None
    pooled = not (defined.all() and held.can_average(len(held.y), MIN_ROWS_FOR_R2, in_time))
    overall = (held.y - held.y.mean()) ** 2
    scale = 1 / overall.sum() if np.ptp(held.y) else np.nan
    if pooled:
        spread, weights = overall, np.full(len(overall), scale)
    else:
        weights = (held.weights / totals)[held.split]
    sums, by_cluster = _sums(term, held, values, weights)
    folds = 1 - sums[defined] / totals[defined, None]
    whole = 1 - sums.sum(axis=0) * scale
    means = whole if pooled else held.average(folds)
    influence = np.outer(np.bincount(held.clusters.codes, spread * weights), 1 - means) - by_cluster
    if pooled:
        by_split = np.outer(np.bincount(held.split, spread), 1 - means) - sums
        deviations = held.pooled_deviations(by_split) * scale
    else:
        deviations = held.deviations(folds, means)
    bias = 0 if in_time else means - whole
    return _scores(held, defined, folds, means, pooled, influence, deviations, bias)


def cost(fn: float, fp: float, held: HeldOut, values: np.ndarray) -> FoldScores:
    def price(y: np.ndarray, values: np.ndarray) -> np.ndarray:
        return miss(y, values) * np.where(y == held.positive, float(fn), float(fp))

    return mean(price, held, values)


def log_loss(held: HeldOut, scores: ClassScores) -> FoldScores:
    tiny = np.finfo(float).eps  # as scikit-learn clips
    losses = -np.log(np.clip(_chance_of_truth(held, scores), tiny, 1 - tiny))
    return mean(as_given, held, losses[:, None])


def brier(held: HeldOut, scores: ClassScores) -> FoldScores:
    truth = _chance_of_truth(held, scores)
    if held.n_classes == 2:
        return mean(as_given, held, (1 - truth[:, None]) ** 2)
    assert scores.total is not None
    squares = np.einsum("ij,ij->i", scores.votes, scores.votes, dtype=float)
    losses = squares / np.square(scores.total, dtype=float) - 2 * truth + 1
    return mean(as_given, held, np.maximum(losses, 0)[:, None])


def _chance_of_truth(held: HeldOut, scores: ClassScores) -> np.ndarray:
    assert scores.total is not None
    return np.divide(scores.votes[np.arange(len(held.y)), held.y], scores.total, dtype=float)


def _scores(
    held: HeldOut,
    defined: np.ndarray,
    folds: np.ndarray,
    means: np.ndarray,
    pooled: bool,
    influence: np.ndarray,
    deviations: np.ndarray,
    bias: np.ndarray | float = 0,
) -> FoldScores:
    each = np.ones(len(means), bool)
    trials = each * float(held.clusters.rows)
    return FoldScores(
        defined, folds, means, each & pooled, influence, deviations, trials, each * bias
    )


def _sums(
    term: Term, held: HeldOut, values: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The term's plain sums by split, and its weighted sums by cluster."""
    by_split = np.zeros((len(held.sizes), values.shape[1]))
    by_cluster = np.zeros((len(held.clusters), values.shape[1]))
    step = max(BLOCK_CELLS // values.shape[1], 2 * len(held.clusters))
    for start in range(0, len(values), step):
        block = slice(start, start + step)
        terms = term(held.y[block, None], values[block])
        terms = terms.astype(np.float32 if terms.dtype == bool else float, copy=False)
        split = held.split[block]
        by_split[split[0] : split[-1] + 1] += _sum_by(split - split[0], np.ones(len(split)), terms)
        sums = _sum_by(held.clusters.codes[block], weights[block], terms)
        by_cluster[: len(sums)] += sums
    return by_split, by_cluster


def _sum_by(codes: np.ndarray, weights: np.ndarray, terms: np.ndarray) -> np.ndarray:
    if terms.shape[1] == 1:
        return np.bincount(codes, weights * terms[:, 0])[:, None]
    columns = np.arange(len(codes) + 1, dtype=codes.dtype)
    return csc_array((weights.astype(terms.dtype), codes, columns)) @ terms
