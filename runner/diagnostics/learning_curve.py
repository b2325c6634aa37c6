"""The search on parts of each split's training rows, scored on the same held-out rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from runner.core import Findings
from runner.design import Design
from runner.diagnostics.search import decided, search_on, winner, with_few_splits, with_splits
from runner.engines import dispatch
from runner.engines.predictions import Predictions
from runner.inference.baseline import priors_by_split
from runner.inference.compare import Difference, differences_from, paired_statistics
from runner.inference.estimates import baselines, with_intervals
from runner.inference.evaluate import training_scores
from runner.inference.evaluation import Estimate
from runner.learners.errors import FitError
from runner.learners.grid import Grid
from runner.messages import InputError, Message, Notice
from runner.metrics.held_out import held_out_by
from runner.metrics.metric import most_clusters
from runner.parallel.workers import Workers
from runner.splits.holdout import midpoints
from runner.splits.plan import EXCLUDED, TRAINS, Plan, Splits
from runner.splits.rows import Rows, group_strata, time_points

SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4)  # of the largest training fold, which comes last
MIN_ROWS = 5


class Point(NamedTuple):
    rows: int  # in a training fold, on average
    candidate: int  # the winner at this size
    training: float
    validation: Estimate


@dataclass(frozen=True, eq=False)
class LearningCurve:
    """`gain` is the last point's score less that of the one with `since` rows, about half."""

    points: tuple[Point, ...]
    since: int
    gain: Difference | None
    notices: tuple[Notice, ...]


def check_curve(design: Design) -> None:
    if not smaller_plans(design, with_few_splits(design.plan, design.seed)):
        raise InputError(
            "learning_curve=true trains on parts of each fold, but these folds cannot be made "
            f"smaller: a part needs {MIN_ROWS} rows, whole groups or time points, and as many rows "
            "as a model has neighbours. Leave it out."
        )


def learning_curve(design: Design, findings: Findings, workers: Workers) -> LearningCurve:
    dataset, metric = design.dataset, design.metrics[0]
    whole = with_few_splits(design.plan, design.seed)
    if design.race:  # its predictions are not all there
        whole = with_splits(whole, whole.splits.only(whole.main))
    held = held_out_by(dataset, whole, whole.main, most_clusters([metric]))
    baseline = baselines([metric], held, priors_by_split(dataset, whole, held))
    points, statistics, failures = [], [], []
    for plan in [*smaller_plans(design, whole), whole]:
        rows, numbers = _mean_rows(plan), _that_fit(design.grid, plan)
        search = replace(search_on(design, plan), grid=design.grid.only(numbers))
        try:
            known = plan is design.plan
            predictions = findings.predictions if known else _predict(search, workers, rows)
        except (FitError, InputError) as error:
            if plan is whole:
                raise
            failures.append(Message(f"The learning curve has no point at {rows:,} rows. ", error))
            continue
        best, scores = winner(search, held, predictions)
        y_pred = predictions.values[held.pairs, best][:, np.newaxis]
        [scored] = with_intervals(held, [scores.among(np.array([best]))], y_pred, baseline)
        fitted = training_scores(search, predictions.training).get(metric.name)
        training = np.nan if fitted is None else fitted[best]
        points.append(Point(rows, int(numbers[best]), float(training), scored.estimate()))
        statistics.append(paired_statistics(metric, held, scores, best))
    half = int(np.argmin([abs(2 * point.rows - points[-1].rows) for point in points[:-1]] or [0]))
    gain = differences_from(0, [statistics[half], statistics[-1]])[1] if points[1:] else None
    notices = tuple(Notice("diagnostic_failed", message) for message in failures[-1:])
    return LearningCurve(tuple(points), points[half].rows, gain, notices)


def smaller_plans(design: Design, whole: Plan) -> list[Plan]:
    """By size, the main splits of `whole` with a part of their training rows, each in a round."""
    splits, rows = whole.splits, whole.rows(design.dataset)
    sizes = np.rint(np.array(SHARES) * splits.train_sizes[: len(whole.main)].max())
    sizes = sizes[sizes >= MIN_ROWS]
    folds = np.full((len(sizes), len(whole.main), len(rows)), EXCLUDED, np.int32)
    random = np.random.default_rng([design.seed, 2])  # not the splitters' own sequence
    for split in whole.main:
        train = splits.train(split)
        places = _places(rows.take(train), random)
        totals = np.cumsum(np.bincount(places))
        for part, size in zip(folds, sizes, strict=True):
            part[split, train[places <= np.abs(totals - size).argmin()]] = TRAINS
            part[split, splits.held_out(split)] = split
    plans = {_mean_rows(plan): plan for plan in (with_splits(whole, Splits(f)) for f in folds)}
    plans.pop(_mean_rows(whole), None)
    return [plan for plan in plans.values() if len(_that_fit(design.grid, plan))]


def _places(rows: Rows, random: np.random.Generator) -> np.ndarray:
    """When each row joins the training set: the latest first, or else whole groups at random."""
    if rows.times is not None:
        points = time_points(rows.times)
        return points.max() - points
    units = random.permutation(rows.unit_count)[rows.units]
    if not rows.has_classes:
        return units
    # One of each class comes first, and the rest follow in the classes' proportions.
    strata = group_strata(units, rows.y)
    shares = midpoints(np.ones(len(strata)), strata)
    shares[np.unique(strata, return_index=True)[1]] = 0
    return np.argsort(np.argsort(shares, kind="stable"))[units]


def _mean_rows(plan: Plan) -> int:
    return round(plan.splits.train_sizes[: len(plan.main)].mean())


def _that_fit(grid: Grid, plan: Plan) -> np.ndarray:
    """The candidates that ask for no more neighbours than a training fold has rows."""
    neighbours = np.concatenate([learner.neighbours for learner in grid.learners])
    return np.flatnonzero(neighbours <= plan.fewest_training_rows)


def _predict(search: Design, workers: Workers, rows: int) -> Predictions:
    with workers.scope(str(rows)):
        return decided(search, dispatch.predict(search.assignments, workers))
