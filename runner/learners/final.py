"""The winner, fitted on all training rows, and its predictions of other rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline

from runner.data.dataset import Dataset
from runner.learners.convert import category_codes
from runner.learners.fitting import Predicted, fit, predict, watched
from runner.learners.inner import bind_inner_splits
from runner.learners.learner import Learner
from runner.learners.neighbours import tie_order
from runner.learners.preprocess import make_preprocessor
from runner.learners.traits import ScoredByDecisions, searches_neighbours
from runner.splits.rows import Rows, source_table

_WORKING_MEMORY_MB = 64  # scikit-learn would take a gigabyte for distances between sparse rows


def fit_final(learner: Learner, number: int, dataset: Dataset, rows: Rows) -> Pipeline:
    """A scikit-learn pipeline that takes the source columns and gives the source labels."""
    estimator = replace(learner, gives_decisions=False).candidate(number)
    if searches_neighbours(estimator):
        rows = rows.take(tie_order(learner, dataset, rows))
    preprocessor = make_preprocessor(dataset, learner.preprocessing)
    with watched(f"The final fit of {learner.label(number)}", []):
        bind_inner_splits(preprocessor, rows)
        source = source_table(dataset, rows.positions, learner.as_given)
        table = preprocessor.fit_transform(source, dataset.labels[rows.positions])
        estimator = fit(estimator, table, rows, dataset.classes)
    if not learner.as_given:  # so that `predict` can tell which cells are new to the model
        preprocessor.category_codes_ = category_codes(dataset)
    return Pipeline([("preprocess", preprocessor), ("model", estimator)])


def predict_final(
    learner: Learner,
    model: Pipeline,
    table: Any,
    classes: np.ndarray | None,
    scores: bool = True,
    preprocess: bool = True,
) -> Predicted:
    """As `fitting.predict` in a fold. Without `preprocess`, the table is past the first step."""
    last = ScoredByDecisions(model.steps[-1:]) if learner.gives_decisions else model[-1]
    with watched("Predicting the test rows", []), config_context(working_memory=_WORKING_MEMORY_MB):
        return predict(last, model[0].transform(table) if preprocess else table, classes, scores)
