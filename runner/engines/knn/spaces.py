"""Turn each fold's preprocessing into column weights on points that many folds share."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse, vstack

from runner.data.dataset import Dataset
from runner.data.limits import MAX_CATEGORIES
from runner.engines.knn import scales
from runner.engines.knn.layout import Layout, equal_rows, gather
from runner.learners.blocks import FoldTables, fold_tables
from runner.learners.preprocess import Preprocessing, Scaler
from runner.splits.rows import Rows


@dataclass(frozen=True)
class Distance:
    p: float
    cosine: bool = False  # half the squared Euclidean distance between unit vectors

    def from_power(self, powers: np.ndarray) -> np.ndarray:
        return powers / 2 if self.cosine else powers ** (1 / self.p)


@dataclass(frozen=True, eq=False)
class Space:
    """Split `splits[s]` measures sum(weights[s] * |a - b|**p) between rows of `points`."""

    points: Any  # (rows, columns); sparse where there is text
    splits: np.ndarray
    weights: np.ndarray
    p: float

    def only(self, splits: np.ndarray) -> "Space":
        if len(splits) == len(self.splits):
            return self
        return replace(
            self, splits=splits, weights=self.weights[np.searchsorted(self.splits, splits)]
        )


@dataclass(frozen=True, eq=False)
class WeightedTable:
    """Numbers, then one-hot columns. Folds differ in their scales and in what fills the gaps."""

    values: np.ndarray
    number_count: int
    gaps: np.ndarray  # the columns that have any
    scaler: Scaler

    def families(self, layout: Layout, distance: Distance) -> list[np.ndarray]:
        """The splits, in sets that can share their points."""
        every = np.arange(len(layout.splits))
        if layout.splits.spans is not None or (distance.cosine and self.scaler != "none"):
            return list(every[:, None])
        fitted = scales.fit_medians(self.values[:, self.gaps], layout, every)
        if distance.cosine:
            fitted = np.hstack([fitted, self._seen(layout, every)])
        return gather(equal_rows(fitted)) if fitted.shape[1] else [every]

    def space(self, layout: Layout, family: np.ndarray, distance: Distance) -> Space:
        points = self.values
        if len(self.gaps):
            points, gapped = points.copy(), points[:, self.gaps]
            medians = scales.fit_medians(gapped, layout, family[:1])
            points[:, self.gaps] = np.where(np.isnan(gapped), medians, gapped)
        numbers = points[:, : self.number_count]
        centres, factors = scales.fit_scaler(numbers, layout, family, self.scaler)
        np.reciprocal(factors, out=factors)
        if self.number_count < points.shape[1]:
            factors = np.hstack([factors, self._seen(layout, family)])
        if not distance.cosine:
            return Space(points, family, np.power(factors, distance.p, out=factors), distance.p)
        centre = np.pad(centres[0], (0, points.shape[1] - self.number_count))
        return _unweighted((points - centre) * factors[0], family, distance)

    def _seen(self, layout: Layout, chosen: np.ndarray) -> np.ndarray:
        return scales.seen(self.values[:, self.number_count :], layout, chosen)


@dataclass(frozen=True, eq=False)
class RefittedTable:
    """Text and pooled categories, whose very columns depend on the training fold."""

    tables: FoldTables

    def families(self, layout: Layout, distance: Distance) -> list[np.ndarray]:
        return list(np.arange(len(layout.splits))[:, None])

    def space(self, layout: Layout, family: np.ndarray, distance: Distance) -> Space:
        rows = layout.trained(family), layout.pair_rows[layout.pairs_of(family)]
        parts = self.tables.split(*rows)
        places = np.zeros(len(layout.rank), int)  # rows on neither side are never looked at
        places[np.concatenate(rows)] = np.arange(sum(map(len, rows)))
        if issparse(parts[0]):
            return Space(vstack(parts, "csr")[places], family, np.ones((1, 0)), distance.p)
        return _unweighted(np.vstack(parts, dtype=np.float64)[places], family, distance)


Table = WeightedTable | RefittedTable


def make_table(dataset: Dataset, chosen: Rows, preprocessing: Preprocessing) -> Table:
    """These rows of the dataset, in this order."""
    rows, sizes = chosen.positions, dataset.categories.max(axis=0) + 1
    if dataset.has_text or (sizes > MAX_CATEGORIES).any():
        return RefittedTable(fold_tables(dataset, chosen, preprocessing))
    values = numbers = dataset.numbers.take(rows, axis=0)
    if len(sizes):
        indicators = np.zeros((len(rows), sizes.sum()), numbers.dtype)
        np.put_along_axis(indicators, dataset.categories[rows] + np.cumsum(sizes) - sizes, 1, 1)
        values = np.hstack([numbers, indicators])
    gaps = np.flatnonzero(np.isnan(np.einsum("ij->j", numbers)))
    return WeightedTable(values, numbers.shape[1], gaps, preprocessing.scaler)


def _unweighted(points: np.ndarray, family: np.ndarray, distance: Distance) -> Space:
    if distance.cosine:
        lengths = np.sqrt(np.einsum("ij,ij->i", points, points))[:, None]
        points /= np.where(lengths > 0, lengths, 1)
        if not lengths.all():  # a row of zeros is at right angles to every other row
            points = np.hstack([points, lengths == 0])
    return Space(points, family, np.ones((len(family), points.shape[1])), distance.p)
