"""What scoring concludes from the held-out predictions."""

from dataclasses import dataclass

import numpy as np

from runner.inference.compare import Difference
from runner.inference.intervals import ErrorShape
from runner.messages import Notice


@dataclass(frozen=True)
class Estimate:
    """A score with its 95% interval, whose ends are NaN where none would hold."""

    value: float
    low: float
    high: float
    method: str  # the interval's method in words, or "no interval: " and the reason


@dataclass(frozen=True, eq=False)
class MetricScores:
    """One metric over the main splits, for every candidate."""

    folds: np.ndarray  # (splits, candidates); NaN where a fold cannot define the metric
    mean: np.ndarray  # (candidates,); NaN where it is undefined
    std: np.ndarray | None  # over folds; None for one split, or if a fold lacks a score
    low: np.ndarray
    high: np.ndarray
    pooled: bool  # the winner's `mean` is over all held-out rows at once, not a mean of `folds`
    method: str  # as `Estimate.method`, for the winner


@dataclass(frozen=True, eq=False)
class Nested:
    scores: dict[str, Estimate]
    std: dict[str, float | None]
    choices: tuple[int, ...]  # the candidate chosen in each outer fold
    outer: dict[str, np.ndarray]  # (outer folds,): each choice's score on its outer fold
    inner: np.ndarray  # (outer folds, candidates): the first metric's inner scores


@dataclass(frozen=True)
class ModelBest:
    """The candidate that the selection rule picks among those of one model."""

    name: str
    best: int  # its position in the grid
    difference: Difference | None  # its first metric less the winner's; None for the winner


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Dictionaries are keyed by metric name, with the metric that picks the winner first."""

    scores: dict[str, MetricScores]
    best: int
    level_with_best: tuple[int, ...]  # the other candidates that could be the best
    by_model: tuple[ModelBest, ...]  # in the order of `Grid.names`
    corrected: dict[str, Estimate] | None
    baseline: dict[str, Estimate]
    against_baseline: Difference | None  # the winner less the baseline, on the first metric
    nested: Nested | None
    training_scores: dict[str, np.ndarray]  # (candidates,), on rows that were fitted
    error_shapes: dict[str, ErrorShape]  # the winner's, for the intervals of its test scores
    evidence: dict[str, np.ndarray]  # what a paired comparison with another job needs
    notices: tuple[Notice, ...]
    folds_run: np.ndarray | None = None  # (candidates,), after a race

    @property
    def training(self) -> np.ndarray | None:
        """The first metric's training scores."""
        return self.training_scores.get(next(iter(self.scores)))
