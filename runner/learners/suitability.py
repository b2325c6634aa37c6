"""Fits that are bound to fail, or to mean nothing, are refused before the first one."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, get_tags

from runner.data.dataset import Dataset
from runner.learners.estimators import parts
from runner.messages import InputError
from runner.splits.plan import Plan

CALIBRATION_FOLDS = 5


def check_estimator(estimator: Any, dataset: Dataset, class_scores: bool) -> None:
    name = type(estimator).__name__
    if not hasattr(estimator, "__sklearn_tags__"):
        raise InputError(f"{name} must inherit from sklearn.base.BaseEstimator.")
    tags = get_tags(estimator)
    if tags.estimator_type not in (None, "regressor" if dataset.classes is None else "classifier"):
        raise InputError(
            f"{name} does not do {dataset.task}, which is the task for {dataset.target}. Choose "
            "another estimator, or set dataset.task."
        )
    if tags.input_tags.pairwise:
        raise InputError(
            f"{name} is set to take a precomputed table of distances or kernel values, which folds "
            "cannot split. Give the features, and name a metric or kernel."
        )
    if dataset.has_text and not tags.input_tags.sparse:
        raise InputError(
            f"{name} needs a dense table, and text makes a sparse column for every word. Use "
            "model=linear, naive_bayes, svm or random_forest, or a pipeline that starts with "
            "TruncatedSVD."
        )
    scores = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
    if class_scores and not scores:
        raise InputError(
            f"{name} gives neither probabilities nor decision values, which the scoring needs. "
            "Use a metric of predicted classes, such as accuracy or f1."
        )
    if any(getattr(part, "decision_function_shape", None) == "ovo" for part in parts(estimator)):
        raise InputError(
            "decision_function_shape=ovo scores pairs of classes, not classes. Leave it out: it "
            "changes no prediction."
        )


def check_distances(searchers: Iterable[Any], dataset: Dataset) -> None:
    """Which distances suit a table is known only to scikit-learn's search, so try a made-up one."""
    width = dataset.numbers.shape[1] + sum(map(len, dataset.levels)) + dataset.has_text
    table = np.random.default_rng(0).random((2, width))
    table = sparse.csr_matrix(table) if dataset.has_text else table
    for searcher in searchers:
        try:
            with warnings.catch_warnings(action="ignore"):
                searcher.set_params(n_neighbors=1).fit(table, [0, 1])
                assert_all_finite(searcher.kneighbors(table[:1])[0], input_name="distance")
        except (TypeError, ValueError) as error:
            power = f" with p={searcher.p}" if searcher.metric == "minkowski" else ""
            cause = "it does not work on text" if dataset.has_text else str(error).split(".")[0]
            raise InputError(
                f"kNN cannot use metric={searcher.metric}{power} here: {cause}. Use euclidean, "
                "manhattan or cosine, with the default algorithm."
            ) from error


def check_classes(dataset: Dataset, plan: Plan, calibrated: str | None) -> None:
    """`calibrated` is the name of an estimator whose probabilities come from inner folds."""
    if dataset.classes is None:
        return
    y = dataset.y[plan.train]
    if y.min() == y.max():
        raise InputError(
            f"Every training row has the class {dataset.classes[y[0]]}, so there is nothing to "
            "learn. The other classes are all among the test rows: hold fewer out."
        )
    for split in range(len(plan.splits) if calibrated else 0):
        counts = np.bincount(y[plan.splits.train(split)])
        if len(rare := np.flatnonzero((counts > 0) & (counts < CALIBRATION_FOLDS))):
            raise InputError(
                f"{calibrated} has no probabilities, and calibrating it takes {CALIBRATION_FOLDS} "
                f"training rows of each class; fold {split} has {counts[rare[0]]} of class "
                f"{dataset.classes[rare[0]]}. Use model=linear, or a metric that needs no "
                "probabilities, such as roc_auc."
            )
