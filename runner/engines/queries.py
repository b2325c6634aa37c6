"""For engines that solve many folds together: what they serve, and where their answers go."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from runner.engines import refit
from runner.engines.per_fold import with_training
from runner.engines.predictions import Predictions, join
from runner.engines.problem import Problem
from runner.learners.estimators import is_a
from runner.learners.learner import Learner
from runner.parallel.workers import Workers
from runner.splits.plan import Plan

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


@dataclass(frozen=True, eq=False)
class Queries:
    """The rows to predict: the plan's pairs, followed by its training sample."""

    rows: np.ndarray
    offsets: np.ndarray  # of each split's pairs
    sampled: dict[int, range]  # the places of a split's training sample

    @classmethod
    def of(cls, plan: Plan) -> "Queries":
        sample, offsets = plan.training_sample, plan.splits.offsets
        ends = offsets[-1] + np.cumsum([0, *map(len, sample.values())])
        sampled = dict(zip(sample, map(range, ends[:-1], ends[1:]), strict=True))
        return cls(np.concatenate([plan.splits.pair_rows, *sample.values()]), offsets, sampled)

    def runs(self, split: int, length: int) -> list[slice]:
        """The places of a split's queries, in runs of at most this length."""
        own = range(*self.offsets[split : split + 2]), self.sampled.get(split, range(0))
        return [slice(at, min(at + length, each.stop)) for each in own for at in each[::length]]

    def are_single(self, splits: np.ndarray) -> np.ndarray:
        """Whether each of these splits has just one row to predict, at `offsets[split]`."""
        sizes = self.offsets[splits + 1] - self.offsets[splits]
        return (sizes == 1) & ~np.isin(splits, list(self.sampled))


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
    learner, classes, splits = problem.learner, problem.dataset.classes, problem.plan.splits
    pairs = len(splits.pair_rows)
    size = pairs + sum(map(len, problem.plan.training_sample.values()))
    kind = np.dtype(float) if classes is None else np.min_scalar_type(len(classes) - 1)
    # Laid out as the answers are, so that storing one copies long runs.
    values, solved = np.empty((len(learner), size), kind).T, np.ones(len(learner), bool)
    scores: Any = None
    if classes is not None and problem.class_scores:
        scores = np.empty((len(learner), len(classes), size)).swapaxes(1, 2)
    for answer in answers:
        solved &= answer.solved
        values[answer.places] = answer.values.T
        if answer.scores is not None:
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
