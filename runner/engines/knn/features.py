"""A dataset's training rows, in the form that lets most splits share a search."""

import numpy as np
from scipy.sparse import csr_array

from runner.data.columns.matrices import of_kind
from runner.data.limits import MAX_CATEGORIES
from runner.engines.knn.doubt import Imitated
from runner.engines.knn.pooled import PooledFeatures
from runner.engines.knn.scaled import ScaledFeatures
from runner.engines.knn.text import TextFeatures
from runner.engines.problem import Problem
from runner.learners.blocks import Matrices, fold_tables

Features = ScaledFeatures | PooledFeatures | TextFeatures


def make_features(problem: Problem) -> Features:
    dataset, rows = problem.dataset, problem.plan.rows(problem.dataset)
    if not dataset.has_text:
        return _without_text(problem)
    tables = fold_tables(dataset, rows, problem.learner.preprocessing)
    assert isinstance(tables, Matrices)
    words = tables.blocks[-len(of_kind(dataset.reading["features"], "text")) :]
    others = None if len(words) == len(tables.blocks) else _without_text(problem)
    counts = [csr_array(block.table) for block in words]
    return TextFeatures(tables, counts, problem.learner.preprocessing.text != "counts", others)


def _without_text(problem: Problem) -> ScaledFeatures | PooledFeatures:
    dataset, learner, rows = problem.dataset, problem.learner, problem.plan.train
    codes, sizes = dataset.categories[rows], dataset.categories.max(axis=0) + 1
    many, sizes = sizes > MAX_CATEGORIES, sizes[sizes <= MAX_CATEGORIES]
    values = numbers = dataset.numbers.take(rows, axis=0)
    if len(sizes):
        indicators = np.zeros((len(rows), sizes.sum()), numbers.dtype)
        np.put_along_axis(indicators, codes[:, ~many] + np.cumsum(sizes) - sizes, 1, 1)
        values = np.hstack([numbers, indicators])
    incomplete = np.flatnonzero(np.isnan(np.einsum("ij->j", numbers)))
    scaler = learner.preprocessing.scaler
    imitated = Imitated.of(problem) if learner.ties == "estimator" else None
    scaled = ScaledFeatures(values, numbers.shape[1], incomplete, scaler, imitated)
    return PooledFeatures(scaled, codes[:, many]) if many.any() else scaled
