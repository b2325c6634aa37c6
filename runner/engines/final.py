"""The winner, fitted on all training rows, and its one look at the test rows."""

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline

from runner.config.schema import JobConfig
from runner.data.dataset import Dataset
from runner.engines.predictions import Predictions
from runner.engines.refit import stored_scores
from runner.learners.fitting import answer, fit, is_knn, watched
from runner.learners.grid import Grid
from runner.learners.preprocess import make_preprocessor
from runner.parallel.cores import core_budget
from runner.splits.plan import Plan


def fit_final(
    experiment: JobConfig, dataset: Dataset, plan: Plan, grid: Grid, best: int
) -> Pipeline:
    """A plain scikit-learn pipeline that takes the source columns and gives the source labels."""
    estimator = grid.candidate(best)
    rows = plan.train[plan.by_rank] if is_knn(estimator) else plan.train
    labels = dataset.labels[rows]
    preprocessor = make_preprocessor(dataset, grid.preprocess, grid.counts)
    with core_budget(experiment, len(rows)), watched(f"The final fit of {grid.label(best)}", []):
        fit(estimator, preprocessor.fit_transform(dataset.features.take(rows), labels), labels)
    return Pipeline([("preprocess", preprocessor), ("model", estimator)])


def predict_test(model: Pipeline, dataset: Dataset, plan: Plan) -> Predictions:
    """The model's own answers, as the predictions of a single candidate."""
    # By default scikit-learn takes a gigabyte for distances between sparse rows.
    with watched("Predicting the test rows", []), config_context(working_memory=64):
        table = model[0].transform(dataset.features.take(plan.test))
        values, votes = answer(model[-1], table, dataset.classes, scores=True)
    scores = None if votes is None else stored_scores(votes[np.newaxis], model[-1])
    return Predictions(values[:, np.newaxis], "the final model", scores)
