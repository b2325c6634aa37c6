"""A dataset's training rows, in the form that lets most splits share a search."""

import numpy as np
from scipy.sparse import csr_array

from runner.data.columns.matrices import of_kind
from runner.data.dataset import Dataset
from runner.data.limits import MAX_CATEGORIES
from runner.engines.knn.pooled import PooledFeatures
from runner.engines.knn.rounding import Imitated
from runner.engines.knn.scaled import ScaledFeatures
from runner.engines.knn.text import TextFeatures
from runner.learners.blocks import Matrices, fold_tables
from runner.learners.preprocess import Preprocessing
from runner.splits.rows import Rows

Features = ScaledFeatures | PooledFeatures | TextFeatures


def make_features(
    dataset: Dataset, rows: Rows, preprocessing: Preprocessing, imitated: Imitated | None
) -> Features:
    if not dataset.has_text:
        return _without_text(dataset, rows, preprocessing, imitated)
    tables = fold_tables(dataset, rows, preprocessing)
    assert isinstance(tables, Matrices)
    words = tables.blocks[-len(of_kind(dataset.reading["features"], "text")) :]
    only_words = len(words) == len(tables.blocks)
    others = None if only_words else _without_text(dataset, rows, preprocessing, None)
    counts = [csr_array(block.table) for block in words]
    return TextFeatures(tables, counts, preprocessing.text != "counts", others)


def _without_text(
    dataset: Dataset, rows: Rows, preprocessing: Preprocessing, imitated: Imitated | None
) -> ScaledFeatures | PooledFeatures:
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
