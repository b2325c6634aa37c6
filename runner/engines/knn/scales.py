"""What an imputer and a scaler would learn on each training fold, for all folds at once.

A fold's statistics are those of its round's rows with its held-out rows taken away, so the
work grows with the number of pairs and not with folds x rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from runner.engines.knn.layout import Layout, equal_rows, gather
from runner.learners.preprocess import Scaler
from runner.splits.plan import EXCLUDED

_EPS = np.finfo(np.float64).eps
_CELLS = 4_000_000  # columns are taken in slabs of this size, to bound the working memory


@dataclass(frozen=True, eq=False)
class _Base:
    """Splits that each train on the same rows less their own held-out ones."""

    places: np.ndarray  # of these splits, among those that were asked for
    rows: np.ndarray | slice
    held: csr_array  # (splits, rows)


def fit_scaler(
    numbers: np.ndarray, layout: Layout, chosen: np.ndarray, scaler: Scaler
) -> tuple[np.ndarray, np.ndarray]:
    """(chosen, columns) centres and scales, as scikit-learn's scaler would fit them."""
    shape = (len(chosen), numbers.shape[1])
    if scaler == "none":
        return np.zeros(shape), np.ones(shape)
    centres, scales = np.empty(shape), np.empty(shape)
    for base, columns, values in _slabs(numbers, layout, chosen):
        if scaler == "standard":
            centre, scale = _moments(values, base.held)
        else:
            shares = (0.0, 0.0, 1.0) if scaler == "minmax" else (0.25, 0.5, 0.75)
            low, centre, high = _quantiles(values, base.held, shares)
            scale = np.where(high - low < 10 * _EPS, 1.0, high - low)
        centres[base.places, columns], scales[base.places, columns] = centre, scale
    return centres, scales


def fit_medians(numbers: np.ndarray, layout: Layout, chosen: np.ndarray) -> np.ndarray:
    """(chosen, columns) values to fill gaps with: 0 where a training fold has no value."""
    medians = np.empty((len(chosen), numbers.shape[1]))
    for base, columns, values in _slabs(numbers, layout, chosen):
        medians[base.places, columns] = _quantiles(values, base.held, (0.5,))[0]
    return medians


def seen(indicators: np.ndarray, layout: Layout, chosen: np.ndarray) -> np.ndarray:
    """(chosen, columns): whether each one-hot column's category is in each training fold."""
    result = np.empty((len(chosen), indicators.shape[1]), bool)
    for base, columns, values in _slabs(indicators, layout, chosen):
        result[base.places, columns] = values.sum(axis=0) > base.held @ values
    return result


def _slabs(
    table: np.ndarray, layout: Layout, chosen: np.ndarray
) -> Iterator[tuple[_Base, slice, np.ndarray]]:
    step = max(1, _CELLS // len(table))
    for base in _bases(layout, chosen) if table.shape[1] else ():
        for start in range(0, table.shape[1], step):
            columns = slice(start, start + step)
            yield base, columns, np.asarray(table[base.rows, columns], np.float64)


def _bases(layout: Layout, chosen: np.ndarray) -> Iterator[_Base]:
    if len(chosen) == 1:
        rows = layout.trained(chosen)
        yield _Base(np.array([0]), rows, csr_array((1, len(rows))))
        return
    pairs, offsets = layout.held_out_by(chosen)
    shape = (len(chosen), len(layout.rank))
    held = csr_array((np.ones(len(pairs)), layout.pair_rows[pairs], offsets), shape)
    # Excluded rows are left out from the start, so that not even rounding depends on them.
    usable, rounds = layout.folds[:, :-1] != EXCLUDED, layout.splits.rounds[chosen]
    for places in gather(equal_rows(np.packbits(usable, axis=1))[rounds]):
        mask = usable[rounds[places[0]]]
        if mask.all():
            yield _Base(places, slice(None), held[places])
        else:
            yield _Base(places, np.flatnonzero(mask), held[places][:, mask])


def _moments(values: np.ndarray, held: csr_array) -> tuple[np.ndarray, np.ndarray]:
    origin = values.mean(axis=0)
    centred = values - origin
    sizes = (len(values) - np.diff(held.indptr))[:, None]
    sums = held.toarray() if held.shape[0] <= values.shape[1] else held  # BLAS, where it fits
    means = (centred.sum(axis=0) - sums @ centred) / sizes
    centred *= centred
    squares = centred.sum(axis=0)
    variances = (squares - sums @ centred) / sizes - means**2
    means += origin

    # Where the held-out rows carry nearly all the spread, subtracting them leaves only noise.
    for split, column in np.argwhere(variances * sizes < 1e-3 * squares):
        out = held.indices[held.indptr[split] : held.indptr[split + 1]]
        training = np.delete(values[:, column], out)
        means[split, column], variances[split, column] = training.mean(), training.var()

    constant = variances <= sizes * _EPS * variances + (sizes * means * _EPS) ** 2
    return means, np.sqrt(np.where(constant, 1.0, variances))


def _quantiles(values: np.ndarray, held: csr_array, shares: tuple[float, ...]) -> np.ndarray:
    """(shares, splits, columns) quantiles of the values that are neither held out nor gaps."""
    count, split_count = len(values), held.shape[0]
    owner = np.repeat(np.arange(split_count), np.diff(held.indptr))
    earlier = np.arange(len(owner)) - held.indptr[owner]
    starts = np.arange(split_count) * (count + 1)
    result = np.zeros((len(shares), split_count, values.shape[1]))
    for j, column in enumerate(np.ascontiguousarray(values.T)):
        known = ~np.isnan(column)
        order = np.argsort(np.where(known, column, np.inf))  # NaN would stop the vectorised sort
        ranks = np.empty_like(order)
        ranks[order] = np.arange(count)
        sizes = known.sum() - (held @ known).astype(np.int64)
        # Each held-out value, as the number of training values that come before it.
        skips = np.sort(starts[owner] + ranks[held.indices]) - earlier
        exact = np.outer(shares, np.maximum(sizes - 1, 0))
        places = np.stack([np.floor(exact), np.ceil(exact)]).astype(np.int64)
        passed = np.searchsorted(skips, starts + places, side="right") - held.indptr[:-1]
        below, above = column[order.take(places + passed, mode="clip")]
        result[:, :, j] = np.where(sizes > 0, below + (above - below) * (exact % 1), 0)
    return result
