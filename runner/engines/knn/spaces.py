"""Turn each fold's preprocessing into column weights on points that many folds share."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse, vstack

from runner.data.dataset import Dataset
from runner.data.limits import MAX_CATEGORIES
from runner.engines import moments
from runner.engines.knn.indexing import equal_rows, gather
from runner.engines.knn.pairs import Pairs
from runner.engines.knn.rounding import Rounding, estimator_rounding
from runner.learners.blocks import FoldTables, fold_tables
from runner.learners.preprocess import Preprocessing, Scaler
from runner.learners.tie_rules import COSINE_ZERO, SPARSE_COSINE_ZERO, TOLERANCE, unit_rows
from runner.splits.rows import Rows

_EPS = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Distance:
    p: float
    cosine: bool = False  # half the squared Euclidean distance between unit vectors

    def from_power(self, powers: np.ndarray) -> np.ndarray:
        return powers / 2 if self.cosine else powers ** (1 / self.p)

    def tolerance(self, sparse: bool = False) -> Rounding:
        """The saved model's test for a tie, in terms of powers."""
        if not self.cosine:
            return Rounding(self.p, TOLERANCE)
        return Rounding(self.p, TOLERANCE / 2, 2 * (SPARSE_COSINE_ZERO if sparse else COSINE_ZERO))


@dataclass(frozen=True, eq=False)
class Space:
    """Split `splits[s]` measures sum(weights[s] * |a - b|**p) between rows of `points`."""

    points: Any  # (rows, columns); sparse where there is text
    splits: np.ndarray
    weights: np.ndarray
    rounding: Rounding

    @property
    def p(self) -> float:
        return self.rounding.p

    def only(self, splits: np.ndarray) -> "Space":
        if len(splits) == len(self.splits):
            return self
        return replace(
            self, splits=splits, weights=self.weights[np.searchsorted(self.splits, splits)]
        )


class Imitated(NamedTuple):
    """The arithmetic of the scikit-learn pipeline whose own answers are wanted."""

    precision: float  # the machine epsilon of its input
    brute_force: bool  # whether any candidate may search without a tree


@dataclass(frozen=True, eq=False)
class ScaledFeatures:
    """Numbers, then one-hot columns. Folds differ in their scales and imputed values."""

    values: np.ndarray
    number_count: int
    incomplete: np.ndarray  # the columns with missing values
    scaler: Scaler
    imitated: Imitated | None = None

    def split_groups(self, pairs: Pairs, distance: Distance) -> list[np.ndarray]:
        """The splits, in groups that can share their points."""
        every = np.arange(len(pairs.splits))
        if pairs.splits.spans is not None or (distance.cosine and self.scaler != "none"):
            return list(every[:, None])
        if not (len(self.incomplete) or distance.cosine):
            return [every]
        folds = moments.bases(pairs.splits)
        fitted = moments.fit_medians(self.values[:, self.incomplete], folds)
        if distance.cosine:
            fitted = np.hstack([fitted, moments.seen(self.values[:, self.number_count :], folds)])
        return gather(equal_rows(fitted)) if fitted.shape[1] else [every]

    def space(self, pairs: Pairs, splits: np.ndarray, distance: Distance) -> Space:
        points, folds = self.values, moments.bases(pairs.splits, splits)
        if len(self.incomplete):
            points, known = points.copy(), points[:, self.incomplete]
            medians = moments.fit_medians(known, moments.bases(pairs.splits, splits[:1]))
            points[:, self.incomplete] = np.where(np.isnan(known), medians, known)
        centres, factors = moments.fit_scaler(points[:, : self.number_count], folds, self.scaler)
        np.reciprocal(factors, out=factors)
        rounding = self._rounding(centres, factors, distance)
        if self.number_count < points.shape[1]:
            factors = np.hstack([factors, moments.seen(points[:, self.number_count :], folds)])
        if not distance.cosine:
            return Space(points, splits, np.power(factors, distance.p, out=factors), rounding)
        centre = np.pad(centres[0], (0, points.shape[1] - self.number_count))
        return _unweighted(unit_rows((points - centre) * factors[0]), splits, rounding)

    def _rounding(self, centres: np.ndarray, factors: np.ndarray, distance: Distance) -> Rounding:
        if self.imitated is None:
            return distance.tolerance()
        precision, columns, largest = self.imitated.precision, self.number_count, factors.max(0)
        # A common shift changes no Minkowski distance, but `MinMaxScaler` shifts after scaling.
        shifts = np.abs(centres).max(axis=0) * largest
        centred = np.abs(self.values - centres[0])
        spread = (centred + np.ptp(centres, axis=0)) * largest
        sizes = spread + shifts if self.scaler == "minmax" or distance.cosine else spread
        magnitudes = np.linalg.norm(sizes, min(distance.p, 2), axis=1)
        if self.scaler == "robust":  # a difference of two quantiles, each rounded at its own size
            precision *= 1 + shifts.max()
        if self.scaler in ("minmax", "robust") and largest.max() > 1 / (20 * precision):
            precision = 1.0  # scikit-learn may take the column for a constant, so nothing is sure
        if not distance.cosine:
            by_products = _EPS * (distance.p == 2 and self.imitated.brute_force)
            return estimator_rounding(distance.p, magnitudes, columns, precision, by_products)
        lengths = np.linalg.norm(centred * factors[0], axis=1)
        worst = np.max(magnitudes / np.maximum(lengths, _EPS), initial=1)
        unit = estimator_rounding(2, np.ones(len(lengths)), columns, precision * worst, precision)
        # To scikit-learn, a row of zeros is as far from its like as from any other row.
        return replace(unit, of_power=np.where(lengths < 20 * precision, 4, unit.of_power))


@dataclass(frozen=True, eq=False)
class RefittedFeatures:
    """Text and pooled categories, whose very columns depend on the training fold."""

    tables: FoldTables

    def split_groups(self, pairs: Pairs, distance: Distance) -> list[np.ndarray]:
        return list(np.arange(len(pairs.splits))[:, None])

    def space(self, pairs: Pairs, splits: np.ndarray, distance: Distance) -> Space:
        rows = pairs.trained(splits), pairs.splits.held_out(splits[0])
        parts = self.tables.split(*rows)
        places = np.zeros(pairs.splits.folds.shape[1], int)  # other rows are never looked at
        places[np.concatenate(rows)] = np.arange(sum(map(len, rows)))
        if issparse(parts[0]):
            points = vstack(parts, "csr")[places]
            return Space(points, splits, np.ones((1, 0)), distance.tolerance(sparse=True))
        points = np.vstack(parts, dtype=np.float64)[places]
        points = unit_rows(points) if distance.cosine else points
        return _unweighted(points, splits, distance.tolerance())


Features = ScaledFeatures | RefittedFeatures


def make_features(
    dataset: Dataset, chosen: Rows, preprocessing: Preprocessing, imitated: Imitated | None
) -> Features:
    rows, sizes = chosen.positions, dataset.categories.max(axis=0) + 1
    if dataset.has_text or (sizes > MAX_CATEGORIES).any():
        return RefittedFeatures(fold_tables(dataset, chosen, preprocessing))
    values = numbers = dataset.numbers.take(rows, axis=0)
    if len(sizes):
        indicators = np.zeros((len(rows), sizes.sum()), numbers.dtype)
        np.put_along_axis(indicators, dataset.categories[rows] + np.cumsum(sizes) - sizes, 1, 1)
        values = np.hstack([numbers, indicators])
    incomplete = np.flatnonzero(np.isnan(np.einsum("ij->j", numbers)))
    return ScaledFeatures(values, numbers.shape[1], incomplete, preprocessing.scaler, imitated)


def _unweighted(points: np.ndarray, splits: np.ndarray, rounding: Rounding) -> Space:
    return Space(points, splits, np.ones((len(splits), points.shape[1])), rounding)
