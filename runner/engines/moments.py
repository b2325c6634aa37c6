"""The statistics of every training fold at once, and what an imputer and a scaler learn of them.

A fold's statistics are those of its round's rows less its held-out rows, so the work grows with
the number of pairs and not with folds x rows. Results are (splits, columns).
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import csr_array

from runner.learners.preprocess import Scaler
from runner.splits.plan import EXCLUDED, Splits

# With less than this share of a sum of squares left, subtraction has lost three digits or more,
# and the training rows are summed again by themselves.
MIN_SHARE_LEFT = 1e-3

_EPS = np.finfo(np.float64).eps
_CACHED_CELLS, _MAX_CELLS = 2**17, 2**20  # of a block of rows, and of a slab of columns
_MIN_BLOCK_ROWS = 256
_CELLS_PER_SPLIT = 12  # of a column: the results and their intermediate arrays
_TYPICAL_ROWS = 64


@dataclass(frozen=True, eq=False)
class Base:
    """Splits that each train on the same rows less their own held-out ones."""

    places: np.ndarray  # of these splits, among those that were asked for
    rows: np.ndarray | slice
    held: csr_array  # (splits, rows): 1 where a split holds a row out

    def within(self, wanted: np.ndarray) -> "Base":
        """With only the rows that are `wanted`, a mask over the whole table."""
        kept = wanted[self.rows]
        rows = np.arange(len(wanted))[self.rows][kept]
        return Base(self.places, rows, self.held[:, np.flatnonzero(kept)])

    @property
    def sizes(self) -> np.ndarray:
        """Each split's number of training rows."""
        return self.held.shape[1] - np.diff(self.held.indptr)

    def held_out(self, split: int) -> np.ndarray:
        return self.held.indices[self.held.indptr[split] : self.held.indptr[split + 1]]

    @cached_property
    def padded(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Splits of like size, with a matrix of their held-out rows. Each row ends in some -1."""
        lengths, found = np.diff(self.held.indptr), []
        magnitudes = np.frexp(lengths)[1]
        for magnitude in np.unique(magnitudes):
            alike = np.flatnonzero(magnitudes == magnitude)
            for splits in np.array_split(alike, 1 + len(alike) * _CELLS_PER_SPLIT // _CACHED_CELLS):
                rows = np.full((len(splits), lengths[splits].max() + 1), -1)
                rows[np.arange(rows.shape[1]) < lengths[splits, None]] = self.held[splits].indices
                found.append((splits, rows))
        return found


class Moments(NamedTuple):
    """Of the training values that are not missing. All are 0 where there is no such value."""

    counts: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    def filled(self, folds: Sequence[Base], columns: np.ndarray, fills: np.ndarray) -> "Moments":
        """After the missing values of these columns have become `fills`. It works in place."""
        counts, means, variances = (each[:, columns] for each in self)
        sizes = fit_sizes(folds)[:, None]
        missing, step = (sizes - counts) / np.maximum(sizes, 1), fills - means
        self.counts[:, columns], self.means[:, columns] = sizes, means + missing * step
        self.variances[:, columns] = (1 - missing) * (variances + missing * step**2)
        return self

    def are_constant(self) -> np.ndarray:
        """Whether the variance could be rounding error, as `StandardScaler` judges it."""
        counts, means, variances = self
        return variances <= counts * _EPS * variances + (counts * means * _EPS) ** 2

    def standard_scales(self) -> np.ndarray:
        return np.sqrt(np.where(self.are_constant(), 1.0, self.variances))


def bases(splits: Splits, chosen: np.ndarray | None = None) -> list[Base]:
    """The `chosen` splits, or all of them, in sets that share their rows."""
    chosen = np.arange(len(splits)) if chosen is None else np.asarray(chosen)
    if splits.spans is not None or len(chosen) == 1:
        spans, sizes = splits.spans, splits.train_sizes[chosen]
        rows = [splits.train(s) if spans is None else slice(*spans[s]) for s in chosen.tolist()]
        return [Base(np.array([n]), rows[n], csr_array((1, size))) for n, size in enumerate(sizes)]
    shape = (len(splits), splits.folds.shape[1])
    held = csr_array((np.ones(len(splits.pair_rows)), splits.pair_rows, splits.offsets), shape)
    found = []
    for rounds, usable in alike_rounds(splits, splits.rounds[chosen]):
        places = np.flatnonzero(np.isin(splits.rounds[chosen], rounds))
        base = Base(places, slice(None), held[chosen[places]])
        found.append(base if usable.all() else base.within(usable))
    return found


def alike_rounds(splits: Splits, rounds: np.ndarray) -> Iterator[tuple[list[int], np.ndarray]]:
    """These rounds, in sets that exclude the same rows, with a mask of the rows that are left.

    Excluded rows are left out from the start, so that not even rounding depends on them.
    """
    alike = dict[bytes, list[int]]()
    for round_ in np.unique(rounds):
        alike.setdefault(np.packbits(splits.folds[round_] == EXCLUDED).tobytes(), []).append(round_)
    return ((same, splits.folds[same[0]] != EXCLUDED) for same in alike.values())


def typical(values: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
    """A middling value of each column, from a few rows: an origin that no outlier moves far."""
    rows = np.arange(len(values)) if rows is None else rows
    if not len(rows):
        return np.zeros(values.shape[1])
    sample = np.sort(values[rows[:: -(-len(rows) // _TYPICAL_ROWS)]], axis=0)
    known = (~np.isnan(sample)).sum(axis=0)
    middle = sample[known // 2, np.arange(values.shape[1])].astype(np.float64)
    for column in np.flatnonzero(known == 0):
        own = values[rows, column]
        middle[column] = next(iter(own[~np.isnan(own)]), 0.0)
    return middle


def fit_moments(
    numbers: np.ndarray, folds: Sequence[Base], origin: np.ndarray | None = None
) -> Moments:
    """Counts, means and variances. The means are measured from `origin`, if there is one."""
    found = Moments(*np.empty((3, *_shape(numbers, folds))))
    origin = np.zeros(numbers.shape[1]) if origin is None else origin
    for base in folds:
        for columns in _slabs(numbers, _CELLS_PER_SPLIT * len(base.places)):
            parts = _moments(numbers[:, columns], base, origin[columns])
            for whole, part in zip(found, parts, strict=True):
                whole[base.places, columns] = part
    return found


def fit_scaler(
    numbers: np.ndarray, folds: Sequence[Base], scaler: Scaler
) -> tuple[np.ndarray, np.ndarray]:
    """Centres and scales, as scikit-learn's scaler would fit them behind a median imputer."""
    if scaler == "none":
        return np.zeros(_shape(numbers, folds)), np.ones(_shape(numbers, folds))
    if scaler == "standard":
        found = fit_moments(numbers, folds)
        incomplete = np.flatnonzero((found.counts < fit_sizes(folds)[:, None]).any(axis=0))
        found = found.filled(folds, incomplete, fit_medians(numbers[:, incomplete], folds))
        return found.means, found.standard_scales()
    if scaler == "minmax":
        low, high = _by_slabs(_extremes, 2, numbers, folds)
        centres = low
    else:
        low, centres, high = _by_slabs(partial(_quantiles, (0.25, 0.5, 0.75)), 3, numbers, folds)
    return centres, np.where(high - low < 10 * _EPS, 1.0, high - low)


def fit_medians(numbers: np.ndarray, folds: Sequence[Base]) -> np.ndarray:
    """What missing values become: 0 where a training fold has no value."""
    return _by_slabs(partial(_quantiles, (0.5,)), 1, numbers, folds)[0]


def fit_sizes(folds: Sequence[Base]) -> np.ndarray:
    """(splits,): the number of training rows."""
    sizes = np.concatenate([base.sizes for base in folds])
    return sizes[np.argsort(np.concatenate([base.places for base in folds]))]


def fit_sums(table: np.ndarray | csr_array, folds: Sequence[Base]) -> np.ndarray:
    """Column sums, for whole numbers, which subtraction leaves exact. The table may be sparse."""
    sums = np.empty(_shape(table, folds))
    for base in folds:
        values = table[base.rows]
        sums[base.places] = values.sum(axis=0, dtype=np.float64) - base.held @ values
    return sums


def seen(indicators: np.ndarray, folds: Sequence[Base]) -> np.ndarray:
    """Whether each one-hot column's category is in each training fold."""
    return fit_sums(indicators, folds) > 0


def _shape(table: np.ndarray, folds: Sequence[Base]) -> tuple[int, int]:
    return sum(len(base.places) for base in folds), table.shape[1]


def _slabs(table: np.ndarray, cells_per_column: int) -> list[slice]:
    step = max(1, _MAX_CELLS // cells_per_column)
    return [slice(start, start + step) for start in range(0, table.shape[1], step)]


def _by_slabs(fit: Callable, count: int, table: np.ndarray, folds: Sequence[Base]) -> np.ndarray:
    """(count, splits, columns), from `fit(values, base)` on a few columns at a time."""
    found = np.empty((count, *_shape(table, folds)))
    for base in folds:
        for columns in _slabs(table, base.held.shape[1] + _CELLS_PER_SPLIT * len(base.places)):
            found[:, base.places, columns] = fit(np.asarray(table[base.rows, columns], float), base)
    return found


def _moments(numbers: np.ndarray, base: Base, origin: np.ndarray) -> Moments:
    rows, by_row = np.arange(len(numbers))[base.rows], base.held.tocsc()
    middle = typical(numbers, rows)
    # The missing values, the others less `middle`, and their squares: in all, and held out.
    totals, held = np.zeros((3, len(middle))), np.zeros((3, len(base.places), len(middle)))
    step = max(_CACHED_CELLS // len(middle), len(base.places), _MIN_BLOCK_ROWS)
    for start in range(0, len(rows), step):
        block, own = numbers[rows[start : start + step]] - middle, by_row[:, start : start + step]
        ones, missing = np.ones(len(block)), np.isnan(block)
        block[missing] = 0
        for kind, values in enumerate([missing, block, block**2]):
            if values is not missing or missing.any():
                totals[kind] += ones @ values
                held[kind] += own @ values
    missing, sums, squares = totals[:, None] - held
    counts = base.sizes[:, None] - missing
    means = sums / np.maximum(counts, 1)
    variances = squares / np.maximum(counts, 1) - means**2
    means += middle - origin
    unsure = (variances * counts < MIN_SHARE_LEFT * totals[2]) & (counts > 0)
    for split, column in np.argwhere(unsure):
        training = numbers[np.delete(rows, base.held_out(split)), column].astype(float)
        means[split, column] = np.nanmean(training - origin[column])
        variances[split, column] = np.nanvar(training)
    return Moments(counts, means * (counts > 0), variances * (counts > 0))


def _extremes(values: np.ndarray, base: Base) -> np.ndarray:
    """A split has its base's least and greatest value, unless it holds out all rows with one."""
    found = np.empty((2, len(base.places), values.shape[1]))
    for result, pick in zip(found, (np.fmin, np.fmax), strict=True):
        result[:] = extreme = pick.reduce(values, axis=0)
        reaches = values == extreme
        rows = np.flatnonzero(reaches.any(axis=1))
        lost = base.held[:, rows] @ reaches[rows] == reaches[rows].sum(axis=0)
        for split in np.flatnonzero((lost & ~np.isnan(extreme)).any(axis=1)).tolist():
            training = np.delete(values[:, lost[split]], base.held_out(split), axis=0)
            result[split, lost[split]] = pick.reduce(training, axis=0)
    return np.where(np.isnan(found), 0.0, found)


def _quantiles(shares: tuple[float, ...], values: np.ndarray, base: Base) -> np.ndarray:
    """(shares, splits, columns), where each split's missing values count as its median."""
    count, lengths = len(values), np.diff(base.held.indptr)
    result = np.zeros((len(shares), len(lengths), values.shape[1]))
    # Missing values and padding are infinite: they sort last, and NaN would slow the sort.
    column = np.full(count + lengths.max() + 1, np.inf)
    for j in range(values.shape[1]):
        np.fmin(values[:, j], np.inf, out=column[:count])
        ordered = np.sort(column)
        for splits, rows in base.padded:
            out = column.take(rows)
            out.sort()
            known = np.searchsorted(ordered, np.inf) - out.argmax(axis=1)
            half, sizes = known // 2, count - lengths[splits]
            middle = np.stack([np.maximum(known - 1, 0) // 2, half])
            found = _ranked(ordered, out, middle).mean(axis=0)
            if shares != (0.5,):
                exact, missing = np.outer(shares, sizes - 1), sizes - known
                place = np.stack([np.floor(exact), np.ceil(exact)]).astype(np.int64)
                is_fill = (place >= half) & (place < half + missing)
                ranks = np.where(place < half, place, np.maximum(place - missing, 0))
                below, above = np.where(is_fill, found, _ranked(ordered, out, ranks))
                with np.errstate(invalid="ignore"):
                    found = below + (above - below) * (exact - place[0])
            result[:, splits, j] = np.where(known > 0, found, 0)
    return result


def _ranked(ordered: np.ndarray, out: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """The values at these (..., splits) ranks, once each split's sorted `out` values are gone.

    Each of those moves the answer up by one place, until the first that lies above it.
    """
    windows = sliding_window_view(ordered, out.shape[1])
    return ordered[ranks + (out > windows[ranks]).argmax(axis=-1)]
