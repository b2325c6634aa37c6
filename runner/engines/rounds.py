"""Boosting and forests: one fit with the most rounds, read off at each smaller number of them."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from runner.engines import boosters, refit
from runner.engines.per_fold import Fold, predict_by_fold, sharing_groups
from runner.engines.predictions import Predictions
from runner.engines.problem import Problem
from runner.learners import fitting
from runner.learners.estimators import is_a
from runner.learners.labels import EncodedLabelsClassifier
from runner.learners.learner import Learner
from runner.learners.traits import FORESTS, LIGHTGBM, XGBOOST, has_rounds, rounds_parameter
from runner.parallel.workers import Workers

NAME = "rounds"
METHOD = "one fit per fold for all numbers of rounds"
METHOD_OF_BINS = "one fit per candidate and fold, on columns binned once per fold"
AGREES_WITH_ESTIMATOR = True  # a shorter run is the start of a longer one

# A stage is the regressor's predictions, or the probabilities of the classes that it was fitted on.
Stages = Iterator[np.ndarray]


class _Candidate(NamedTuple):
    rounds: int  # 0 if they do not add up
    bins: int  # the same for boosters that can share them; 0 if it is fitted by its own class


def supports(problem: Problem) -> bool:
    learner = problem.learner
    if not rounds_parameter(learner.estimator):
        return False
    candidates = _candidates(learner)
    binned = [each.bins for each in candidates if each.bins]
    return len(set(binned)) < len(binned) or len(_groups(learner, candidates)) < len(learner)


def predict(problem: Problem, workers: Workers) -> Predictions:
    learner = problem.learner
    groups = _groups(learner, candidates := _candidates(learner))
    fit_group = partial(_fit, refit.Fits.of(learner, [group[-1] for group in groups]), candidates)
    method = METHOD if len(groups) < len(learner) else METHOD_OF_BINS
    threads = refit.runs_in_threads(problem)
    return predict_by_fold(problem, workers, fit_group, groups, method, threads)


def _candidates(learner: Learner) -> list[_Candidate]:
    estimator, parameter = learner.estimator, rounds_parameter(learner.estimator)
    bins = np.zeros(len(learner), int)
    if is_a(estimator, LIGHTGBM, XGBOOST):
        alike = learner.grouped(lambda key, _: boosters.shapes_bins(estimator, key))
        for place, numbers in enumerate(alike, start=1):
            bins[numbers] = place
    return [
        _Candidate(own[parameter], int(bins[n])) if has_rounds(estimator, own) else _Candidate(0, 0)
        for n, own in enumerate(learner.settings)
    ]


def _groups(learner: Learner, candidates: list[_Candidate]) -> list[list[int]]:
    """Those with the same bins follow one another, since a fold keeps only the latest."""
    shared, rounds = [rounds_parameter(learner.estimator)], [each.rounds for each in candidates]
    groups = sharing_groups(learner, shared, lambda n: rounds[n] > 0, rounds.__getitem__)
    return sorted(groups, key=lambda group: candidates[group[0]].bins)


def _fit(
    fits: refit.Fits, candidates: list[_Candidate], fold: Fold, numbers: Sequence[int]
) -> Iterator[fitting.Predicted]:
    counts, longest = [candidates[number].rounds for number in numbers], numbers[-1]
    if bins := candidates[longest].bins:
        return boosters.fit(fits.candidates[longest], fold, counts, bins)
    if len(numbers) == 1:
        return fits(fold, numbers)
    model = fits.fitted(fold, longest)
    labels = getattr(model, "classes_", None)
    if isinstance(model, EncodedLabelsClassifier):
        model, labels = model.estimator_, model.classes_[:: model.step_]
    read_off = _forest_stages if is_a(model, *FORESTS) else _boosting_stages
    stages = read_off(model, fold.queries, counts)
    return fitting.from_outputs(stages, labels, fold.classes, fold.class_scores)


def _forest_stages(forest: Any, queries: Any, counts: list[int]) -> Stages:
    queries, total = queries.astype(np.float32), 0.0
    checks = sparse.issparse(queries)  # a dense table is now as the trees take it
    for start, stop in pairwise([0, *counts]):
        for tree in forest.estimators_[start:stop]:
            total = total + getattr(tree, "predict_proba", tree.predict)(queries, checks)
        yield np.divide(total, stop)


def _boosting_stages(model: Any, queries: Any, counts: list[int]) -> Stages:
    staged = getattr(model, "staged_predict_proba", model.staged_predict)(queries)
    stage: Any = None
    for start, stop in pairwise([0, *counts]):
        for _ in range(start, stop):
            stage = next(staged, stage)  # a run that stopped early stays as it was
        if is_a(model, "sklearn.ensemble.GradientBoostingClassifier") and stage.shape[1] == 2:
            # Unlike the other classifiers, it gives an even chance to the second class.
            stage[stage[:, 1] == 0.5, 0] = np.nextafter(0.5, 0)
        yield stage
