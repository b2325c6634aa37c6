"""The statistics of every training fold at once, and what an imputer and a scaler learn of them.

A fold's statistics are those of its round's rows less its held-out rows, so the work grows with
the number of pairs and not with folds x rows. Results are (splits, columns).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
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
# Columns are taken in slabs that stay in the cache. As narrow ones are slow to read, those of a
# long table are widened, within a bound on the working memory.
_CACHED_CELLS, _MIN_COLUMNS, _MAX_CELLS = 2**17, 16, 2**20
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

    def filled(self, sizes: np.ndarray, fills: np.ndarray) -> "Moments":
        """After each split's missing values, among `sizes` rows, have become `fills`."""
        sizes = np.broadcast_to(sizes[:, None], fills.shape)
        missing = (sizes - self.counts) / np.maximum(sizes, 1)
        step = fills - self.means
        variances = (1 - missing) * (self.variances + missing * step**2)
        return Moments(sizes, self.means + missing * step, variances)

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
        trains = (splits.train(split) for split in chosen.tolist())
        return [Base(np.array([n]), t, csr_array((1, len(t)))) for n, t in enumerate(trains)]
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


def typical(values: np.ndarray) -> np.ndarray:
    """A middling value of each column, from a few rows: an origin that no outlier moves far."""
    if not len(values):
        return np.zeros(values.shape[1])
    sample = np.sort(values[:: -(-len(values) // _TYPICAL_ROWS)], axis=0)
    known = (~np.isnan(sample)).sum(axis=0)
    middle = sample[known // 2, np.arange(values.shape[1])].astype(np.float64)
    for column in np.flatnonzero(known == 0):
        middle[column] = next(iter(values[~np.isnan(values[:, column]), column]), 0.0)
    return middle


def fit_moments(
    numbers: np.ndarray, folds: Sequence[Base], origin: np.ndarray | None = None
) -> Moments:
    """Counts, means and variances. The means are measured from `origin`, if there is one."""
    found = Moments(*np.empty((3, *_shape(numbers, folds))))
    origin = np.zeros(numbers.shape[1]) if origin is None else origin
    for base, columns, values in _slabs(numbers, folds):
        for whole, part in zip(found, _moments(values, base, origin[columns]), strict=True):
            whole[base.places, columns] = part
    return found


def fit_scaler(
    numbers: np.ndarray, folds: Sequence[Base], scaler: Scaler
) -> tuple[np.ndarray, np.ndarray]:
    """Centres and scales, as scikit-learn's scaler would fit them behind a median imputer."""
    shape = _shape(numbers, folds)
    if scaler == "none":
        return np.zeros(shape), np.ones(shape)
    centres, scales = np.empty(shape), np.empty(shape)
    for base, columns, values in _slabs(numbers, folds):
        if scaler == "standard":
            moments = _imputed_moments(values, base)
            centre, scale = moments.means, moments.standard_scales()
        else:
            if scaler == "minmax":
                low = centre = _extremes(values, base, np.fmin)
                high = _extremes(values, base, np.fmax)
            else:
                low, centre, high = _quantiles(values, base, (0.25, 0.5, 0.75))
            scale = np.where(high - low < 10 * _EPS, 1.0, high - low)
        centres[base.places, columns], scales[base.places, columns] = centre, scale
    return centres, scales


def fit_medians(numbers: np.ndarray, folds: Sequence[Base]) -> np.ndarray:
    """What missing values become: 0 where a training fold has no value."""
    medians = np.empty(_shape(numbers, folds))
    for base, columns, values in _slabs(numbers, folds):
        medians[base.places, columns] = _quantiles(values, base, (0.5,))[0]
    return medians


def fit_sizes(folds: Sequence[Base]) -> np.ndarray:
    """(splits,): the number of training rows."""
    sizes = np.concatenate([base.held.shape[1] - np.diff(base.held.indptr) for base in folds])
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


def _slabs(table: np.ndarray, folds: Sequence[Base]) -> Iterator[tuple[Base, slice, np.ndarray]]:
    for base in folds:
        splits, rows = base.held.shape
        cells = rows + _CELLS_PER_SPLIT * splits
        step = max(1, _CACHED_CELLS // cells, min(_MIN_COLUMNS, _MAX_CELLS // cells))
        for start in range(0, table.shape[1], step):
            columns = slice(start, start + step)
            yield base, columns, np.asarray(table[base.rows, columns], np.float64)


def _imputed_moments(values: np.ndarray, base: Base) -> Moments:
    moments = _moments(values, base, np.zeros(values.shape[1]))
    sizes = len(values) - np.diff(base.held.indptr)
    incomplete = np.flatnonzero((moments.counts < sizes[:, None]).any(axis=0))
    if not len(incomplete):
        return moments
    medians = np.zeros_like(moments.means)
    medians[:, incomplete] = _quantiles(values[:, incomplete], base, (0.5,))[0]
    return moments.filled(sizes, medians)


def _moments(values: np.ndarray, base: Base, origin: np.ndarray) -> Moments:
    ones, middle = np.ones(len(values)), typical(values)
    centred = values - middle
    counts = (len(values) - np.diff(base.held.indptr))[:, None] * np.ones(values.shape[1])
    if np.isnan(sums := ones @ centred).any():
        missing = np.isnan(centred)
        centred[missing] = 0
        counts -= ones @ missing - base.held @ missing
        sums = ones @ centred
    divisors = np.maximum(counts, 1)
    means = (sums - base.held @ centred) / divisors
    centred *= centred
    squares = ones @ centred
    variances = (squares - base.held @ centred) / divisors - means**2

    unsure = (variances * counts < MIN_SHARE_LEFT * squares) & (counts > 0)
    means += middle - origin
    for split, column in np.argwhere(unsure):
        training = np.delete(values[:, column], base.held_out(split))
        means[split, column] = np.nanmean(training - origin[column])
        variances[split, column] = np.nanvar(training)
    return Moments(counts, means * (counts > 0), variances * (counts > 0))


def _extremes(values: np.ndarray, base: Base, pick: np.ufunc) -> np.ndarray:
    """A split has its base's extreme, unless it holds out every row that reaches it."""
    extreme = pick.reduce(values, axis=0)
    reaches = values == extreme
    rows = np.flatnonzero(reaches.any(axis=1))
    result = np.tile(extreme, (len(base.places), 1))
    lost = base.held[:, rows] @ reaches[rows] == reaches[rows].sum(axis=0)
    for split in np.flatnonzero((lost & ~np.isnan(extreme)).any(axis=1)).tolist():
        training = np.delete(values[:, lost[split]], base.held_out(split), axis=0)
        result[split, lost[split]] = pick.reduce(training, axis=0)
    return np.where(np.isnan(result), 0.0, result)


def _quantiles(values: np.ndarray, base: Base, shares: tuple[float, ...]) -> np.ndarray:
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
