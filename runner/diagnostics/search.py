"""A job's search, repeated on other splits or other labels."""

from dataclasses import replace

import numpy as np

from runner.decisions.threshold import apply_threshold
from runner.design import Design
from runner.engines.predictions import Predictions
from runner.inference.choice import choose
from runner.metrics.fold_scores import FoldScores
from runner.metrics.held_out import HeldOut
from runner.metrics.measure import measure
from runner.splits.plan import EXCLUDED, Plan, Splits

# Where every split needs a fit of its own, a plan of more than the first is cut to the second.
MANY_SPLITS, FEW_SPLITS = 20, 10


def search_on(design: Design, plan: Plan) -> Design:
    """All that bears on the choice, and no more. Every candidate runs on every split."""
    metrics = design.metrics if design.threshold == "tune" else design.metrics[:1]
    settled = design.grid, metrics, design.select, design.seed, design.engines
    return Design(design.dataset, plan, *settled, threshold=design.threshold)


def decided(search: Design, predictions: Predictions) -> Predictions:
    """At the job's threshold, if it has one. A tuned one is tuned afresh."""
    if search.threshold is None:
        return predictions
    return apply_threshold(search, predictions).predictions


def winner(search: Design, held: HeldOut, predictions: Predictions) -> tuple[int, FoldScores]:
    """With every candidate's scores on the first metric."""
    [scores] = measure([(search.metrics[0], held)], predictions)
    return choose(search, held, scores), scores


def with_splits(plan: Plan, splits: Splits) -> Plan:
    main = range(len(splits))
    return replace(plan, splits=splits, main=main, outer=(), leave_p=None, sample=None)


def with_few_splits(plan: Plan, seed: int) -> Plan:
    """The plan itself, or some of its splits, or small ones joined into folds."""
    splits, count = plan.splits, len(plan.main)
    if count <= MANY_SPLITS:
        return plan if plan.leave_p is None else with_splits(plan, splits)
    if plan.forward:
        evenly = np.linspace(0, count - 1, MANY_SPLITS).astype(int)
        return with_splits(plan, splits.only(evenly.tolist()))
    folds = splits.only(plan.main).folds
    if 2 * splits.offsets[FEW_SPLITS] >= len(plan.train) or (folds == EXCLUDED).any():
        return with_splits(plan, splits.only(range(FEW_SPLITS)))
    # As under leave-one-out. Each row goes with the first split that holds it out.
    first = folds[(folds >= 0).argmax(axis=0), np.arange(folds.shape[1])]
    numbers, places = np.unique(first[first >= 0], return_inverse=True)
    first[first >= 0] = np.random.default_rng(seed).permutation(len(numbers))[places] % FEW_SPLITS
    return with_splits(plan, Splits(first[np.newaxis]))
