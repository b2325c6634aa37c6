"""The general engine: preprocess each fold once, then fit every candidate on it."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.dummy import DummyClassifier

from runner.config.schema import JobConfig
from runner.data.dataset import Dataset
from runner.engines.predictions import ClassScores, Predictions
from runner.learners.blocks import Block, make_blocks, split_blocks
from runner.learners.fitting import answer, fit, in_rank_order, is_knn, watched
from runner.learners.grid import Grid
from runner.learners.preprocess import make_preprocessor
from runner.messages import Notice
from runner.parallel.workers import Workers
from runner.splits.plan import Plan, Splits

_MAX_TASKS = 1000  # beyond this, splits share a task
_MAX_PARTS = 64  # of one split's candidates
_CLUSTER_CORES = 32  # assumed: workers come and go


class _Task(NamedTuple):
    splits: range
    candidates: range


class _Fold(NamedTuple):
    train: Any
    labels: np.ndarray
    held_out: Any


class _Answers(NamedTuple):
    values: np.ndarray  # (candidates, pairs)
    votes: np.ndarray | None  # (candidates, pairs, classes)
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class _Shared:
    """What a worker needs. It holds no test row."""

    blocks: list[Block]
    dense: bool
    labels: np.ndarray
    classes: np.ndarray | None
    splits: Splits
    by_rank: np.ndarray | None
    grid: Grid
    latest: dict[int, _Fold] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        """A copy, since a task in another thread may be filling the caches."""
        return vars(self) | {"latest": {}}

    @cached_property
    def candidates(self) -> list[tuple[Any, bool]]:
        """Each unfitted estimator, and whether it was told that it may overwrite its input."""
        estimators = map(self.grid.candidate, range(len(self.grid)))
        return [(estimator, _overwrites(estimator)) for estimator in estimators]

    def fold(self, split: int) -> _Fold:
        """The latest fold is kept, since the next task may be another candidate on it."""
        fold = self.latest.get(split)
        if fold is None:
            self.latest.clear()
            fold = self.latest[split] = self._preprocess(split)
        return fold

    def _preprocess(self, split: int) -> _Fold:
        rows = self.splits.train(split)
        rows = rows if self.by_rank is None else in_rank_order(rows, self.by_rank)
        train, held_out = split_blocks(self.blocks, rows, self.splits.held_out(split), self.dense)
        return _Fold(train, self.labels[rows], held_out)


def predict_by_refitting(
    experiment: JobConfig, dataset: Dataset, plan: Plan, grid: Grid, workers: Workers
) -> Predictions:
    preprocessor = make_preprocessor(dataset, grid.preprocess, grid.counts)
    shared = _Shared(
        blocks=make_blocks(preprocessor, dataset.features.take(plan.train)),
        dense=not dataset.has_text,
        labels=dataset.labels[plan.train],
        classes=dataset.classes,
        splits=plan.splits,
        by_rank=plan.by_rank if is_knn(grid.estimator) else None,
        grid=grid,
    )
    cores = _CLUSTER_CORES if experiment.parallel.name == "dask" else workers.cores
    tasks = _tasks(len(plan.splits), len(grid), cores)
    answers = workers.map(_run, shared, tasks, name="fitting", keys=tasks)
    return _assemble(zip(tasks, answers, strict=True), dataset, plan.splits, grid)


def _tasks(splits: int, candidates: int, cores: int) -> list[_Task]:
    """Whole folds first. The last ones go out in parts, so that all cores finish together."""
    whole = max(0, splits - cores)
    tasks = [_Task(part, range(candidates)) for part in _cut(whole, splits / _MAX_TASKS)]
    for split in range(whole, splits):
        parts = _cut(candidates, candidates / _MAX_PARTS)
        tasks += [_Task(range(split, split + 1), part) for part in parts]
    return tasks


def _cut(count: int, length: float) -> list[range]:
    size = math.ceil(length)
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def _run(shared: _Shared, task: _Task) -> _Answers:
    heard: list[str] = []
    with config_context(skip_parameter_validation=True):  # the grid has been checked
        answers = [
            [_fit_one(shared, split, candidate, heard) for candidate in task.candidates]
            for split in task.splits
        ]
    values = np.hstack([[values for values, _ in fold] for fold in answers])
    if not shared.grid.class_scores:
        return _Answers(values, None, heard)
    votes = np.hstack([np.array([votes for _, votes in fold]) for fold in answers])
    return _Answers(values, votes, heard)


def _fit_one(
    shared: _Shared, split: int, candidate: int, heard: list[str]
) -> tuple[np.ndarray, np.ndarray | None]:
    grid = shared.grid
    with watched(f"Fitting {grid.label(candidate)} on fold {split}", heard):
        unfitted, overwrites = shared.candidates[candidate]
        fold = deepcopy(shared.fold(split)) if overwrites else shared.fold(split)
        if shared.classes is not None and (fold.labels == fold.labels[0]).all():
            unfitted = DummyClassifier()  # trees and kNN do the same; other models would fail
        estimator = fit(deepcopy(unfitted), fold.train, fold.labels)  # quicker than `clone`
        return answer(estimator, fold.held_out, shared.classes, grid.class_scores)


def _overwrites(estimator: Any) -> bool:
    params = estimator.get_params().items()
    return any(v is False and key.split("__")[-1] in ("copy", "copy_X") for key, v in params)


def _assemble(
    answers: Iterable[tuple[_Task, _Answers]], dataset: Dataset, splits: Splits, grid: Grid
) -> Predictions:
    pairs, classes = len(splits.pair_rows), dataset.classes
    kind = np.dtype(float) if classes is None else np.min_scalar_type(len(classes) - 1)
    values = np.empty((pairs, len(grid)), kind)
    scored = classes is not None and grid.class_scores
    votes = np.empty((len(grid), pairs, len(classes) if classes is not None and scored else 0))
    heard: list[str] = []
    for task, found in answers:
        rows = slice(splits.offsets[task.splits.start], splits.offsets[task.splits.stop])
        columns = slice(task.candidates.start, task.candidates.stop)
        values[rows, columns] = found.values.T
        if scored:
            votes[columns, rows] = found.votes
        heard += found.warnings
    return Predictions(
        values,
        engine="one fit per candidate and fold",
        class_scores=stored_scores(votes, grid.candidate(0)) if scored else None,
        notices=_warning_notices(heard, len(splits) * len(grid)),
    )


def stored_scores(
    votes: np.ndarray, estimator: Any
) -> Callable[[Iterable[int]], Iterator[tuple[int, ClassScores]]]:
    """Serve (candidates, pairs, classes) scores as `Predictions.class_scores`."""
    total = np.ones(votes.shape[1]) if hasattr(estimator, "predict_proba") else None
    return lambda candidates: ((c, ClassScores(votes[c], total)) for c in candidates)


def _warning_notices(heard: list[str], fits: int) -> tuple[Notice, ...]:
    """One notice for each kind of warning, with the first line of its first text."""
    kinds = Counter(text.partition(":")[0] for text in heard)
    notices = []
    for kind, count in kinds.items():
        text = next(text for text in heard if text.startswith(kind)).splitlines()[0].rstrip(".:")
        message = f"{min(count, fits):,} of {fits:,} fits gave a {text}."
        if kind == "ConvergenceWarning":
            message += " Raise model.estimator.max_iter, or scale the columns."
        notices.append(Notice("fit_warning", message))
    return tuple(notices)
