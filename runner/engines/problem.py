"""The seam between the core and the engines."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from runner.data.dataset import Dataset
from runner.engines.predictions import Predictions
from runner.learners.learner import Learner
from runner.parallel.workers import Workers
from runner.splits.plan import Plan

# From (targets, training rows of the plan): what `predict` would give with each of those targets.
ForTargets = Callable[[np.ndarray], Iterator[Predictions]]


@dataclass(frozen=True, eq=False)
class Problem:
    """What an engine is asked: every candidate of a learner, on every split of a plan.

    A part of a job is a smaller problem: see `Learner.only` and `Plan.only`.

    Attributes
    ----------
    class_scores
        Whether probabilities or decision values are wanted too.
    """

    dataset: Dataset
    plan: Plan
    learner: Learner
    class_scores: bool = False


class Engine(Protocol):
    """A way to get the predictions that fitting each candidate on each fold would give.

    An engine is a module with these three names, listed in `dispatch.ENGINES`. If it also sets
    ``SHARES_FOLDS``, a race asks it for all folds at once. If it has
    ``for_targets(problem, workers)``, that does the work which needs no target and returns a
    `ForTargets` that can be pickled, or None; a permutation test then calls that for every target.
    """

    NAME: str
    AGREES_WITH_ESTIMATOR: bool  # to rounding, on any data: the search classes take no others

    def supports(self, problem: Problem) -> bool:
        """Whether it gives the right predictions here, and sooner than refitting.

        It sees a user's pipeline of a scaler and an estimator as that estimator, with the scaler
        in `Learner.preprocessing`. Only the last engine gets other pipelines and other forms.
        """

    def predict(self, problem: Problem, workers: Workers) -> Predictions:
        """For the plan's pairs, and as `training` for `Plan.training_sample`."""
