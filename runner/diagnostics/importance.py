"""Permutation importance: what the winner loses on held-out rows when a column is shuffled."""

from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from runner.core import Design, Findings, predict_rows
from runner.decisions.threshold import with_threshold
from runner.diagnostics.columns import column_names, repeated_rows, with_column
from runner.diagnostics.search import search_on, with_few_splits
from runner.engines.predictions import Predictions, from_arrays
from runner.inference.dependence import persistence
from runner.inference.intervals import uncertainty
from runner.inference.selection import merits
from runner.learners.final import fit_final, source_table
from runner.messages import InputError
from runner.metrics.held_out import HeldOut, one_split
from runner.metrics.measure import measure
from runner.metrics.metric import Metric, most_clusters
from runner.parallel.workers import Workers

# Every column costs a prediction of whole rows, so a wide table would take the square of its
# width. It gets fewer repeats and then fewer rows, down to 250 at the limit.
MAX_COLUMNS = 2000
MAX_PREDICTIONS = 500_000
MAX_COLUMN_PREDICTIONS = 10_000
MAX_REPEATS = 10
_TASK_COLUMNS = 8


class Importance(NamedTuple):
    """How much worse the first metric gets, with its 95% interval."""

    column: str
    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Importances:
    columns: tuple[Importance, ...]  # largest first
    part: str  # "test" or "validation"
    rows: int
    repeats: int


class _Part(NamedTuple):
    """The rows that one model predicts."""

    train: np.ndarray  # among the plan's training rows
    places: np.ndarray  # among the scored rows


@dataclass(frozen=True, eq=False)
class _Shared:
    search: Design
    best: int
    threshold: float | None
    model: Pipeline | None  # if the job has fitted it already
    table: Any  # the scored rows
    donors: np.ndarray  # (repeats, scored rows): the row whose cell each one gets


def check_importance(design: Design) -> None:
    for learner in design.grid.learners:
        table = source_table(learner, design.dataset, design.plan.train[:1])
        if (count := len(column_names(table, design.dataset))) > MAX_COLUMNS:
            raise InputError(
                f"importance=true predicts again for each of {count:,} columns; the limit is "
                f"{MAX_COLUMNS:,}. Choose fewer with dataset.features, or leave it out."
            )


def importance(design: Design, findings: Findings, workers: Workers) -> Importances:
    """On the test rows; without any, on each fold's rows with the winner fitted on the others."""
    dataset, plan, best = design.dataset, design.plan, findings.evaluation.best
    learner, cut, tested = design.grid.locate(best)[0], findings.thresholded, len(plan.test) > 0
    names = column_names(source_table(learner, dataset, plan.train[:1]), dataset)
    budget = min(MAX_COLUMN_PREDICTIONS, MAX_PREDICTIONS // len(names))
    random = np.random.default_rng([design.seed, 5])
    held, parts = _scored_rows(design, budget, random)
    count, repeats = len(held.y), min(MAX_REPEATS, budget // len(held.y))
    shared = _Shared(
        search_on(design, plan),
        best,
        threshold=cut.thresholds[best] if cut else None,
        model=findings.model() if tested and not design.refits_on_all else None,
        table=source_table(learner, dataset, held.rows),
        donors=np.array([random.permutation(count) for _ in range(repeats)]),
    )
    columns = [None, *range(len(names))]
    step = len(columns) if shared.model is None else _TASK_COLUMNS
    chunks = [columns[start : start + step] for start in range(0, len(columns), step)]
    tasks = [(part, chunk) for part in parts for chunk in chunks]
    found = list(chain.from_iterable(workers.map(_predict, shared, tasks, name="shuffling")))
    by_column = [found[place :: len(columns)] for place in range(len(columns))]
    values, low, high = _losses(design.metrics[0], held, shared.donors, by_column)
    ranked = tuple(
        Importance(names[at], values[at], low[at], high[at])
        for at in np.argsort(-merits(1, values), kind="stable")
    )
    return Importances(ranked, "test" if tested else "validation", held.clusters.rows, repeats)


def _scored_rows(
    design: Design, most: int, random: np.random.Generator
) -> tuple[HeldOut, list[_Part]]:
    plan, tested = design.plan, len(design.plan.test) > 0
    splits, rows, owners = plan.splits, plan.test, np.zeros(len(plan.test), int)
    if not tested:
        few = with_few_splits(plan, design.seed)
        splits, pairs = few.splits, slice(few.splits.offsets[len(few.main)])
        rows, owners = plan.train[splits.pair_rows[pairs]], splits.pair_splits[pairs]
    sample = np.sort(random.permutation(len(rows))[:most])
    numbers, sizes = np.unique(owners[sample], return_counts=True)
    held = one_split(design.dataset, plan, rows[sample], most_clusters(design.metrics[:1]))
    if tested:
        return held, [_Part(np.arange(len(plan.train)), np.arange(len(sample)))]
    ratio = np.diff(splits.offsets)[numbers].sum() / splits.train_sizes[numbers].sum()
    parts = [_Part(splits.train(s), np.flatnonzero(owners[sample] == s)) for s in numbers]
    return replace(held, sizes=sizes, test_to_train=ratio), parts


class _Predicted(NamedTuple):
    """Of one part and one column. The arrays start with the axes (repeats, the part's rows)."""

    values: np.ndarray
    scores: np.ndarray | None
    probabilities: bool


def _predict(shared: _Shared, task: tuple[_Part, list[int | None]]) -> list[_Predicted]:
    """For each column in turn, all repeats in one call. None leaves the rows as they are."""
    (train, places), columns = task
    model, search = shared.model or _fitted(shared, train), shared.search
    donors = shared.donors[:, places]
    table = repeated_rows(shared.table, np.tile(places, len(donors)))
    others, found = repeated_rows(shared.table, donors.ravel()), []
    for column in columns:
        mixed = deepcopy(table) if column is None else with_column(table, column, others)
        predicted = predict_rows(model, mixed, search.dataset.classes)
        scores, probabilities = None, False
        if search.metrics[0].needs != "values" and predicted.class_scores is not None:
            [(_, own)] = predicted.class_scores([0])
            scores, probabilities = own.votes.reshape(*donors.shape, -1), own.total is not None
        found.append(_Predicted(predicted.values.reshape(donors.shape), scores, probabilities))
    return found


def _fitted(shared: _Shared, train: np.ndarray) -> Pipeline:
    search, dataset = shared.search, shared.search.dataset
    rows = search.plan.rows(dataset).take(train)
    model = fit_final(*search.grid.locate(shared.best), dataset, rows)
    return model if shared.threshold is None else with_threshold(model, shared.threshold, dataset)


def _of_repeat(by_column: list[list[_Predicted]], repeat: int) -> Predictions:
    """With the columns in the place of candidates."""

    def stacked(name: str) -> np.ndarray:
        return np.array(
            [np.concatenate([getattr(part, name)[repeat] for part in own]) for own in by_column]
        )

    first = by_column[0][0]
    scores = None if first.scores is None else stacked("scores")
    return from_arrays(stacked("values").T, "", scores, [first.probabilities] * len(by_column))


def _losses(
    metric: Metric, held: HeldOut, donors: np.ndarray, by_column: list[list[_Predicted]]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's mean loss against the first entry, and the ends of its interval."""

    def loss(scores: np.ndarray) -> np.ndarray:
        return metric.sign * (scores[..., :1] - scores[..., 1:])

    totals: Any = 0, 0, 0
    for repeat, order in enumerate(donors):
        predictions = _of_repeat(by_column, repeat)
        # A row counts twice: it is predicted, and it lends its cell to another row. Without the
        # second part the interval of a column that matters is up to half as wide as it should be.
        lenders = replace(held, clusters=replace(held.clusters, codes=held.clusters.codes[order]))
        own, lent = measure([(metric, held), (metric, lenders)], predictions)
        parts = own.mean, own.influence + lent.influence, own.deviations
        totals = [t + loss(part) / len(donors) for t, part in zip(totals, parts, strict=True)]
    mean, influence, deviations = totals
    columns = own.among(np.arange(1, len(by_column)))
    losses = replace(columns, mean=mean, influence=influence, deviations=deviations)
    # Like an error, a loss has its long tail on the upper side.
    as_error = replace(metric, greater_is_better=False, proportion=False)
    sure = uncertainty(as_error, held, losses, persistence(held, predictions.values[:, 1:]))
    return mean, mean - sure.margin, mean + sure.far_margin
