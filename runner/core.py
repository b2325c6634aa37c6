"""Cross-validation on objects: from a dataset, a plan, learners and metrics to the test score."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cache, cached_property

import numpy as np
from sklearn.pipeline import Pipeline

from runner.data.dataset import Dataset
from runner.decisions.subgroups import Subgroup, score_subgroups
from runner.decisions.threshold import (
    Threshold,
    Thresholded,
    apply_threshold,
    at_thresholds,
    with_threshold,
)
from runner.engines import dispatch
from runner.engines.predictions import Predictions, from_arrays
from runner.engines.problem import Engine
from runner.engines.staged import StagedPredictions
from runner.inference.evaluate import check_defined, evaluate, score_test
from runner.inference.evaluation import Estimate, Evaluation
from runner.inference.race import Race
from runner.learners.final import fit_final, predict_final
from runner.learners.grid import Grid
from runner.learners.suitability import check_classes
from runner.learners.traits import has_class_scores, has_probabilities
from runner.messages import InputError
from runner.metrics.metric import Metric, needs_class_scores
from runner.parallel.cores import core_budget
from runner.parallel.workers import Workers
from runner.splits.plan import Plan
from runner.splits.rows import Rows, source_table

MAX_PREDICTION_BYTES = 8 * 2**30
_MOST_UNASKED_SCORES = 2**26  # a gigabyte of probabilities, kept only for the calibration curve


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

    def check(self) -> None:
        """Refuse what could not be scored, or not be held in memory."""
        check_classes(self.dataset, self.plan)
        _check_memory(self)
        check_defined(self.dataset, self.plan, self.metrics)


@dataclass(frozen=True, eq=False)
class Findings:
    """What `cross_validate` finds. `tested` and `test_scores` are None without test rows."""

    predictions: Predictions
    evaluation: Evaluation
    model: Callable[[], Pipeline]  # the one to hand back; fitted when it is first needed
    tested: Predictions | None
    test_scores: dict[str, Estimate] | None
    thresholded: Thresholded | None = None
    subgroups: tuple[Subgroup, ...] = ()


def cross_validate(design: Design, workers: Workers) -> Findings:
    """Choose a candidate on the validation splits, then score it once on the test rows."""
    dataset, plan, grid, metrics = design.dataset, design.plan, design.grid, design.metrics
    if design.race:
        race = Race(dataset, plan, grid, metrics[0], design.select, design.seed)
        predictions = race.run(StagedPredictions(design.assignments, workers))
    else:
        predictions = dispatch.predict(design.assignments, workers)
    thresholded = cross_fitted = baseline_class = None
    if design.threshold is not None:
        thresholded = apply_threshold(design.threshold, dataset, plan, metrics, predictions)
        predictions, cross_fitted, baseline_class = (
            thresholded.predictions,
            thresholded.cross_fitted,
            thresholded.baseline_class,
        )
    evaluation = evaluate(
        dataset,
        plan,
        grid,
        metrics,
        predictions,
        design.select,
        design.seed,
        cross_fitted,
        baseline_class,
    )
    learner, number = grid.locate(evaluation.best)

    @cache
    def fitted(on_all: bool) -> Pipeline:
        rows = Rows.of(dataset, plan.forward) if on_all else plan.rows(dataset)
        with core_budget(workers.cores, len(rows)):
            return fit_final(learner, number, dataset, rows)

    @cache
    def final() -> Pipeline:
        model = fitted(design.refits_on_all)
        return (
            with_threshold(model, thresholded.thresholds[evaluation.best], dataset)
            if thresholded
            else model
        )

    tested = test_scores = None
    if len(plan.test):  # The choice is made. Only now does a model meet the test rows.
        model, table = fitted(False), source_table(dataset, plan.test, learner.as_given)
        with core_budget(workers.cores, len(plan.train)):
            y_pred, scores = predict_final(model, table, dataset.classes, scores=True)
        stacked = None if scores is None else scores[np.newaxis]
        tested = from_arrays(y_pred[:, None], "", stacked, [has_probabilities(model[-1])])
        if thresholded:
            tested = at_thresholds(
                thresholded.thresholds[[evaluation.best]], tested, dataset.positive
            )
        test_scores = score_test(dataset, plan, metrics, tested, evaluation)
    subgroups = tuple(score_subgroups(dataset, plan, metrics, evaluation, predictions, tested))
    return Findings(predictions, evaluation, final, tested, test_scores, thresholded, subgroups)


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
