"""For engines that solve many folds together: what they serve, and where their answers go."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace
from numbers import Real
from typing import NamedTuple

import numpy as np

from runner.engines import refit
from runner.engines.predictions import Predictions, join
from runner.engines.problem import Problem
from runner.engines.queries import blank_arrays, with_training
from runner.learners.estimators import is_a
from runner.learners.learner import Learner
from runner.parallel.workers import Workers

# A task takes a millisecond or more for this many cells, which repays handing it to a thread.
_TASK_CELLS = 200_000
_MAX_TASKS = 256


def has_defaults(learner: Learner, estimator: str, but: Collection[str]) -> bool:
    """Whether each candidate is a bare `estimator`, with default parameters `but` for those."""
    if not all(is_a(each, estimator, exactly=True) for each in learner.examples):
        return False
    defaults = type(learner.estimator)().get_params()
    return all(
        key in but or value is defaults[key] or (np.isscalar(value) and value == defaults[key])
        for settings in learner.settings
        for key, value in settings.items()
    )


def values_of(learner: Learner, parameter: str) -> np.ndarray:
    """Each candidate's value, or NaN where that is not one finite number."""
    values = (settings[parameter] for settings in learner.settings)
    return np.array(
        [v if isinstance(v, Real) and math.isfinite(v) else np.nan for v in values], float
    )


def in_tasks(items: np.ndarray, cells: float, most: float = _MAX_TASKS) -> list[np.ndarray]:
    """Cut work of `cells` in all into tasks. Their number does not depend on the cores."""
    count = int(min(len(items), most, _MAX_TASKS, math.ceil(cells / _TASK_CELLS)))
    return np.array_split(items, max(count, 1)) if len(items) else []


class Answer(NamedTuple):
    """For some of the queries. A candidate that is not `solved` is left to refit."""

    places: np.ndarray | slice
    values: np.ndarray  # (candidates, places)
    scores: np.ndarray | None  # (candidates, classes, places)
    solved: np.ndarray  # (candidates,)


def from_logits(places: np.ndarray | slice, logits: np.ndarray, class_scores: bool) -> Answer:
    """`logits` are (candidates, classes, places), -inf for a class that a fold lacks."""
    best, classes = logits.max(axis=1), logits.shape[1]
    codes, before_best = np.zeros(best.shape, np.min_scalar_type(classes - 1)), True
    for code in range(classes - 1):  # several times quicker than `argmax` across rows
        before_best &= logits[:, code] != best
        codes += before_best
    solved = np.isfinite(best).all(axis=1)
    if not class_scores:
        return Answer(places, codes, None, solved)
    with np.errstate(invalid="ignore"):
        scores = np.exp(np.subtract(logits, best[:, None], out=logits), out=logits)
    scores /= scores.sum(axis=1, keepdims=True)
    return Answer(places, codes, scores, solved)


def collect(
    problem: Problem, workers: Workers, answers: Iterable[Answer], method: str
) -> Predictions:
    """Put the answers in their places, and refit the candidates that the engine gave up on."""
    learner, pairs = problem.learner, len(problem.plan.splits.pair_rows)
    values, scores = blank_arrays(problem, len(learner))
    solved = np.ones(len(learner), bool)
    for answer in answers:
        solved &= answer.solved
        values[answer.places] = answer.values.T
        if scores is not None and answer.scores is not None:
            scores[:, answer.places] = answer.scores.swapaxes(1, 2)
    if solved.all():
        return with_training(values, scores, pairs, learner, method)

    own, rest = np.flatnonzero(solved), np.flatnonzero(~solved)
    refitted = refit.predict(replace(problem, learner=learner.only(rest.tolist())), workers)
    if not len(own):
        return refitted
    scores = None if scores is None else scores[own]
    found = with_training(values[:, own], scores, pairs, learner.only(own.tolist()), method)
    return join([found, refitted], [own, rest])
