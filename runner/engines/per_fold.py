"""For engines that work a fold at a time: preprocess it once, and fit the candidates on it."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context

from runner.engines.predictions import Predictions
from runner.engines.problem import Problem
from runner.engines.queries import Queries, blank_arrays, with_training
from runner.learners.blocks import FoldTables, fold_tables
from runner.learners.fitting import Predicted, watched
from runner.learners.learner import Learner
from runner.learners.neighbours import in_order, tie_order
from runner.learners.traits import searches_neighbours
from runner.messages import Message, Notice, Private
from runner.parallel.workers import Workers
from runner.splits.plan import Splits
from runner.splits.rows import Rows

_MAX_TASKS = 1000  # beyond this, splits share a task
_MAX_PARTS = 64  # of one split's candidates


class Fold(NamedTuple):
    """One split, preprocessed. Its tables are shared, and must not be changed."""

    train: Any
    rows: Rows  # those of `train`
    queries: Any  # the rows to predict: the held-out ones, then any of the training sample
    classes: np.ndarray | None
    class_scores: bool
    kept: dict[Any, Any]  # what a `FitGroup` leaves for later groups on this fold


# Fits some candidates that share work, and gives their predictions in the same order.
FitGroup = Callable[[Fold, Sequence[int]], Iterable[Predicted]]


class _Task(NamedTuple):
    splits: range
    groups: range


class _Found(NamedTuple):
    """Of a task. The arrays of each split are (candidates, queries) and (..., classes)."""

    values: list[np.ndarray]
    scores: list[np.ndarray]
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class _Shared:
    """What a worker needs. It holds no test row."""

    learner: Learner
    fit_group: FitGroup
    groups: Sequence[Sequence[int]]
    tables: FoldTables
    rows: Rows
    splits: Splits
    queries: Queries
    order: np.ndarray | None
    classes: np.ndarray | None
    class_scores: bool
    latest: dict[int, Fold] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        """A copy, since a task in another thread may be filling the cache."""
        return vars(self) | {"latest": {}}

    def fold(self, split: int) -> Fold:
        """The latest fold is kept, since the next task may be another candidate on it."""
        if (fold := self.latest.get(split)) is None:
            self.latest.clear()
            train = self.splits.train(split)
            train = train if self.order is None else in_order(train, self.order)
            others = self.queries.rows[self.queries.places(split)]
            table, queries = self.tables.split(train, others)
            fold = Fold(table, self.rows.take(train), queries, self.classes, self.class_scores, {})
            self.latest[split] = fold
        return fold


def sharing_groups(
    learner: Learner,
    shared: Collection[str],
    shares: Callable[[int], bool] = lambda number: True,
    order: Callable[[int], Any] | None = None,
) -> list[list[int]]:
    """The candidates that differ only in the `shared` parameters, each list sorted by `order`.

    A candidate for which `shares` does not hold stays by itself.
    """
    groups = []
    for alike in learner.grouped(lambda key, _: key not in shared):
        alone = {number for number in alike if not shares(number)}
        groups += [[number] for number in sorted(alone)]
        groups.append(sorted((number for number in alike if number not in alone), key=order))
    return [group for group in groups if group]


def predict_by_fold(
    problem: Problem,
    workers: Workers,
    fit_group: FitGroup,
    groups: Sequence[Sequence[int]],
    method: str,
    threads: bool = False,
) -> Predictions:
    """Call `fit_group` for each fold and each of `groups`, which hold every candidate once.

    `method` describes the engine's work to the user. `threads` says that it frees the GIL.
    """
    dataset, plan, learner = problem.dataset, problem.plan, problem.learner
    rows = plan.rows(dataset)
    ordered = any(map(searches_neighbours, learner.examples))
    shared = _Shared(
        learner,
        fit_group,
        groups,
        tables=fold_tables(dataset, rows, learner.preprocessing),
        rows=rows,
        splits=plan.splits,
        queries=Queries.of(plan),
        order=tie_order(learner, dataset, rows) if ordered else None,
        classes=dataset.classes,
        class_scores=problem.class_scores and dataset.classes is not None,
    )
    tasks = _tasks(len(plan.splits), len(groups), workers.width)
    fits = [len(task.splits) * sum(len(groups[number]) for number in task.groups) for task in tasks]
    found = workers.map(_run, shared, tasks, name="fitting", keys=tasks, threads=threads, fits=fits)
    return _assemble(problem, shared, zip(tasks, found, strict=True), method)


def _tasks(splits: int, groups: int, cores: int) -> list[_Task]:
    """Whole folds first. The last ones go out in parts, so that all cores finish together."""
    whole = max(0, splits - cores)
    tasks = [_Task(part, range(groups)) for part in _cut(whole, splits / _MAX_TASKS)]
    parts = _cut(groups, groups / _MAX_PARTS)[::-1]  # grids tend to end with their slowest fits
    return tasks + [_Task(range(n, n + 1), part) for n in range(whole, splits) for part in parts]


def _cut(count: int, length: float) -> list[range]:
    size = math.ceil(length)
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def _run(shared: _Shared, task: _Task) -> _Found:
    found = _Found([], [], [])
    for split in task.splits:
        predicted: list[Predicted] = []
        fold = None  # held here, since another thread may push it out of the cache
        for group in (shared.groups[number] for number in task.groups):
            what = f"Fitting {shared.learner.label(group[0])} on fold {split}"
            # The grid has been checked already.
            with watched(what, found.warnings), config_context(skip_parameter_validation=True):
                fold = fold or shared.fold(split)
                predicted += _fit(shared, fold, split, group)
        found.values.append(np.array([each.y_pred for each in predicted]))
        if shared.class_scores:
            found.scores.append(np.array([each.class_scores for each in predicted]))
    return found


def _fit(shared: _Shared, fold: Fold, split: int, group: Sequence[int]) -> Iterable[Predicted]:
    if fold.classes is None or np.ptp(fold.rows.y):
        return shared.fit_group(fold, group)
    # Trees and kNN predict the only class that they saw. Other models would fail.
    y_pred = np.full(len(shared.queries.places(split)), fold.rows.y[0])
    return [Predicted(y_pred, 1.0 * (y_pred[:, None] == range(len(fold.classes))))] * len(group)


def _assemble(
    problem: Problem, shared: _Shared, results: Iterable[tuple[_Task, _Found]], method: str
) -> Predictions:
    learner, queries = problem.learner, shared.queries
    values, scores = blank_arrays(problem, len(learner))
    heard: list[str] = []
    for task, found in results:
        columns = np.concatenate([shared.groups[number] for number in task.groups])
        heard += found.warnings
        for place, rows in enumerate(map(queries.places, task.splits)):
            values[np.ix_(rows, columns)] = found.values[place].T
            if scores is not None:
                scores[np.ix_(columns, rows)] = found.scores[place]
    notices = _warning_notices(heard, len(shared.splits) * len(shared.groups), learner.name)
    predictions = with_training(values, scores, queries.offsets[-1], learner, method)
    return replace(predictions, notices=notices)


def _warning_notices(heard: list[str], fits: int, model: str) -> tuple[Notice, ...]:
    """One notice for each kind of warning, with the first line of its first text."""
    notices = []
    for kind, count in Counter(text.partition(":")[0] for text in heard).items():
        text = next(text for text in heard if text.startswith(kind)).removeprefix(f"{kind}: ")
        cure = " Raise its max_iter, or scale the columns." * (kind == "ConvergenceWarning")
        opening = f"{min(count, fits):,} of {fits:,} fits gave a {kind} ({model}): "
        message = Message(opening, Private(text.partition("\n")[0].rstrip(".:")), f".{cure}")
        notices.append(Notice("fit_warning", message))
    return tuple(notices)
