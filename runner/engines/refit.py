"""The general engine, and the oracle for the others: fit every candidate on every fold."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from runner.engines.per_fold import Fold, predict_by_fold
from runner.engines.predictions import Predictions
from runner.engines.problem import Problem
from runner.learners import fitting
from runner.learners.estimators import leaf
from runner.learners.learner import Learner
from runner.learners.traits import frees_gil
from runner.parallel.workers import Workers

NAME = "refit"
METHOD = "one fit per candidate and fold"
AGREES_WITH_ESTIMATOR = True

# A fit on fewer rows is mostly Python, whatever its library.
_MIN_ROWS_FOR_THREADS = 1000


def supports(problem: Problem) -> bool:
    return True


def predict(problem: Problem, workers: Workers) -> Predictions:
    learner, threads = problem.learner, runs_in_threads(problem)
    each = [[number] for number in range(len(learner))]
    return predict_by_fold(problem, workers, Fits.of(learner), each, METHOD, threads)


def runs_in_threads(problem: Problem) -> bool:
    """Whether threads will keep the cores busy, so that no worker process need start."""
    large = len(problem.plan.train) >= _MIN_ROWS_FOR_THREADS
    return large and all(map(frees_gil, problem.learner.examples))


@dataclass(frozen=True, eq=False)
class Fits:
    """A learner's candidates as a `FitGroup` that shares nothing."""

    candidates: dict[int, Any]
    copies: bool

    @classmethod
    def of(cls, learner: Learner, numbers: Sequence[int] = ()) -> "Fits":
        """For these of its candidates, or for all."""
        # A user's own steps may write to X, as scikit-learn hands each fit a copy.
        copies = learner.preprocessing.form != "matrix" or any(map(_overwrites, learner.examples))
        return cls({n: learner.candidate(n) for n in numbers or range(len(learner))}, copies)

    def fitted(self, fold: Fold, number: int) -> Any:
        estimator = deepcopy(self.candidates[number])  # quicker than `clone`
        return fitting.fit(estimator, self._own(fold.train), fold.rows, fold.classes)

    def predicted(self, fold: Fold, model: Any) -> fitting.Predicted:
        return fitting.predict(model, self._own(fold.queries), fold.classes, fold.class_scores)

    def __call__(self, fold: Fold, numbers: Sequence[int]) -> Iterator[fitting.Predicted]:
        return (self.predicted(fold, self.fitted(fold, number)) for number in numbers)

    def _own(self, table: Any) -> Any:
        return deepcopy(table) if self.copies else table


def _overwrites(estimator: Any) -> bool:
    params = estimator.get_params().items()
    return any(value is False and leaf(key) in ("copy", "copy_X") for key, value in params)
