"""Permutation importance: what the winner loses on held-out rows when a column is shuffled."""

from collections import Counter
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from runner.core import Findings
from runner.data.columns.matrices import number_names
from runner.data.dataset import Dataset
from runner.decisions.threshold import with_threshold
from runner.design import Design
from runner.diagnostics.columns import column_names, repeated_rows, with_column
from runner.diagnostics.search import search_on, with_few_splits
from runner.engines.predictions import Predictions, from_arrays
from runner.inference.dependence import persistence
from runner.inference.intervals import uncertainty_of
from runner.inference.selection import merits
from runner.learners.final import fit_final, predict_final
from runner.learners.learner import Learner
from runner.learners.traits import has_probabilities
from runner.messages import InputError
from runner.metrics.held_out import HeldOut, one_split
from runner.metrics.measure import measure
from runner.metrics.metric import Metric, most_clusters, needs_class_scores
from runner.parallel.workers import Workers
from runner.splits.rows import source_table

# Every column costs a prediction of whole rows, so a wide table would take the square of its
# width. It gets fewer repeats and then fewer rows, down to 250 at the limit.
MAX_COLUMNS = 2000
MAX_PREDICTIONS = 500_000
MAX_COLUMN_PREDICTIONS = 10_000
MAX_REPEATS = 10
_TASKS, _MIN_TASK_COLUMNS = 16, 4  # not set by the cores, so that any checkpoint fits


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
    threshold: tuple[float, bool] | None  # as `Thresholded.of` gives it
    model: Pipeline | None  # if the job has fitted it already
    table: Any  # the scored rows
    in_matrix: dict[Any, int]  # see `_places_in_matrix`
    donors: np.ndarray  # (repeats, scored rows): the row whose cell each one gets


def check_importance(design: Design) -> None:
    for learner in design.grid.learners:
        table = source_table(design.dataset, design.plan.train[:1], learner.as_given)
        if (count := len(column_names(table, design.dataset))) > MAX_COLUMNS:
            raise InputError(
                f"importance=true predicts again for each of {count:,} columns; the limit is "
                f"{MAX_COLUMNS:,}. Choose fewer with dataset.features, or leave it out."
            )


def importance(design: Design, findings: Findings, workers: Workers) -> Importances:
    """On the test rows; without any, on each fold's rows with the winner fitted on the others."""
    dataset, plan, best = design.dataset, design.plan, findings.evaluation.best
    learner, number = design.grid.locate(best)
    cut, tested = findings.thresholded, len(plan.test) > 0
    names = column_names(source_table(dataset, plan.train[:1], learner.as_given), dataset)
    budget = min(MAX_COLUMN_PREDICTIONS, MAX_PREDICTIONS // len(names))
    random = np.random.default_rng([design.seed, 5])
    held, parts = _scored_rows(design, budget, random)
    count, repeats = len(held.y), min(MAX_REPEATS, budget // len(held.y))
    shared = _Shared(
        search_on(design, plan),
        best,
        threshold=cut.of(best) if cut else None,
        model=findings.model() if tested and not design.refits_on_all else None,
        table=source_table(dataset, held.rows, learner.as_given),
        in_matrix=_places_in_matrix(names, learner, dataset),
        donors=np.array([random.permutation(count) for _ in range(repeats)]),
    )
    columns = [None, *range(len(names))]
    step = len(columns) if shared.model is None else max(len(columns) // _TASKS, _MIN_TASK_COLUMNS)
    chunks = [columns[start : start + step] for start in range(0, len(columns), step)]
    tasks = [(part, chunk) for part in parts for chunk in chunks]
    found = list(workers.map(_predict, shared, tasks, name="shuffling"))
    axis = 0 if tested else 2  # the tasks share out either the columns or the rows
    y_pred, *scores = (np.concatenate(arrays, axis) for arrays in zip(*found, strict=True))
    kinds = [has_probabilities(learner.candidate(number))] * len(columns)
    repeated = (  # with the columns in the place of candidates
        from_arrays(y_pred[:, repeat].T, "", scores[0][:, repeat] if scores else None, kinds)
        for repeat in range(repeats)
    )
    values, low, high = _losses(design.metrics[0], held, shared.donors, repeated)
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
        splits, rows = few.splits, few.held_out
        owners = splits.pair_splits[: len(rows)]
    sample = np.sort(random.permutation(len(rows))[:most])
    numbers, sizes = np.unique(owners[sample], return_counts=True)
    held = one_split(design.dataset, plan, rows[sample], most_clusters(design.metrics[:1]))
    if tested:
        return held, [_Part(np.arange(len(plan.train)), np.arange(len(sample)))]
    ratio = np.diff(splits.offsets)[numbers].sum() / splits.train_sizes[numbers].sum()
    parts = [_Part(splits.train(s), np.flatnonzero(owners[sample] == s)) for s in numbers]
    return replace(held, sizes=sizes, test_to_train=ratio), parts


def _places_in_matrix(names: list[str], learner: Learner, dataset: Dataset) -> dict[int, int]:
    """For the source columns that become one column of the matrix, its place.

    They are shuffled there, which spares preprocessing the whole table again for each.
    """
    if learner.preprocessing.form != "matrix":
        return {}
    sources = number_names(dataset.reading["features"])
    widths = Counter(sources)
    places = {name: place for place, name in enumerate(sources) if widths[name] == 1}
    return {column: places[name] for column, name in enumerate(names) if name in places}


def _predict(shared: _Shared, task: tuple[_Part, list[int | None]]) -> list[np.ndarray]:
    """The predictions and any class scores, as (columns, repeats, rows, ...).

    The column None leaves the rows as they are.
    """
    (train, places), columns = task
    model, search = shared.model or _fitted(shared, train), shared.search
    learner = search.grid.locate(shared.best)[0]
    donors, scores = shared.donors[:, places], needs_class_scores(search.metrics[:1])

    @cache
    def tables(preprocess: bool) -> list[Any]:
        """The rows once for each repeat, and their donors."""
        table = shared.table if preprocess else model[0].transform(shared.table)
        rows = np.tile(places, len(donors)), donors.ravel()
        return [repeated_rows(table, each) for each in rows]

    found = []
    for column in columns:
        preprocess = column not in shared.in_matrix
        (table, others), place = tables(preprocess), shared.in_matrix.get(column, column)
        mixed = deepcopy(table) if place is None else with_column(table, place, others)
        outputs = predict_final(learner, model, mixed, search.dataset.classes, scores, preprocess)
        found.append([a.reshape(*donors.shape, *a.shape[1:]) for a in outputs if a is not None])
    return [np.array(arrays) for arrays in zip(*found, strict=True)]


def _fitted(shared: _Shared, train: np.ndarray) -> Pipeline:
    search, dataset = shared.search, shared.search.dataset
    rows = search.plan.rows(dataset).take(train)
    model = fit_final(*search.grid.locate(shared.best), dataset, rows)
    return model if shared.threshold is None else with_threshold(model, *shared.threshold, dataset)


def _losses(
    metric: Metric, held: HeldOut, donors: np.ndarray, repeats: Iterable[Predictions]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's mean loss against the first entry, and the ends of its interval."""

    def loss(scores: np.ndarray) -> np.ndarray:
        return metric.sign * (scores[..., :1] - scores[..., 1:])

    totals: Any = 0, 0, 0
    for order, predictions in zip(donors, repeats, strict=True):
        # A row counts twice: it is predicted, and it lends its cell to another row. Without the
        # second part the interval of a column that matters is up to half as wide as it should be.
        lenders = replace(held, clusters=replace(held.clusters, codes=held.clusters.codes[order]))
        own, lent = measure([(metric, held), (metric, lenders)], predictions)
        parts = own.mean, own.influence + lent.influence, own.deviations
        totals = [t + loss(part) / len(donors) for t, part in zip(totals, parts, strict=True)]
    mean, influence, deviations = totals
    columns = own.among(np.arange(1, len(own.mean)))
    losses = replace(columns, mean=mean, influence=influence, deviations=deviations)
    # Like an error, a loss has its long tail on the upper side.
    as_error = replace(metric, greater_is_better=False, proportion=False)
    found = uncertainty_of(as_error, held, losses, persistence(held, predictions.values[:, 1:]))
    return mean, mean - found.margin, mean + found.far_margin
