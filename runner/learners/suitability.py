"""Fits that are bound to fail, or to mean nothing, are refused before the first one."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import assert_all_finite, get_tags

from runner.data.dataset import Dataset
from runner.learners.convert import to_frame
from runner.learners.errors import LearnerError
from runner.learners.estimators import final_step, is_a, parts
from runner.learners.inner import INNER_FOLDS
from runner.learners.learner import Learner
from runner.learners.traits import (
    LIGHTGBM,
    XGBOOST,
    has_class_scores,
    has_probabilities,
    is_foreign,
    needs_eval_set,
    takes_categories,
)
from runner.messages import InputError
from runner.splits.given import needs_groups
from runner.splits.plan import Plan
from runner.splits.rows import source_table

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
    if class_scores and not has_class_scores(estimator):
        cause = f"{name} gives neither probabilities nor decision values, which the scoring needs."
        raise LearnerError(cause, "scores")
    if patience := needs_eval_set(final_step(estimator)):
        raise InputError(
            f"{patience} needs validation rows of its own, and stopping on a fold's held-out rows "
            "would flatter its score. Leave it out, and list values of n_estimators in the grid: "
            "together they cost no more than the largest."
        )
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
    """A job keeps one kind of class score for a candidate, and `metric` needs decision values."""
    if not all(hasattr(each, "decision_function") for each in learner.bare_examples):
        cause = f"scoring={metric} needs decision values, which {learner.name} does not give."
        raise LearnerError(cause, "scores")
    if learner.calibrates:
        cause = f"scoring={metric} needs decision values, but this job keeps probabilities."
        raise LearnerError(cause, "decisions")


def check_table(learner: Learner, dataset: Dataset) -> None:
    """Whether each variant takes the table that the preprocessing makes, or hands on."""
    if learner.preprocessing.form != "matrix":
        estimators = list(filter(_takes_only_numbers, learner.bare_examples))
        if estimators and (
            not learner.as_given or isinstance(dataset.given, pd.DataFrame | np.ndarray)
        ):
            _check_columns(estimators, _handed_over(learner, dataset))
        return
    for estimator in learner.bare_examples:
        if dataset.has_text and not get_tags(estimator).input_tags.sparse:
            cause = "needs a dense table, and text makes a sparse column for every word."
            raise LearnerError(f"{type(estimator).__name__} {cause}", "dense")
    if is_a(learner.estimator, *_SEARCHERS):
        for numbers in learner.grouped(lambda key, _: key in ("metric", "p", "algorithm")):
            _check_distance(learner.bare(numbers[0]), dataset)


def _takes_only_numbers(estimator: Any) -> bool:
    """But for missing values and categories, if its traits say so. False where that is unknown."""
    tags, params = get_tags(estimator), estimator.get_params()
    known = is_a(estimator, LIGHTGBM, XGBOOST) or not is_foreign(estimator)
    delegates = len(parts(estimator)) > 1 or any(map(callable, params.values()))
    encodes = params.get("categorical_features") is not None and not takes_categories(estimator)
    return known and not (tags.no_validation or tags.input_tags.string or delegates or encodes)


def _handed_over(learner: Learner, dataset: Dataset) -> pd.DataFrame:
    table = source_table(dataset, np.arange(len(dataset)), learner.as_given)
    if not learner.as_given:
        return to_frame(dataset)(table)
    return (
        table
        if isinstance(table, pd.DataFrame)
        else pd.DataFrame(table.reshape(len(table), -1), copy=False)
    )


def _check_columns(estimators: list[Any], table: pd.DataFrame) -> None:
    for estimator in estimators:
        name, takes_missing = type(estimator).__name__, get_tags(estimator).input_tags.allow_nan
        taken = ["number", "bool", *["category"] * takes_categories(estimator)]
        for label, column in table.select_dtypes(exclude=taken).items():
            try:
                column.astype(object).dropna().to_numpy(float)  # as in a fit, "2" passes
            except (TypeError, ValueError):
                cause = f"{name} takes only numbers, and gets the column {label!r} as it is."
                raise LearnerError(cause, "columns") from None
        if not takes_missing and len(missing := table.columns[table.isna().any()]):
            cause = f"{name} takes no missing values, and gets those of the column {missing[0]!r}."
            raise LearnerError(cause, "columns")


def _check_distance(searcher: Any, dataset: Dataset) -> None:
    """Which distances suit a table is known only to scikit-learn's search, so try a made-up one."""
    usual = (searcher.metric, searcher.p) in (("minkowski", 2), ("euclidean", 2))
    if usual or searcher.metric_params:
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
    if (most := learner.neighbours.max(initial=0)) > (rows := plan.fewest_training_rows):
        cause = f"n_neighbors goes up to {most}, but the smallest training fold has {rows} rows."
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
    bare = learner.bare_examples if learner.calibrates else []
    names = (type(final_step(each)).__name__ for each in bare if not has_probabilities(each))
    return list(dict.fromkeys(names))


def check_classes(dataset: Dataset, plan: Plan) -> None:
    y = dataset.y[plan.train]
    if dataset.classes is not None and y.min() == y.max():
        raise InputError(
            f"Every training row has the class {dataset.classes[y[0]]}, so there is nothing to "
            "learn. The other classes are all among the test rows: hold fewer out."
        )
