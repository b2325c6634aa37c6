"""Many folds on one copy of the table, so that each pass over it serves them all."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from runner.engines import moments
from runner.engines.encoded import Encoded, encode
from runner.engines.logistic.curvature import MEMORY
from runner.engines.logistic.folds import Folds
from runner.engines.logistic.loss import Map
from runner.engines.logistic.path import Fitted, Path, Rows, fit, outputs_for
from runner.engines.problem import Problem
from runner.engines.queries import Answer, Queries, from_logits
from runner.parallel.cores import library_threads
from runner.parallel.workers import Workers
from runner.splits.plan import Splits

_MAX_FOLDS = 16  # in one task; by then a pass costs in proportion to its folds
_HISTORY_CELLS = 4_000_000  # or the table's size, if that is more
_BLOCK_CELLS, _BLOCK_LOGITS, _MIN_BLOCK_ROWS = 2**19, 2**17, 256  # a block stays in the cache


@dataclass(frozen=True, eq=False)
class _Shared:
    table: Encoded
    rows: Rows
    splits: Splits
    queries: Queries
    paths: list[Path]
    class_scores: bool
    threads: int  # for each task
    medians: np.ndarray
    numbers: moments.Moments
    scaler: tuple[np.ndarray, np.ndarray] | None  # centres and scales, unless the moments give them


def predict(problem: Problem, paths: list[Path], workers: Workers) -> Iterator[Answer]:
    dataset, splits, table = problem.dataset, problem.plan.splits, encode(problem)
    assert dataset.classes is not None
    tasks, blocks = _cut(table, len(splits), outputs_for(len(dataset.classes)))
    folds, dtype = moments.bases(splits), np.result_type(*(path.dtype for path in paths))
    with _threads(workers.cores * (len(blocks) > 1)) as each:
        parts = each(partial(table.take, dtype=dtype), blocks)
        medians = table.medians(folds)
        numbers, name = table.filled_moments(folds, medians), problem.learner.preprocessing.scaler
        scaler = None if name == "standard" else moments.fit_scaler(table.numbers, folds, name)
        y = dataset.y[problem.plan.train]
        rows = Rows(list(zip(blocks, parts, strict=True)), y, len(dataset.classes))
    local = workers.width == workers.cores and len(blocks) > 1  # a cluster's task has one core
    shared = _Shared(
        table,
        rows,
        splits,
        Queries.of(problem.plan),
        paths,
        problem.class_scores,
        threads=workers.cores // len(tasks) if local else 1,
        medians=medians,
        numbers=numbers,
        scaler=scaler,
    )
    fits = [len(task) * len(problem.learner) for task in tasks]
    for answers in workers.map(_fit_splits, shared, tasks, name="solving", threads=True, fits=fits):
        yield from answers


def _cut(table: Encoded, splits: int, outputs: int) -> tuple[list[np.ndarray], list[slice]]:
    """Tasks of splits, and blocks of rows. Neither depends on the cores, and so no result does."""
    room = max(_HISTORY_CELLS / table.width, len(table)) // (2 * MEMORY * outputs)
    tasks = np.array_split(np.arange(splits), math.ceil(splits / np.clip(room, 1, _MAX_FOLDS)))
    size = min(_BLOCK_CELLS // table.width, _BLOCK_LOGITS // (len(tasks[0]) * outputs))
    count = math.ceil(len(table) / max(size, _MIN_BLOCK_ROWS))
    count += count % 2 if count > 1 else 0  # so that two threads finish together
    ends = np.linspace(0, len(table), count + 1).astype(int)
    return tasks, list(map(slice, ends[:-1], ends[1:]))


@contextmanager
def _threads(count: int) -> Iterator[Map]:
    """A `map` for blocks of rows. BLAS gains little by threads of its own on such thin products."""
    with library_threads(1, "blas"), ThreadPoolExecutor(max(count, 1)) as pool:
        yield pool.map if count > 1 else map


def _fit_splits(shared: _Shared, splits: np.ndarray) -> list[Answer]:
    trains = np.zeros((len(splits), len(shared.table)), bool)
    for mask, split in zip(trains, splits, strict=True):
        mask[shared.splits.train(split)] = True
    folds = _folds(shared, splits, trains)
    order = np.argsort(np.concatenate([path.numbers for path in shared.paths]))

    def answers(split: int, *by_path: Fitted) -> list[Answer]:
        coefficients = np.concatenate([each.coefficients for each in by_path])[order]
        fitted, found = Fitted(coefficients, by_path[0].present), []
        for places in shared.table.blocks(shared.queries.places(split)):
            logits = fitted.logits(shared.table.take(shared.queries.rows[places]))
            found.append(from_logits(places, logits, shared.class_scores))
        return found

    with _threads(shared.threads) as each:
        fitted = [fit(path, shared.rows, trains, folds, each) for path in shared.paths]
        return [answer for found in each(answers, splits, *fitted) for answer in found]


def _folds(shared: _Shared, splits: np.ndarray, trains: np.ndarray) -> Folds:
    table, shape = shared.table, (len(splits), 1, len(shared.table.model_columns))
    centres, scales, free = np.zeros(shape), np.ones(shape), np.ones(shape, bool)
    numbers, columns = moments.Moments(*(m[splits] for m in shared.numbers)), table.number_columns
    uncentred = numbers._replace(means=numbers.means + table.origin)
    centres[:, 0, columns], scales[:, 0, columns] = numbers.means, uncentred.standard_scales()
    if shared.scaler is not None:
        centres[:, 0, columns] = shared.scaler[0][splits] - table.origin
        scales[:, 0, columns] = shared.scaler[1][splits]
    free[:, 0, columns] = ~uncentred.are_constant()
    if table.levels:
        by_level = table.one_hot().T
        counts = np.array([by_level @ mask for mask in trains])
        free[:, 0, -table.levels :] = (counts > 0) & (counts < trains.sum(axis=1, keepdims=True))
    return Folds(centres, scales, free, table, shared.medians[splits], numbers)
