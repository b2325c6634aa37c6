"""Fits that are bound to fail, or to mean nothing, are refused before the first one."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, get_tags

from runner.data.dataset import Dataset
from runner.learners.errors import LearnerError
from runner.learners.estimators import final_step, is_a, leaf, parts
from runner.learners.inner import INNER_FOLDS
from runner.learners.learner import Learner
from runner.learners.traits import has_probabilities
from runner.messages import InputError
from runner.splits.given import needs_groups
from runner.splits.plan import Plan

_SEARCHERS = ("sklearn.neighbors.KNeighborsClassifier", "sklearn.neighbors.KNeighborsRegressor")


def check_estimator(estimator: Any, dataset: Dataset, class_scores: bool) -> None:
    name = type(estimator).__name__
    if not hasattr(estimator, "predict"):
        raise InputError(
            f"{name} cannot predict. Give a classifier or a regressor, or a pipeline that ends "
            "in one."
        )
    tags = get_tags(estimator)
    if tags.estimator_type not in (None, "regressor" if dataset.classes is None else "classifier"):
        cause = f"{name} does not do {dataset.task}, which is the task for {dataset.target}."
        raise LearnerError(cause, "task")
    if tags.input_tags.pairwise:
        raise InputError(
            f"{name} is set to take a precomputed table of distances or kernel values, which folds "
            "cannot split. Give the features, and name a metric or kernel."
        )
    if class_scores and not (
        has_probabilities(estimator) or hasattr(estimator, "decision_function")
    ):
        cause = f"{name} gives neither probabilities nor decision values, which the scoring needs."
        raise LearnerError(cause, "scores")
    for part in parts(estimator):
        if getattr(part, "decision_function_shape", None) == "ovo":
            raise InputError(
                "decision_function_shape=ovo scores pairs of classes, not classes. Leave it out: "
                "it changes no prediction."
            )
        if dataset.groups is None and needs_groups(getattr(part, "cv", None)):
            cause = f"The {type(part.cv).__name__} in {type(part).__name__} needs groups."
            raise LearnerError(cause, "groups")


def check_decisions(learner: Learner, metric: str) -> None:
    """A job keeps one kind of class score for a candidate: its probabilities, if it has any."""
    if any(map(has_probabilities, learner.examples)):
        cause = f"scoring={metric} needs decision values, but {learner.name} gives probabilities."
        raise LearnerError(cause, "scores")


def check_table(learner: Learner, dataset: Dataset) -> None:
    """Whether each variant takes the matrix that the preprocessing makes."""
    if learner.preprocessing.form != "matrix":
        return
    for estimator in (learner.bare(numbers[0]) for numbers in learner.variants):
        if dataset.has_text and not get_tags(estimator).input_tags.sparse:
            cause = "needs a dense table, and text makes a sparse column for every word."
            raise LearnerError(f"{type(estimator).__name__} {cause}", "dense")
    if is_a(learner.estimator, *_SEARCHERS):
        for numbers in learner.grouped(lambda key, _: key in ("metric", "p", "algorithm")):
            _check_distance(learner.bare(numbers[0]), dataset)


def _check_distance(searcher: Any, dataset: Dataset) -> None:
    """Which distances suit a table is known only to scikit-learn's search, so try a made-up one."""
    if (searcher.metric, searcher.p) == ("minkowski", 2) or searcher.metric_params:
        return
    width = dataset.numbers.shape[1] + sum(map(len, dataset.levels)) + dataset.has_text
    table = np.random.default_rng(0).random((2, width))
    table = sparse.csr_matrix(table) if dataset.has_text else table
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


def check_folds(learner: Learner, dataset: Dataset, plan: Plan) -> None:
    """Whether every training fold has the rows that the learner needs."""
    fixed = learner.estimator.get_params()
    keys = {
        key for params in (fixed, *learner.grid) for key in params if leaf(key) == "n_neighbors"
    }
    for key in keys:
        ks = (params.get(key, fixed.get(key)) for params in learner.grid)
        largest = max((k for k in ks if isinstance(k, int)), default=0)
        if largest > (rows := plan.fewest_training_rows):
            cause = f"{key} goes up to {largest}, but the smallest training fold has {rows} rows."
            raise LearnerError(cause, "neighbours")
    if dataset.classes is not None and (calibrated := calibrated_estimators(learner)):
        y = dataset.y[plan.train]
        for split in range(len(plan.splits)):
            counts = np.bincount(y[plan.splits.train(split)])
            if len(rare := np.flatnonzero((counts > 0) & (counts < INNER_FOLDS))):
                raise LearnerError(
                    f"{calibrated[0]} has no probabilities, and calibrating it takes {INNER_FOLDS} "
                    f"training rows of each class; fold {split} has {counts[rare[0]]} of class "
                    f"{dataset.classes[rare[0]]}.",
                    "calibration",
                )


def calibrated_estimators(learner: Learner) -> list[str]:
    """The names of those of its estimators that get their probabilities by calibration."""
    bare = (learner.bare(numbers[0]) for numbers in learner.variants if learner.calibrates)
    names = (type(final_step(each)).__name__ for each in bare if not has_probabilities(each))
    return list(dict.fromkeys(names))


def check_classes(dataset: Dataset, plan: Plan) -> None:
    y = dataset.y[plan.train]
    if dataset.classes is not None and y.min() == y.max():
        raise InputError(
            f"Every training row has the class {dataset.classes[y[0]]}, so there is nothing to "
            "learn. The other classes are all among the test rows: hold fewer out."
        )
