"""The winner, fitted on all training rows."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from runner.data.dataset import Dataset
from runner.data.given import take_rows
from runner.learners.fitting import fit, watched
from runner.learners.inner import bind_inner_splits
from runner.learners.learner import Learner
from runner.learners.neighbours import tie_order
from runner.learners.preprocess import make_preprocessor
from runner.learners.traits import searches_neighbours
from runner.splits.rows import Rows


def fit_final(learner: Learner, number: int, dataset: Dataset, rows: Rows) -> Pipeline:
    """A scikit-learn pipeline that takes the source columns and gives the source labels."""
    estimator = learner.candidate(number)
    if searches_neighbours(estimator):
        rows = rows.take(tie_order(learner, dataset, rows))
    preprocessor = make_preprocessor(dataset, learner.preprocessing)
    with watched(f"The final fit of {learner.label(number)}", []):
        bind_inner_splits(preprocessor, rows)
        source = source_table(learner, dataset, rows.positions)
        table = preprocessor.fit_transform(source, dataset.labels[rows.positions])
        estimator = fit(estimator, table, rows, dataset.classes)
    return Pipeline([("preprocess", preprocessor), ("model", estimator)])


def source_table(learner: Learner, dataset: Dataset, positions: np.ndarray) -> Any:
    """These of the Dataset's rows, as the learner's final model takes them."""
    if learner.preprocessing.form == "given":
        return take_rows(dataset.given, dataset.source_rows[positions])
    return dataset.features.take(positions)
