"""Cross-validation on objects: from a dataset, a plan, learners and metrics to the test score."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from sklearn.pipeline import Pipeline

from runner.decisions.subgroups import Subgroup, score_subgroups
from runner.decisions.threshold import Thresholded, apply_threshold, at_thresholds, with_threshold
from runner.design import Design
from runner.engines import dispatch
from runner.engines.predictions import Predictions, from_arrays
from runner.engines.staged import StagedPredictions
from runner.inference.evaluate import evaluate, score_test
from runner.inference.evaluation import Estimate, Evaluation
from runner.inference.race import Race
from runner.learners.final import fit_final, predict_final
from runner.learners.traits import has_probabilities
from runner.parallel.cores import core_budget
from runner.parallel.workers import Workers
from runner.splits.rows import Rows, source_table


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
    cut = None if design.threshold is None else apply_threshold(design, predictions)
    if cut is None:
        evaluation = evaluate(design, predictions)
    else:
        predictions = cut.predictions
        evaluation = evaluate(design, predictions, cut.cross_fitted, cut.baseline_class)
    learner, number = grid.locate(evaluation.best)

    @cache
    def fitted(on_all: bool) -> Pipeline:
        rows = Rows.of(dataset, plan.forward) if on_all else plan.rows(dataset)
        with core_budget(workers.cores, len(rows)):
            return fit_final(learner, number, dataset, rows)

    @cache
    def final() -> Pipeline:
        model = fitted(design.refits_on_all)
        return with_threshold(model, *cut.of(evaluation.best), dataset) if cut else model

    tested = test_scores = None
    if len(plan.test):  # The choice is made. Only now does a model meet the test rows.
        model, table = fitted(False), source_table(dataset, plan.test, learner.as_given)
        with core_budget(workers.cores, len(plan.train)):
            y_pred, scores = predict_final(learner, model, table, dataset.classes)
        probabilities = has_probabilities(model[-1]) and not learner.gives_decisions
        stacked = None if scores is None else scores[np.newaxis]
        tested = from_arrays(y_pred[:, None], "", stacked, [probabilities])
        if cut:
            tested = at_thresholds(cut.thresholds[[evaluation.best]], tested, dataset.positive)
        test_scores = score_test(design, tested, evaluation)
    subgroups = tuple(score_subgroups(design, evaluation, predictions, tested))
    return Findings(predictions, evaluation, final, tested, test_scores, cut, subgroups)
