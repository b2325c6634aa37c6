"""Metrics that rest on one number a row, summed for all folds and candidates in one pass."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import csc_array
from sklearn.utils import gen_batches

from runner.engines.predictions import ClassScores
from runner.metrics.fold_scores import FoldScores, Sums
from runner.metrics.held_out import MANY_CLUSTERS, HeldOut

BLOCK_CELLS = 1 << 19  # keeps the temporaries in the cache, whatever the size of the job

# With normal errors and m rows a fold, the mean of the folds' RMSE is low by 1/(4m), and that of
# 1 - R2 is high by up to 3/(m - 3). Smaller folds than these are pooled.
MIN_ROWS_FOR_RMSE = 8
MIN_ROWS_FOR_R2 = 15

# (truth as a column, predictions) -> a number for each row and candidate
Term = Callable[[np.ndarray, np.ndarray], np.ndarray]


def hit(y: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values == _narrowed(y, values)


def error_sign(y: np.ndarray, values: np.ndarray) -> np.ndarray:
    y = _narrowed(y, values)
    return (values > y).view(np.int8) - (values < y)


def _narrowed(y: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Class codes compare several times quicker in the narrow type of the predictions."""
    return y.astype(np.promote_types(values.dtype, np.min_scalar_type(y.max())))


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
    influence = Sums(None, by_cluster - np.outer(np.bincount(held.clusters.codes, weights), means))
    scores = FoldScores.of(held, folds, means, True, influence, defined=held.sizes > 0)
    return replace(scores, pooled=np.full(len(means), not held.even))  # folds count by their rows


def root_mean(term: Term, held: HeldOut, values: np.ndarray) -> FoldScores:
    rows = len(held.y)
    sums, by_cluster = _sums(term, held, values)
    root = np.sqrt(sums.sum(axis=0) / rows)
    slope = 1 / np.where(root, 2 * root, 1) / rows
    defined = held.complete | (len(sums) == 1)  # the root of one squared error is no RMSE
    folds = np.sqrt(sums[defined] / held.sizes[defined, None])
    averaged = defined.all() and held.can_average(rows, MIN_ROWS_FOR_RMSE)
    influence = Sums(np.multiply(sums, slope, out=sums), by_cluster * slope)
    scores = FoldScores.of(held, folds, root, averaged, influence, defined=defined)
    return replace(scores, bias=scores.mean - root)


def explained(term: Term, held: HeldOut, values: np.ndarray) -> FoldScores:
    """R2: one less the squared error's share of the spread, each fold about its own mean."""
    defined = np.maximum.reduceat(held.y, held.starts) > np.minimum.reduceat(held.y, held.starts)
    spread = (held.y - (np.bincount(held.split, held.y) / held.sizes)[held.split]) ** 2
    totals = np.bincount(held.split, spread)
    # The test period is scored about its own mean. Pooled periods would get credit for a trend.
    in_time = held.clusters.time_bins is not None
    averaged = defined.all() and held.can_average(len(held.y), MIN_ROWS_FOR_R2, in_time)
    overall = (held.y - held.y.mean()) ** 2
    scale = 1 / overall.sum() if np.ptp(held.y) else np.nan
    if averaged:
        weights = (held.weights / totals)[held.split]
    else:
        spread, weights = overall, np.full(len(overall), scale)
    sums, by_cluster = _sums(term, held, values, weights)
    folds = 1 - sums[defined] / totals[defined, None]
    whole = 1 - sums.sum(axis=0) * scale
    means = held.average(folds) if averaged else whole
    influence = Sums(
        (np.outer(np.bincount(held.split, spread), 1 - means) - sums) * scale,
        np.outer(np.bincount(held.clusters.codes, spread * weights), 1 - means) - by_cluster,
    )
    scores = FoldScores.of(held, folds, whole, averaged, influence, defined=defined)
    return scores if in_time else replace(scores, bias=means - whole)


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


def _sums(
    term: Term, held: HeldOut, values: np.ndarray, weights: np.ndarray | None = None
) -> list[np.ndarray]:
    """The term's plain sums by split, and its weighted sums by cluster."""
    return sums_by(term, held.y, values, (held.split, None), (held.clusters.codes, weights))


def sums_by(
    term: Term, y: np.ndarray, values: np.ndarray, *groupings: tuple[np.ndarray, np.ndarray | None]
) -> list[np.ndarray]:
    """For each grouping, which is the rows' codes and any weights: (codes, candidates) sums."""
    totals = [np.zeros((codes.max() + 1, values.shape[1])) for codes, _ in groupings]
    step = max(BLOCK_CELLS // values.shape[1], 2 * MANY_CLUSTERS)
    for block in gen_batches(len(values), step):
        terms = term(y[block, None], values[block])
        terms = terms.astype(np.float32 if terms.itemsize == 1 else float, "C", copy=False)
        for total, (codes, weights) in zip(totals, groupings, strict=True):
            least = codes[block].min()
            sums = _sum_by(codes[block] - least, 1 if weights is None else weights[block], terms)
            total[least : least + len(sums)] += sums
    return totals


def _sum_by(codes: np.ndarray, weights: np.ndarray | int, terms: np.ndarray) -> np.ndarray:
    if terms.shape[1] == 1:
        return np.bincount(codes, weights * terms[:, 0])[:, None]
    columns = np.arange(len(codes) + 1, dtype=codes.dtype)
    return csc_array((np.full(len(codes), weights, terms.dtype), codes, columns)) @ terms
