"""A dataset's training rows, in the form that lets most splits share a search."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import vstack

from runner.data.dataset import Dataset
from runner.data.limits import MAX_CATEGORIES
from runner.engines.knn.pairs import Pairs
from runner.engines.knn.pooled import PooledFeatures
from runner.engines.knn.rounding import Imitated
from runner.engines.knn.scaled import ScaledFeatures
from runner.engines.knn.spaces import Distance, Space
from runner.learners.blocks import FoldTables, fold_tables
from runner.learners.preprocess import Preprocessing
from runner.splits.rows import Rows


@dataclass(frozen=True, eq=False)
class TextFeatures:
    """Sparse rows, whose very columns depend on the training fold."""

    tables: FoldTables

    def split_kinds(self, pairs: Pairs, distance: Distance) -> np.ndarray:
        return np.arange(len(pairs.splits))

    def space(self, pairs: Pairs, splits: np.ndarray, distance: Distance) -> Space:
        rows = pairs.trained(splits), pairs.splits.held_out(splits[0])
        places = np.zeros(pairs.splits.folds.shape[1], int)  # other rows are never looked at
        places[np.concatenate(rows)] = np.arange(sum(map(len, rows)))
        points = vstack(self.tables.split(*rows), "csr")[places]
        return Space(pairs, points, splits, np.ones((1, 0)), distance.tolerance(sparse=True))


Features = ScaledFeatures | PooledFeatures | TextFeatures


def make_features(
    dataset: Dataset, rows: Rows, preprocessing: Preprocessing, imitated: Imitated | None
) -> Features:
    if dataset.has_text:
        return TextFeatures(fold_tables(dataset, rows, preprocessing))
    codes, sizes = dataset.categories[rows.positions], dataset.categories.max(axis=0) + 1
    many, sizes = sizes > MAX_CATEGORIES, sizes[sizes <= MAX_CATEGORIES]
    values = numbers = dataset.numbers.take(rows.positions, axis=0)
    if len(sizes):
        indicators = np.zeros((len(rows), sizes.sum()), numbers.dtype)
        np.put_along_axis(indicators, codes[:, ~many] + np.cumsum(sizes) - sizes, 1, 1)
        values = np.hstack([numbers, indicators])
    incomplete = np.flatnonzero(np.isnan(np.einsum("ij->j", numbers)))
    scaled = ScaledFeatures(values, numbers.shape[1], incomplete, preprocessing.scaler, imitated)
    return PooledFeatures(scaled, codes[:, many]) if many.any() else scaled
