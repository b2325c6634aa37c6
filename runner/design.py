"""A job as objects, with the checks that need all of them."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from runner.data.dataset import Dataset
from runner.engines import dispatch
from runner.engines.problem import Engine
from runner.learners.grid import Grid
from runner.learners.suitability import check_classes
from runner.learners.traits import has_class_scores, has_probabilities
from runner.messages import InputError
from runner.metrics.held_out import HeldOut, held_out_by
from runner.metrics.measure import perfect_score
from runner.metrics.metric import Metric, most_clusters, needs_class_scores
from runner.splits.plan import Plan

MAX_PREDICTION_BYTES = 8 * 2**30
_MOST_UNASKED_SCORES = 2**26  # a gigabyte of probabilities, kept only for the calibration curve

Threshold = float | Literal["tune"]


@dataclass(frozen=True, eq=False)
class Design:
    """Everything that is settled before the first fit.

    Attributes
    ----------
    metrics
        The first picks the winner.
    select
        "best", or "one_se" for the simplest candidate within one standard error of it.
    engines
        Tried in order. The last must support every problem.
    race
        Whether candidates that are clearly behind are dropped before the last fold.
    threshold
        On the positive class's probability, or "tune". It does not go with a race.
    refits_on_all
        Whether the model that is handed back is fitted on the test rows too.
    keeps_probabilities
        Whether a calibration curve is wanted. Without test rows it takes held-out probabilities.
    """

    dataset: Dataset
    plan: Plan
    grid: Grid
    metrics: tuple[Metric, ...]
    select: str
    seed: int
    engines: tuple[Engine, ...]
    _: KW_ONLY
    race: bool = False
    threshold: Threshold | None = None
    refits_on_all: bool = False
    keeps_probabilities: bool = False

    @cached_property
    def assignments(self) -> list[dispatch.Assignment]:
        """Which engine predicts for which candidates."""
        needed = needs_class_scores(self.metrics) or self.threshold is not None
        class_scores = needed or (self.keeps_probabilities and _calibrates_held_out(self))
        return dispatch.assign(self.dataset, self.plan, self.grid, class_scores, self.engines)

    def held_out(self, splits: range | np.ndarray, clusters: int | None = None) -> HeldOut:
        """The rows of these splits, by default in as many clusters as the metrics allow."""
        return held_out_by(self.dataset, self.plan, splits, clusters or most_clusters(self.metrics))

    def check(self) -> None:
        """Refuse what could not be scored, or not be held in memory."""
        check_classes(self.dataset, self.plan)
        _check_memory(self)
        _check_defined(self)


def _check_defined(design: Design) -> None:
    """Refuse, before any fit, a metric that the held-out rows themselves cannot define."""
    if np.ptp(design.dataset.y[design.plan.held_out]):
        return
    held = design.held_out(design.plan.main, 1)
    for metric in design.metrics:
        if np.isnan(perfect_score(metric, held)):
            raise InputError(
                f"scoring={metric.name} is not defined on the held-out rows, whose target has "
                "only one value. Hold out more rows, or use another metric."
            )


def _calibrates_held_out(design: Design) -> bool:
    """Whether the calibration curve must, and can, come from the held-out rows."""
    dataset, plan, grid = design.dataset, design.plan, design.grid
    if dataset.positive is None or len(plan.test):
        return False
    few = len(plan.splits.pair_rows) * len(grid) <= _MOST_UNASKED_SCORES
    examples = [each for learner in grid.learners for each in learner.examples]
    return few and all(map(has_class_scores, examples)) and any(map(has_probabilities, examples))


def _check_memory(design: Design) -> None:
    classes, pairs = design.dataset.classes, len(design.plan.splits.pair_rows)
    each = 8 if classes is None else np.min_scalar_type(len(classes)).itemsize
    size = pairs * len(design.grid) * each
    for engine, problem, candidates in design.assignments:
        # The kNN engine keeps neighbours, and counts their votes when they are asked for.
        stored = design.race or engine is not dispatch.knn
        if classes is not None and problem.class_scores and stored:
            size += pairs * len(candidates) * 8 * len(classes)
    if size > MAX_PREDICTION_BYTES:
        raise InputError(
            f"{len(design.grid):,} candidates x {pairs:,} held-out rows make {size / 2**30:,.0f} "
            f"GB of predictions; the limit is {MAX_PREDICTION_BYTES // 2**30} GB. Use fewer "
            "candidates or repeats, or a single validation set."
        )
