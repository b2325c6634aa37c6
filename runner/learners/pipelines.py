"""A user's own pipeline as a learner that engines know: a scaler, and the estimator behind it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from runner.data.dataset import Dataset
from runner.learners.estimators import with_params
from runner.learners.learner import Learner
from runner.learners.preprocess import SCALERS, Preprocessing, Scaler
from runner.learners.traits import has_probabilities


def equivalents(learner: Learner, dataset: Dataset) -> Iterator[tuple[list[int], Learner]]:
    """Lists of candidates, each with a learner that predicts the same from a matrix.

    Its estimator is no pipeline. Candidates that have no such equivalent are left out.
    """
    if learner.gives_decisions and any(map(has_probabilities, learner.bare_examples)):
        return  # an engine would give its probabilities
    if learner.preprocessing.form != "matrix" and _names_columns(learner, dataset):
        return  # a matrix has no names
    if type(learner.estimator) is not Pipeline:
        if preprocessing := _followed_by(learner.preprocessing, [], dataset):
            yield list(range(len(learner))), replace(learner, preprocessing=preprocessing)
        return
    prefix = f"{learner.estimator.steps[-1][0]}__"
    for numbers in learner.grouped(lambda key, _: not key.startswith(prefix)):
        points = [learner.grid[number] for number in numbers]
        outer = {key: value for key, value in points[0].items() if not key.startswith(prefix)}
        pipeline = with_params(clone(learner.estimator), clone(outer, safe=False))
        *before, last = (step for _, step in pipeline.steps if step not in (None, "passthrough"))
        if preprocessing := _followed_by(learner.preprocessing, before, dataset):
            grid = tuple(
                {k.removeprefix(prefix): p[k] for k in p if k not in outer} for p in points
            )
            yield numbers, replace(learner, estimator=last, grid=grid, preprocessing=preprocessing)


def _names_columns(learner: Learner, dataset: Dataset) -> bool:
    """Whether a parameter lists columns by name, as a booster's constraints may."""
    names = set(dataset.features.columns)

    def lists(value: Any) -> bool:
        items = value if isinstance(value, list | tuple | dict) else ()
        return any(each in names if isinstance(each, str) else lists(each) for each in items)

    settings = (learner.estimator.get_params(), *learner.grid)
    return any(lists(value) for params in settings for value in params.values())


def _followed_by(first: Preprocessing, steps: list[Any], dataset: Dataset) -> Preprocessing | None:
    if first.form == "matrix" and not steps:
        return first
    scaler = _scaler(steps)
    kinds = {rule["kind"] for rule in dataset.reading["features"].values()}
    if scaler is None or kinds != {"number"}:
        return None
    if first.form == "matrix":
        # A second scaler undoes the first, unless it leaves a column whose quartiles agree alone.
        return (
            replace(first, scaler=scaler) if first.scaler == "none" or scaler != "robust" else None
        )
    if first.form == "given" and np.shape(dataset.given)[1:] != dataset.numbers.shape[1:]:
        return None
    return None if np.isnan(dataset.numbers).any() else Preprocessing(scaler)


def _scaler(steps: list[Any]) -> Scaler | None:
    """The name of these steps, if they are one of our scalers with its default parameters."""
    if len(steps) != 1:
        return None if steps else "none"
    for name, kind in SCALERS.items():
        if type(steps[0]) is kind and steps[0].get_params() | {"copy": True} == kind().get_params():
            return name
    return None
