"""What scoring concludes from the held-out predictions."""

from dataclasses import dataclass

import numpy as np

from runner.inference.compare import Difference
from runner.messages import Notice


@dataclass(frozen=True)
class Estimate:
    """A score with its 95% interval."""

    value: float
    low: float
    high: float
    method: str  # the interval's method, in words


@dataclass(frozen=True, eq=False)
class MetricScores:
    """One metric over the main splits, for every candidate."""

    folds: np.ndarray  # (splits, candidates); NaN where a fold cannot define the metric
    mean: np.ndarray  # (candidates,), never NaN
    std: np.ndarray | None  # over folds; None for one split or a pooled metric
    low: np.ndarray
    high: np.ndarray
    pooled: bool  # `mean` is over all held-out rows at once, not a mean of `folds`
    method: str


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
    level_with_best: tuple[int, ...]  # the other candidates that cannot be told from it
    by_model: tuple[ModelBest, ...]  # in the order of `Grid.names`
    corrected: dict[str, Estimate] | None
    baseline: dict[str, Estimate]
    against_baseline: Difference | None  # the winner less the baseline, on the first metric
    nested: Nested | None
    training: np.ndarray | None  # (candidates,): the first metric on rows that were fitted
    evidence: dict[str, np.ndarray]  # what a paired comparison with another job needs
    notices: tuple[Notice, ...]
